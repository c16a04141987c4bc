// Package tree walks the folders that a command can write, once for all who look for names in them.
package tree

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// A Listing is what a walk found. Each list is sorted.
type Listing struct {
	// Names are the files, links and folders that may be of interest: those whose name starts with a dot or ends in
	// .env, .json, .jsonc or .toml, and each HEAD, which marks a bare repository.
	Names []Name
	// Folders are those that were read, in which a new name may matter.
	Folders []string
	// Closed are the folders that could not be read. Anything may be in them.
	Closed []string
}

// A Name is one entry of a folder.
type Name struct {
	Path string
	// Type is as in fs.DirEntry.
	Type fs.FileMode
}

// A Tree is the folders that a command can write.
type Tree struct {
	// First returns the listing from the start of the run, and waits for it if need be. It must not be changed.
	First func() Listing

	roots []string
	// file is where the memory is kept between runs, or "".
	file string

	mu     sync.Mutex
	memory memory
	// learned is how many folders the memory has gained since it was loaded.
	learned int
}

// Start begins the first walk in the background. No folder on the way to a root may be a link. Unless file is "", the
// walk reads only the folders that have changed since [Tree.Save] wrote it. No command may be able to write that file.
func Start(file string, roots ...string) *Tree {
	t := &Tree{roots: roots, file: file}
	t.First = sync.OnceValue(t.Again)
	go t.First()
	return t
}

// Again returns what is there now.
func (t *Tree) Again() Listing {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.memory == nil {
		t.memory = loadMemory(t.file)
	}
	w := &walker{
		before:  t.memory,
		after:   make(memory, len(t.memory)),
		devices: stampingDevices(t.roots),
		settled: time.Now().Add(-coarsestClock),
	}
	found := w.walk(t.roots)
	t.memory = w.after
	t.learned += w.learned
	return found
}

// Below returns what a path that is new in one of a listing's Folders adds to that listing.
func Below(path string) Listing {
	info, err := os.Lstat(path)
	if err != nil {
		return Listing{}
	}
	var found Listing
	if info.IsDir() && !isLeftOut(info.Name()) {
		found = new(walker).walk([]string{path})
	}
	if isOfInterest(info.Name()) {
		found.Names = slices.Insert(found.Names, 0, Name{Path: path, Type: info.Mode().Type()})
	}
	return found
}

func isOfInterest(name string) bool {
	switch strings.ToLower(filepath.Ext(name)) {
	case ".env", ".json", ".jsonc", ".toml":
		return true
	}
	return name[0] == '.' || name == "HEAD"
}

// isLeftOut reports whether a folder is one that tools fill, and that is often most of a tree. Only its name counts:
// a command could plant a marker such as CACHEDIR.TAG or a line in .gitignore, to keep a secret from the next walk.
func isLeftOut(name string) bool {
	switch name {
	case ".git", "node_modules", "site-packages", "__pycache__", ".pnpm-store", ".mypy_cache", ".fingerprint":
		return true
	}
	return false
}

// coarsestClock is how long after a change a further one can leave a folder's change time as it is.
const coarsestClock = 1100 * time.Millisecond

// A walker reads folders on all processors.
type walker struct {
	group errgroup.Group
	// before is the memory of the last walk. A folder has a stamp if it is on one of devices, and was last changed
	// before the time settled.
	before  memory
	devices []uint64
	settled time.Time

	mu      sync.Mutex
	found   Listing
	after   memory
	learned int
}

func (w *walker) walk(roots []string) Listing {
	w.group.SetLimit(runtime.GOMAXPROCS(0))
	for _, root := range roots {
		w.read(root)
	}
	_ = w.group.Wait() // A folder that fails is in Closed.

	// One root may lie in another.
	slices.SortFunc(w.found.Names, func(a, b Name) int { return strings.Compare(a.Path, b.Path) })
	slices.Sort(w.found.Folders)
	slices.Sort(w.found.Closed)
	return Listing{
		Names:   slices.Compact(w.found.Names),
		Folders: slices.Compact(w.found.Folders),
		Closed:  slices.Compact(w.found.Closed),
	}
}

func (w *walker) read(folder string) {
	found, err := w.contentOf(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return
	}
	w.record(folder, found, err)
	for i, name := range found.Names {
		if !found.Types[i].IsDir() || isLeftOut(name) {
			continue
		}
		readBelow := func() error {
			w.read(filepath.Join(folder, name))
			return nil
		}
		if !w.group.TryGo(readBelow) {
			_ = readBelow()
		}
	}
}

func (w *walker) contentOf(folder string) (content, error) {
	now := stampOf(folder, w.devices, w.settled)
	if known := w.before[folder]; now != (stamp{}) && known.Stamp == now {
		return known, nil
	}
	entries, err := readFolder(folder)
	return contentOf(entries, now), err
}

func (w *walker) record(folder string, found content, failure error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if failure != nil {
		w.found.Closed = append(w.found.Closed, folder)
		return
	}
	w.found.Folders = append(w.found.Folders, folder)
	for i, name := range found.Names {
		if isOfInterest(name) {
			w.found.Names = append(w.found.Names, Name{Path: filepath.Join(folder, name), Type: found.Types[i]})
		}
	}
	if found.Stamp == (stamp{}) {
		return
	}
	w.after[folder] = found
	if w.before[folder].Stamp != found.Stamp {
		w.learned++
	}
}
