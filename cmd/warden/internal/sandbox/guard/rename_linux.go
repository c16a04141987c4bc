package guard

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// readSource returns the file that is renamed or linked, as the caller finds it. p is its place, or nil.
func (a *action) readSource(p *place) (Version, error) {
	if a.source.folder == nil || p != nil && !exists(p, a.source) {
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
	seen, _ := a.source.look()
	if seen == nil || !a.source.isWritable() {
		return errNotOurs
	}
	from := a.fileAt(a.source)
	to := a.fileAt(a.target)
	switch {
	case a.source.path == a.target.path:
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
	case from != nil && from.Virtual.IsLink():
		return unix.EPERM
	case to != nil:
		err = a.put(to, version)
	case isMount: // The kernel does not refuse this to the host, as it would to the command.
		return unix.EBUSY
	case !a.target.isWritable():
		return unix.EACCES
	default:
		if seen == nil {
			a.claimTarget()
		}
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
	mustStay := func(p *place) bool { return p.isUsers && lookAt(p.Path) != nil && !a.isMovable(p) }
	isInTheWay := func(p *place) bool { return !a.isMovable(p) }
	switch {
	case a.places[placeKey{a.source.path, true}] != nil:
		return unix.EXDEV
	case slices.ContainsFunc(inSource, mustStay) || a.isPinned(a.source):
		return unix.EBUSY
	case slices.ContainsFunc(a.placesIn(a.target.path), isInTheWay):
		return unix.EXDEV
	case slices.ContainsFunc(inSource, (*place).differsFromHost):
		return unix.EXDEV
	case len(inSource) == 0:
		return errNotOurs
	case a.isLandlocked(a.request):
		return unix.EXDEV
	}
	// The host has all that is guarded in here as the command sees it. So the copies need not go along.
	for _, p := range inSource {
		if a.isMovable(p) {
			a.moved[a.target.path+strings.TrimPrefix(p.Path, a.source.path)] = p.file("").Shown
		}
		for _, isMount := a.seenAt(p.Path); isMount; _, isMount = a.seenAt(p.Path) {
			if err := a.mounter.Unbind(p.Path); err != nil {
				return unix.EBUSY
			}
		}
	}
	a.noteCreation(a.request)
	if err := a.makeCall(); err != nil {
		for _, p := range inSource {
			a.mustCover(p)
		}
		return err
	}
	a.guardMoved(inSource)
	return nil
}

// guardMoved guards the places of a renamed folder at their new paths, before the caller goes on. Those may be where
// the finders do not search.
func (a *action) guardMoved(places []*place) {
	target := a.hostPathOf(a.target)
	if target == "" {
		return
	}
	a.claims[target] = movedIt
	a.catchUp()
	asked := map[string]bool{}
	for _, p := range places {
		for path := target + strings.TrimPrefix(p.Path, a.source.path); path != target; path = filepath.Dir(path) {
			if isDotName(filepath.Base(path)) && !asked[path] {
				asked[path] = true
				a.askAllFinders(path)
			}
		}
	}
	a.settleAll()
}

// movesLink reports whether the call puts a link in the place of whatever is at its target.
func (a *action) movesLink() bool {
	if a.verb != renaming || a.flags&unix.RENAME_NOREPLACE != 0 {
		return false
	}
	seen, _ := a.source.look()
	return seen != nil && seen.Mode().Type() == fs.ModeSymlink
}

// isMovable reports whether a place is guarded only in case it gets a secret, as a .env.example is.
func (g *Guard) isMovable(p *place) bool {
	return !p.Folder && !p.file("").Base.IsLink() && !p.differsFromHost() && g.ruleFor(p.Path).OnlyHides
}

func (p *place) differsFromHost() bool {
	for _, state := range p.Files {
		if state.Kept != "" {
			return true
		}
	}
	return !p.hidesNothing()
}
