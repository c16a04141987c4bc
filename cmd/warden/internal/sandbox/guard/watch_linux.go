package guard

import (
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
	// pause leaves the guard to the trap between two steps, when there is much to do.
	pause = time.Millisecond
	// settleDelay lets a save of several steps finish.
	settleDelay = 20 * time.Millisecond
	// retryDelay is the pause before a file that was busy is tried again, and between looks where inotify fails.
	retryDelay = 200 * time.Millisecond
	// keptLabel is that of the watch on the kept changes. No path of the command's can begin so.
	keptLabel = "kept"
)

// watch keeps the guard up to date until the sandbox has ended.
func (g *Guard) watch() {
	for g.step() {
		<-g.wakeUp
	}
}

// wake makes watch take a step.
func (g *Guard) wake() {
	select {
	case g.wakeUp <- struct{}{}:
	default: // A step is due anyway.
	}
}

// step does what is due, and reports whether the command still runs.
func (g *Guard) step() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.isRunning {
		return false
	}
	g.catchUp()
	if g.watcher.hasGaps && !time.Now().Before(g.nextLook) {
		began := time.Now()
		g.lookAgain()
		// However large the project, this takes a small part of the time.
		g.nextLook = time.Now().Add(max(retryDelay, 50*time.Since(began)))
	}
	if !g.due.IsZero() && !time.Now().Before(g.due) {
		g.due = time.Time{}
		g.settleAll()
	}
	if g.watcher.hasGaps {
		g.settleWithin(time.Until(g.nextLook))
	}
	if len(g.unwatched) > 0 {
		time.AfterFunc(pause, g.wake)
	}
	return true
}

func (g *Guard) settleWithin(delay time.Duration) {
	due := time.Now().Add(delay)
	if g.due.IsZero() || due.Before(g.due) {
		g.due = due
		time.AfterFunc(delay, g.wake)
	}
}

// touch notes that a place needs settling.
func (g *Guard) touch(p *place) {
	g.unsettled[p] = struct{}{}
	p.retry = time.Time{}
	g.settleWithin(settleDelay)
}

// catchUp takes in all that has happened up to now, and covers what has come to lie open.
func (g *Guard) catchUp() {
	for _, e := range g.watcher.read() {
		switch {
		case e.path == "":
			for _, f := range g.folders {
				f.isWatched = false
			}
			g.lookAgain()
		case sandbox.Within(keptLabel, e.path):
			g.noticeAnswer(e)
		default:
			g.notice(e)
		}
	}
	g.watchSome()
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
	if p := g.places[placeKey{strings.TrimSuffix(e.path, lockSuffix), false}]; p != nil {
		p.retry = time.Time{} // It may have waited for this lock.
	}
	if e.mask&(newName|lostName) == 0 {
		return
	}
	if e.mask&lostName != 0 {
		delete(g.claims, e.path)
	}
	if e.mask&newName != 0 && g.isBlind() {
		g.claims[e.path] = movedIt
	}
	if e.mask&unix.IN_ISDIR != 0 {
		g.rewatch(e.path)
	}
	if f := g.folders[filepath.Dir(e.path)]; f != nil && f.isOnWay {
		g.lookAgainAt(e.path)
		if e.mask&lostName != 0 {
			g.reconsiderRemovals()
		}
	}
	if e.mask&newName != 0 {
		g.askFinders(e.path, g.claimant(e.path))
	}
}

// reconsiderRemovals is for when a program has renamed or removed a file, which may finish what it began. A judge may
// go by that: git removes a file before it says which commit it has checked out.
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
func (g *Guard) lookAgainAt(path string) {
	for key := range g.rules {
		if sandbox.Within(path, key.path) && !slices.Contains(g.unapplied, key) {
			g.unapplied = append(g.unapplied, key)
		}
	}
	for _, entry := range g.fixed {
		if sandbox.Within(path, entry.Path) {
			g.coverFixed(entry)
		}
	}
}

// settleAll settles the places that need it.
func (g *Guard) settleAll() {
	for _, p := range slices.Collect(maps.Keys(g.unsettled)) {
		if time.Now().Before(p.retry) {
			g.settleWithin(max(settleDelay, time.Until(p.retry)))
			continue
		}
		// Another error comes again at the end, and is reported then.
		if err := g.settle(p, false); errors.Is(err, errBusy) {
			p.retry = time.Now().Add(retryDelay)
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
