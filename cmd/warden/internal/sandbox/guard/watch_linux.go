package guard

import (
	"encoding/binary"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/warden/warden/cmd/warden/internal/sandbox"
)

const (
	// settleDelay lets a save of several steps finish.
	settleDelay = 20 * time.Millisecond
	// retryDelay is the pause before a file that was busy is tried again, and between looks where inotify fails.
	retryDelay = 200 * time.Millisecond
	// keptLabel is that of the watch on the kept changes. No path of the command's can begin so.
	keptLabel = "kept"
	// noFinder watches a folder that only the guard itself cares about.
	noFinder = -1
)

// watchWay watches the folders that lead to path.
func (g *Guard) watchWay(path string, finder int) {
	for _, folder := range g.wayTo(path) {
		g.watchFolder(folder, finder)
	}
}

// watchFolder makes the guard notice new names in a folder that the command finds at path, and tell finder of them.
func (g *Guard) watchFolder(path string, finder int) {
	if finder != noFinder && !slices.Contains(g.interested[path], finder) {
		g.interested[path] = append(g.interested[path], finder)
	}
	if _, isWatched := g.watchedPaths[path]; isWatched || g.view.Covering(path).HostPath() == "" {
		return
	}
	if !g.view.Shows(path) {
		g.watcher.add(path, path) // This is the real home's folder, and the next is the private home's.
	}
	handle, err := openAt(unix.AT_FDCWD, g.hostName(path), unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return
	}
	defer handle.Close()
	g.watcher.addHandle(handle, path)
	info, _ := handle.Stat() // It is nil after an error.
	g.watchedPaths[path] = struct{}{}
	g.folders[identify(info)] = path
}

// watch keeps the guard up to date until the sandbox has ended.
func (g *Guard) watch() {
	defer close(g.watchEnded)
	for {
		events := []unix.PollFd{
			{Fd: int32(g.wakeUp), Events: unix.POLLIN},     //nolint:gosec // A descriptor fits.
			{Fd: int32(g.watcher.fd), Events: unix.POLLIN}, //nolint:gosec // A descriptor fits.
		}
		timeout, isRunning := g.step()
		if !isRunning {
			return
		}
		_, _ = unix.Poll(events, timeout) // An interruption only makes for an early step.
		_, _ = unix.Read(g.wakeUp, make([]byte, 8))
	}
}

// wake makes watch take a step.
func (g *Guard) wake() {
	_, _ = unix.Write(g.wakeUp, binary.NativeEndian.AppendUint64(nil, 1)) // If it is full, a step is due anyway.
}

// step does what is due, and returns in how many milliseconds more will be, or -1.
func (g *Guard) step() (timeout int, isRunning bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.isRunning {
		return 0, false
	}
	g.catchUp()
	if !g.due.IsZero() && !time.Now().Before(g.due) {
		g.due = time.Time{}
		if g.watcher.hasGaps {
			g.lookAgain()
		}
		g.settleAll(nil)
	}
	if g.watcher.hasGaps {
		g.settleWithin(retryDelay)
	}
	if g.due.IsZero() {
		return -1, true
	}
	return max(0, int(time.Until(g.due).Milliseconds())) + 1, true
}

func (g *Guard) settleWithin(delay time.Duration) {
	due := time.Now().Add(delay)
	if g.due.IsZero() || due.Before(g.due) {
		g.due = due
		g.wake()
	}
}

// touch notes that a place needs settling.
func (g *Guard) touch(p *place) {
	g.unsettled[p] = struct{}{}
	g.settleWithin(settleDelay)
}

// catchUp takes in all that has happened up to now, and covers what has come to lie open.
func (g *Guard) catchUp() {
	for _, e := range g.watcher.read() {
		switch {
		case e.path == "":
			g.lookAgain()
		case sandbox.Within(keptLabel, e.path):
			g.noticeAnswer(e)
		default:
			g.notice(e)
		}
	}
	g.applyRules()
	g.coverAll()
}

func (g *Guard) noticeAnswer(e event) {
	id := strings.TrimSuffix(filepath.Base(e.path), recordSuffix)
	for _, p := range g.places {
		for _, state := range p.Files {
			if state.Kept == id && e.mask&unix.IN_DELETE != 0 {
				g.touch(p)
			}
		}
	}
}

func (g *Guard) notice(e event) {
	if p := g.folderAround(e.path); p != nil {
		g.touch(p)
		return
	}
	for _, p := range g.placesIn(e.path) {
		g.touch(p)
	}
	if e.mask&(newName|lostName) == 0 {
		return
	}
	if e.mask&lostName != 0 {
		delete(g.claims, e.path)
		g.reconsiderRemovals()
	}
	g.lookAgainAt(e.path, e.mask&unix.IN_ISDIR != 0)
	if e.mask&newName != 0 {
		g.askFinders(e.path)
	}
}

// reconsiderRemovals is for when a program has renamed or removed a file, which may finish what it began. A judge may go
// by that: git removes a file before it says which commit it has checked out.
func (g *Guard) reconsiderRemovals() {
	for _, p := range g.places {
		for _, state := range p.Files {
			if _, isOwn := g.ownKept[state.Kept]; isOwn && !state.Judged.Exists {
				state.isFresh = false
				g.touch(p)
			}
		}
	}
}

// lookAgainAt is for when path may have become another file, folder or link.
func (g *Guard) lookAgainAt(path string, mayBeFolder bool) {
	if mayBeFolder {
		maps.DeleteFunc(g.watchedPaths, func(folder string, _ struct{}) bool { return sandbox.Within(path, folder) })
		for folder := range g.interested {
			if sandbox.Within(path, folder) {
				g.watchFolder(folder, noFinder)
			}
		}
	}
	for key := range g.rules {
		if sandbox.Within(path, key.path) && !slices.Contains(g.unapplied, key) {
			g.unapplied = append(g.unapplied, key)
		}
	}
	for _, entry := range g.fixed {
		if sandbox.Within(path, entry.Path) {
			g.watchWay(entry.Path, noFinder)
			g.coverFixed(entry)
		}
	}
}

// askFinders tells the finders that watch its folder of a new name.
func (g *Guard) askFinders(path string) {
	for _, finder := range g.interested[filepath.Dir(path)] {
		g.take(finder, g.finders[finder].Appeared(path))
	}
}

// lookAgain makes up for events that were missed.
func (g *Guard) lookAgain() {
	g.findAll()
	g.lookAgainAt("/", true)
	g.applyRules()
	for _, p := range g.places {
		g.unsettled[p] = struct{}{}
	}
	g.coverAll()
	g.settleWithin(retryDelay)
}

func (g *Guard) findAll() {
	for i, finder := range g.finders {
		found, err := finder.Find()
		if err != nil {
			g.fault(err)
		}
		g.take(i, found)
	}
}

// settleAll settles the places that need it, but for one.
func (g *Guard) settleAll(except *place) {
	for _, p := range slices.Collect(maps.Keys(g.unsettled)) {
		if p == except {
			continue
		}
		// Another error comes again at the end, and is reported then.
		if err := g.settle(p, false); errors.Is(err, errBusy) {
			g.settleWithin(retryDelay)
		} else {
			delete(g.unsettled, p)
		}
		g.tidyMountpoint(p)
		g.mustCover(p)
	}
	if g.mustFind {
		g.mustFind = false
		g.findAll()
	}
	g.applyRules()
	g.coverAll()
}
