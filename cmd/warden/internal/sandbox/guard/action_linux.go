package guard

import (
	"io/fs"
	"os"
	"slices"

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
	if a.target.path != "" && !a.target.isWritable() {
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

// exists reports whether the caller should find the guarded file p at a spot.
func exists(p *place, s spot) bool {
	seen, _ := s.look()
	return seen != nil && (p.isPresent() || p.Virtual.Exists)
}

// claimTarget notes that the command is about to make the target, in case a finder names it later.
func (a *action) claimTarget() {
	if seen, _ := a.target.look(); seen != nil || a.target.path == "" {
		return
	}
	a.claims[a.target.path] = madeIt
	if a.verb == renaming {
		a.claims[a.target.path] = movedIt
	}
}

func (a *action) openFile() error {
	p := a.fileAt(a.target)
	if p == nil || exists(p, a.target) {
		return errNotOurs
	}
	if err := a.put(p, Version{Exists: true, Mode: a.mode&^a.umask() | 0o600}); err != nil {
		return err
	}
	if a.isLandlocked(a.request) {
		return errNotOurs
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
	a.settleAll(nil)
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

// readSource returns the file that is renamed or linked, as the caller finds it. p is its place, or nil.
func (a *action) readSource(p *place) (Version, error) {
	if a.source.folder == nil {
		return Version{}, unix.ENOENT
	}
	if p != nil && !exists(p, a.source) {
		return Version{}, unix.ENOENT
	}
	handle, err := a.source.open()
	if err != nil {
		return Version{}, err
	}
	defer handle.Close()
	info, err := handle.Stat()
	if err != nil {
		return Version{}, err
	}
	// This keeps to files of the command's own. In /proc, say, the host would be given more than the command is.
	sourceFolder, _ := a.source.folder.Stat() // It is nil after an error.
	targetFolder, _ := a.target.folder.Stat() // It is nil after an error.
	if identify(sourceFolder).Device != identify(targetFolder).Device {
		return Version{}, unix.EXDEV
	}
	if !isOurs(info) || info.IsDir() {
		return Version{}, unix.EPERM
	}
	if p == nil && isMountRoot(handle) || p != nil && !p.isCopy(info) && !p.Virtual.IsLink() {
		return Version{}, unix.EBUSY
	}
	return readHandle(handle, false)
}

func (a *action) link() error {
	p := a.fileAt(a.target)
	if p == nil || exists(p, a.target) {
		return errNotOurs
	}
	version, err := a.readSource(a.fileAt(a.source))
	if err != nil {
		return err
	}
	return a.create(version)
}

func (a *action) rename() error {
	if a.source.folder == nil {
		return errNotOurs
	}
	seen, _ := a.source.look()
	if seen == nil || !a.source.isWritable() {
		return errNotOurs
	}
	isGuarded := a.leadsToPlace(a.source.path, nil) || a.leadsToPlace(a.target.path, nil)
	from := a.fileAt(a.source)
	to := a.fileAt(a.target)
	switch {
	case !isGuarded || a.source.path == a.target.path:
		return errNotOurs
	case a.flags&^unix.RENAME_NOREPLACE != 0:
		return unix.EINVAL // That is the answer of a file system that cannot exchange.
	case seen.IsDir():
		return a.renameFolder()
	case seen.Mode().Type() == fs.ModeSymlink && a.leadsToPlace(a.target.path, to):
		return unix.EPERM
	case from == nil && to == nil:
		return errNotOurs
	case a.isLandlocked(a.request):
		return unix.EPERM
	default:
		return a.renameFile(from, to)
	}
}

// renameFile moves the content. At least one of the two places is not nil.
func (a *action) renameFile(from, to *place) error {
	version, err := a.readSource(from)
	if err != nil {
		return err
	}
	seen, isMount := a.target.look()
	switch {
	case a.flags&unix.RENAME_NOREPLACE != 0 && (to == nil && seen != nil || to != nil && exists(to, a.target)):
		return unix.EEXIST
	case from != nil && version.IsLink():
		return unix.EPERM
	case to != nil:
		err = a.put(to, version)
	case isMount: // The kernel does not refuse this to the host, as it would to the command.
		return unix.EBUSY
	case !a.target.isWritable():
		return unix.EACCES
	default:
		a.claimTarget()
		err = putAt(descriptor(a.target.folder), a.target.name, version)
	}
	if err != nil {
		return err
	}
	if from != nil {
		return a.put(from, Version{})
	}
	return unix.Unlinkat(descriptor(a.source.folder), a.source.name, 0)
}

// renameFolder is for a folder that is, or would be, on the way to something guarded. EXDEV makes mv and its kin copy
// and remove each file instead, which the guard can follow.
func (a *action) renameFolder() error {
	inSource := a.placesIn(a.source.path)
	isUsers := slices.ContainsFunc(inSource, func(p *place) bool { return p.isUsers && lookAt(p.Path) != nil })
	switch {
	case a.places[placeKey{a.source.path, true}] != nil:
		return unix.EXDEV
	case isUsers || slices.Contains(a.pins, a.source.path):
		return unix.EBUSY
	case a.leadsToPlace(a.target.path, nil) || slices.ContainsFunc(inSource, (*place).differsFromHost):
		return unix.EXDEV
	}
	// The command has made all that is guarded in here, and the host has it. So the copies need not go along.
	for _, p := range inSource {
		for _, isMount := a.seenAt(p.Path); isMount; _, isMount = a.seenAt(p.Path) {
			if err := a.mounter.Unbind(p.Path); err != nil {
				return unix.EBUSY
			}
		}
	}
	return errNotOurs
}

func (p *place) differsFromHost() bool {
	for _, state := range p.Files {
		if state.Kept != "" {
			return true
		}
	}
	return !p.hidesNothing()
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
		return unix.EPERM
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
	if !isCopy && !slices.Contains(a.pins, a.target.path) || a.isLandlocked(a.request) {
		return errNotOurs
	}
	if !isCopy {
		return unix.Unlinkat(descriptor(a.target.folder), a.target.name, unix.AT_REMOVEDIR)
	}
	if !isEmptyFolder(p.Copy) {
		return unix.ENOTEMPTY
	}
	// The host's folder stays if a removal in it is kept. The command then finds it empty.
	p.isRemoved = true
	a.touch(p)
	a.settleAll(nil)
	return nil
}
