package guard

import (
	"maps"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// noFinder watches a folder that only the guard itself cares about.
	noFinder = -1
	// maxWatches leaves most of the user's inotify watches to other programs. Further folders are looked at in turns.
	maxWatches = 8000
	// clockTick is how far a file's times can lag.
	clockTick = 10 * time.Millisecond
)

// A folder is one in which new names matter. It need not exist.
type folder struct {
	// finders are told of those names.
	finders []int
	// below are the folders in it that matter.
	below []string
	// isOnWay is set if it leads to something guarded.
	isOnWay   bool
	isWatched bool
	// seen is a time at which the finders knew all its names.
	seen time.Time
}

func (g *Guard) folderAt(path string, finder int) *folder {
	f := g.folders[path]
	if f == nil {
		f = &folder{seen: g.asked}
		g.folders[path] = f
		if parent := g.folders[filepath.Dir(path)]; parent != nil && parent != f {
			parent.below = append(parent.below, path)
		}
	}
	if finder != noFinder && !slices.Contains(f.finders, finder) {
		f.finders = append(f.finders, finder)
	}
	return f
}

// watchWay watches the folders that lead to path.
func (g *Guard) watchWay(path string, finder int) {
	for _, path := range g.wayTo(path) {
		f := g.folderAt(path, finder)
		if !f.isOnWay {
			f.isOnWay = true
			f.isWatched = false
			g.watchFolder(path)
		}
	}
}

// watchLater watches a folder for a finder. A project can have thousands, so the start does not wait for that.
func (g *Guard) watchLater(path string, finder int) {
	isNew := g.folders[path] == nil
	g.folderAt(path, finder)
	if isNew {
		g.unwatched = append(g.unwatched, path)
	}
}

// watchSome takes care of a few of the folders from watchLater.
func (g *Guard) watchSome() {
	const few = 32
	for range min(few, len(g.unwatched)) {
		path := g.unwatched[0]
		g.unwatched = g.unwatched[1:]
		g.watchFolder(path)
	}
}

// watchFolder watches the folder at path, if there is one.
func (g *Guard) watchFolder(path string) {
	f := g.folders[path]
	if f == nil || f.isWatched || !g.view.Shows(path) {
		return
	}
	handle, err := openAt(unix.AT_FDCWD, path, unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return
	}
	defer handle.Close()
	switch {
	case f.isOnWay:
		f.isWatched = g.watcher.addHandle(handle, path, anyChange)
	case len(g.watcher.labels) < maxWatches:
		f.isWatched = g.watcher.addHandle(handle, path, newName|lostName)
	default:
		g.watcher.hasGaps = true
	}
	info, _ := handle.Stat() // It is nil after an error.
	g.paths[identify(info)] = path
	if g.isRunning && changedSince(info, f.seen) {
		g.askAboutNewNames(path)
	}
}

// askAboutNewNames tells the finders of what has come into a folder while it was not watched.
func (g *Guard) askAboutNewNames(path string) {
	f := g.folders[path]
	since := f.seen
	f.seen = time.Now()
	listing, err := openAt(unix.AT_FDCWD, path, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return
	}
	defer listing.Close()
	names, _ := listing.Readdirnames(worthReading.files) // What was read before an error will do.
	for _, name := range names {
		if changedSince(lookAt(filepath.Join(path, name)), since) {
			g.askFinders(filepath.Join(path, name), g.claimant(filepath.Join(path, name)))
		}
	}
}

// rewatch is for when the folder at path may have become another, or has gone.
func (g *Guard) rewatch(path string) {
	f := g.folders[path]
	if f == nil {
		return
	}
	f.isWatched = false
	g.watchFolder(path)
	for _, below := range f.below {
		g.rewatch(below)
	}
}

// askFinders tells the finders that watch its folder of a new name, which maker makes.
func (g *Guard) askFinders(path string, maker origin) {
	f := g.folders[filepath.Dir(path)]
	if f == nil {
		return
	}
	g.asked = time.Now()
	for _, finder := range f.finders {
		g.ask(finder, path, maker)
	}
}

func (g *Guard) ask(finder int, path string, maker origin) {
	found := g.finders[finder].Appeared(path)
	for _, rule := range found.Rules {
		isWoken := rule.IsDormant && maker == theCommand && g.places[placeKey{rule.Path, rule.Folder}] == nil
		if isWoken && lookAt(rule.Path) != nil {
			g.claims[rule.Path] = madeIt
		}
	}
	g.take(finder, found)
}

func (g *Guard) findAll() {
	for i, finder := range g.finders {
		found, err := finder.Find()
		g.fault(err)
		g.take(i, found)
	}
}

// lookAgain makes up for events that are missing, since inotify has lost them or has refused a watch.
func (g *Guard) lookAgain() {
	for _, path := range slices.Collect(maps.Keys(g.folders)) {
		g.watchFolder(path)
	}
	g.lookAgainAt("/")
	g.applyRules()
	for _, p := range g.places {
		g.touch(p)
	}
	g.coverAll()
}
