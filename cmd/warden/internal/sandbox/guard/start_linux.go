package guard

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/warden/warden/cmd/warden/internal/sandbox"
)

// recoverRun settles the copies of a run that was killed, and removes them.
func (g *Guard) recoverRun(folder string) {
	places, err := loadAll[*place](folder)
	g.fault(err)
	g.isOver = true
	for _, p := range places {
		// The project's state may have been moved since.
		p.Copy = filepath.Join(folder, filepath.Base(p.Copy))
		p.hasCopy = lookAt(p.Copy) != nil
		if p.Files == nil {
			p.Files = map[string]*fileState{}
		}
		if p.hasCopy {
			g.settleForGood(p)
		}
	}
	g.isOver = false
	g.fault(removeRun(folder))
}

// leaveAside saves a copy that cannot be settled from being removed with the run's files.
func (g *Guard) leaveAside(p *place, cause error) {
	if !p.hasCopy {
		g.fault(fmt.Errorf("%s could not be judged, so look at it: %w", p.Path, cause))
		return
	}
	aside := filepath.Join(string(g.store), fmt.Sprint("unsettled-", time.Now().UnixNano()))
	err := errors.Join(cause, os.Rename(p.Copy, aside))
	g.fault(fmt.Errorf("%s could not be settled, and the sandbox's copy is now %s: %w", p.Path, aside, err))
}

// makeCopies fills each place, and adds it to plan.
func (g *Guard) makeCopies(plan *sandbox.Plan) {
	kept, err := g.store.kept()
	g.fault(err)
	// Filling a folder can show links, and so call for further places.
	for len(g.unsettled) > 0 {
		for _, p := range slices.Collect(maps.Keys(g.unsettled)) {
			delete(g.unsettled, p)
			if err := g.fill(p, kept); err != nil {
				g.doWithoutCopy(plan, p, err)
			}
		}
		g.applyRules()
	}
	for _, p := range g.places {
		if !g.isMovable(p) {
			g.pinWay(p.Path)
		}
		if err := g.mountAtStart(plan, p); err != nil {
			g.fail(fmt.Errorf("%s cannot be guarded: %w", p.Path, err))
		}
	}
}

func (g *Guard) fill(p *place, kept []Kept) error {
	isWaiting := func(k Kept) bool {
		return !p.readOnly && sandbox.Within(p.Path, k.Path) && p.Folder == (k.Path != p.Path)
	}
	if lookAt(p.Path) == nil && !slices.ContainsFunc(kept, isWaiting) {
		return nil
	}
	if p.Folder {
		if err := g.checkSize(p); err != nil {
			return err
		}
	}
	for _, k := range kept {
		if !isWaiting(k) {
			continue
		}
		if err := p.resume(k); err != nil {
			return err
		}
	}
	return g.settle(p, true)
}

// checkSize fails with errTooLarge if a folder is not worthCopying. It reads no file.
func (g *Guard) checkSize(p *place) error {
	left := worthCopying
	return filepath.WalkDir(p.Path, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil //nolint:nilerr // Reading the folder tells of it.
		}
		left.files--
		if info, err := entry.Info(); err == nil {
			left.bytes -= int(info.Size())
		}
		if left.files < 0 || left.bytes < 0 {
			return errTooLarge
		}
		return nil
	})
}

// doWithoutCopy shows a large folder read-only, and hides whatever else cannot be copied.
func (g *Guard) doWithoutCopy(plan *sandbox.Plan, p *place, cause error) {
	delete(g.places, placeKey{p.Path, p.Folder})
	_ = os.Remove(p.Copy + recordSuffix) // There may be none.
	if lookAt(p.Path) == nil {
		g.fail(fmt.Errorf("%s cannot be guarded: %w", p.Path, cause))
		return
	}
	entry := sandbox.Entry{Path: p.Path, Access: sandbox.Hidden, Why: "it cannot be guarded"}
	if !p.Folder || !errors.Is(cause, errTooLarge) {
		g.warn(fmt.Sprintf("%s is hidden, since it cannot be copied: %v.", Name(g.project, p.Path), cause))
		plan.Add(entry)
		g.view.Add(entry)
		return
	}
	entry.Access = sandbox.Read
	plan.Add(entry)
	g.view.Add(entry)
	// A file directly in there, or with a rule of its own, may still hold a secret that its judge would hide.
	files, _ := os.ReadDir(p.Path) // It has just been read.
	for key, rule := range maps.Clone(g.rules) {
		if key.placeKey != (placeKey{p.Path, true}) {
			continue
		}
		delete(g.rules, key)
		for _, file := range files {
			if file.Type().IsRegular() {
				inner := Rule{Path: filepath.Join(p.Path, file.Name()), Why: rule.Why, Judge: rule.Judge}
				g.take(key.finder, Found{Rules: []Rule{inner}})
			}
		}
	}
	g.lookAgainAt(p.Path)
}

func (g *Guard) mountAtStart(plan *sandbox.Plan, p *place) error {
	if p.hasContent() {
		if err := g.addMountpoint(p); err != nil {
			return err
		}
	}
	info := lookAt(p.Path)
	if !p.fits(info) || p.readOnly && p.hidesNothing() {
		return nil
	}
	if err := p.makeCopy(); err != nil {
		return err
	}
	g.watcher.add(p.Copy, p.Path)
	entry := sandbox.Entry{Path: p.Path, Access: sandbox.Write, Source: p.Copy, Why: "a private copy"}
	if p.readOnly {
		entry.Access = sandbox.Read
	}
	plan.Add(entry)
	return p.save()
}

// hidesNothing reports whether the command was shown the host's files as they are.
func (p *place) hidesNothing() bool {
	for _, state := range p.Files {
		if !state.Shown.Equal(state.Base) {
			return false
		}
	}
	return true
}
