package guard

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// An action is a call that names something in a watched folder. It changes only the command's copies, and what the
// caller could change itself. Its methods return the call's result.
type action struct {
	*Guard
	*request
	target, source spot
}

func (a *action) run() error {
	isGuarded := a.leadsToPlace(a.target.path, nil) || a.leadsToPlace(a.source.path, nil)
	if !isGuarded && !a.isPinned(a.target) && !a.takesLock() {
		return errNotOurs
	}
	if a.target.path != "" && !a.target.isWritable() {
		if os.Geteuid() == 0 {
			return errUnknownTarget // For root, isWritable says no when in doubt.
		}
		return errNotOurs
	}
	switch a.verb {
	case opening:
		return a.openFile()
	case renaming:
		return a.rename()
	case linking:
		return a.link()
	case symlinking:
		return a.create(linkTo(a.from.path))
	case makingFolder:
		return a.makeFolder()
	case makingNode:
		if a.fileAt(a.target) != nil {
			return unix.EPERM
		}
		return errNotOurs
	case unlinking:
		return a.unlink()
	case removingFolder:
		return a.removeFolder()
	default:
		return errNotOurs
	}
}

// fileAt returns the guarded file at a spot. It returns nil if there is none, or if the caller finds something else.
func (g *Guard) fileAt(s spot) *place {
	p := g.places[placeKey{s.path, false}]
	if p == nil || p.readOnly {
		return nil
	}
	if seen, isMount := s.look(); isFolder(seen) || isMount && !p.isCopy(seen) {
		return nil
	}
	return p
}

func (g *Guard) isPinned(s spot) bool { return slices.Contains(g.pins, s.path) }

// exists reports whether the caller should find the guarded file p at a spot.
func exists(p *place, s spot) bool {
	seen, _ := s.look()
	return seen != nil && (p.isPresent() || p.Virtual.Exists)
}

// claimTarget notes that the command is about to make the target, in case a finder names it later.
func (a *action) claimTarget() {
	if a.target.path == "" {
		return
	}
	a.claims[a.target.path] = madeIt
	if a.verb == renaming {
		a.claims[a.target.path] = movedIt
	}
}

func (a *action) openFile() error {
	if a.takesLock() {
		return a.createLock()
	}
	p := a.fileAt(a.target)
	if p == nil || exists(p, a.target) {
		return errNotOurs
	}
	if a.isLandlocked(a.request) {
		return errUnknownTarget
	}
	if err := a.put(p, Version{Exists: true, Mode: a.mode&^a.umask() | 0o600}); err != nil {
		return err
	}
	handle, err := a.target.open()
	if err != nil {
		return err
	}
	defer handle.Close()
	if info, err := handle.Stat(); err != nil || !p.isCopy(info) {
		return unix.EBUSY // The caller is in a nested sandbox that takes no new mounts.
	}
	file, err := reopen(handle, a.flags&(unix.O_ACCMODE|unix.O_APPEND|unix.O_SYNC))
	if err != nil {
		return err
	}
	defer file.Close()
	if err := file.Chmod(a.mode &^ a.umask()); err != nil {
		return err
	}
	a.Give(descriptor(file), a.flags&unix.O_CLOEXEC != 0)
	return errAnswered
}

// takesLock reports whether the call would create the lock of a guarded file.
func (a *action) takesLock() bool {
	path, isLock := strings.CutSuffix(a.target.path, lockSuffix)
	if !isLock || a.verb != opening || a.flags&unix.O_EXCL == 0 || a.places[placeKey{path, false}] == nil {
		return false
	}
	return a.ruleFor(path).Locked && !a.leadsToPlace(a.target.path, nil) && !a.isLandlocked(a.request)
}

// createLock lets the guard know the moment from which the caller holds the lock. The copy is in place by then, and
// stays as it is until the lock has gone.
func (a *action) createLock() error {
	flags := a.flags&unix.O_ACCMODE | unix.O_CREAT | unix.O_EXCL | unix.O_CLOEXEC
	fd, err := unix.Openat(descriptor(a.target.folder), a.target.name, flags, uint32(a.mode&^a.umask()))
	if errors.Is(err, unix.EEXIST) {
		return errLockTaken
	}
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	a.catchUp()
	a.Give(fd, a.flags&unix.O_CLOEXEC != 0)
	return errAnswered
}

// put makes the copy of a single file next, whatever it was.
func (a *action) put(p *place, next Version) error {
	if next.IsLink() || p.Virtual.IsLink() {
		return a.putLink(p, next)
	}
	last, err := a.takeCopy(p)
	if err != nil {
		return err
	}
	if err := p.writeCopy("", last, next); err != nil {
		return err
	}
	a.touch(p)
	if next.Exists {
		if err := a.addMountpoint(p); err != nil {
			return err
		}
	}
	a.mustCover(p)
	if !next.Exists {
		a.settleAll() // The name goes only with the host's file, and the caller may look for it next.
	}
	return p.save()
}

// takeCopy returns what a copy is, so that it can be replaced. Whoever has it open keeps the old file, as after a real
// rename, and the place then gets a new one.
func (a *action) takeCopy(p *place) (Version, error) {
	if !p.hasCopy {
		return p.Virtual, nil
	}
	makeReadable(p.Copy)
	file, err := os.Open(p.Copy)
	if err != nil {
		return Version{}, err
	}
	defer file.Close()
	last, err := readOpen(file)
	if lease(file, unix.F_WRLCK) != nil || err != nil {
		p.hasCopy = false
		return Version{Exists: true, Mode: fs.ModeIrregular}, os.Rename(p.Copy, a.newCopyPath())
	}
	if !p.isPresent() {
		return p.Virtual, nil
	}
	return last, nil
}

// putLink is put where a link is made or replaced. No mount can stand for that, so it is done on the host if it is
// harmless, and is otherwise refused.
func (a *action) putLink(p *place, next Version) error {
	state := p.file("")
	verdict, err := a.ruleFor(p.Path).Judge.Divide(Change{
		Path: p.Path, Base: state.Base, Shown: state.Shown, Edited: next, Host: state.Base,
	})
	if err != nil || len(verdict.Held) > 0 {
		return unix.EPERM
	}
	last, err := a.takeCopy(p)
	if err != nil {
		return err
	}
	if err := p.writeCopy("", last, next); err != nil {
		return err
	}
	a.touch(p)
	a.settleAll()
	return nil
}

// create makes the target from nothing.
func (a *action) create(version Version) error {
	p := a.fileAt(a.target)
	seen, _ := a.target.look()
	switch {
	case p != nil && exists(p, a.target), p == nil && seen != nil:
		return errNotOurs // The kernel says that it exists.
	case version.IsLink() && a.leadsToPlace(a.target.path, p):
		return unix.EPERM
	case p == nil:
		return errNotOurs
	case a.isLandlocked(a.request):
		return unix.EPERM
	default:
		return a.put(p, version)
	}
}

// leadsToPlace reports whether something guarded, other than except, is at path or below it.
func (g *Guard) leadsToPlace(path string, except *place) bool {
	return slices.ContainsFunc(g.placesIn(path), func(p *place) bool { return p != except })
}

func (a *action) unlink() error {
	p := a.fileAt(a.target)
	switch {
	case p == nil:
		return errNotOurs
	case !exists(p, a.target):
		return unix.ENOENT
	case a.isLandlocked(a.request):
		return unix.EPERM
	default:
		return a.put(p, Version{})
	}
}

func (a *action) makeFolder() error {
	p := a.places[placeKey{a.target.path, true}]
	if p == nil || p.readOnly {
		return errNotOurs
	}
	wasRemoved := p.isRemoved
	p.isRemoved = false
	if seen, _ := a.target.look(); seen != nil {
		if wasRemoved {
			return nil
		}
		return errNotOurs
	}
	if a.isLandlocked(a.request) {
		return errUnknownTarget
	}
	if err := a.addMountpoint(p); err != nil {
		return err
	}
	a.mustCover(p)
	return nil
}

// removeFolder removes the host's folder under a copy or a pin, if there is nothing in it.
func (a *action) removeFolder() error {
	p := a.places[placeKey{a.target.path, true}]
	seen, _ := a.target.look()
	isCopy := p != nil && p.isCopy(seen)
	if !isCopy && !a.isPinned(a.target) || a.isLandlocked(a.request) {
		return errNotOurs
	}
	if !isCopy {
		a.reconsiderRemovals() // One that was held may be harmless now that the rest has gone.
		a.settleAll()
		return unix.Unlinkat(descriptor(a.target.folder), a.target.name, unix.AT_REMOVEDIR)
	}
	if !isEmptyFolder(p.Copy) {
		return unix.ENOTEMPTY
	}
	// The host's folder stays if a removal in it is kept. The command then finds it empty.
	p.isRemoved = true
	a.touch(p)
	a.settleAll()
	return nil
}
