package guard

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/warden/warden/cmd/warden/internal/sandbox"
)

// seenAt describes what the command finds at path, and says whether that is a mount. It returns nil for nothing.
func (g *Guard) seenAt(path string) (info fs.FileInfo, isMount bool) {
	handle, err := openAt(descriptor(g.mounter.Root), "."+path, unix.O_PATH)
	if err != nil {
		return nil, false
	}
	defer handle.Close()
	info, _ = handle.Stat() // It is nil after an error.
	return info, isMountRoot(handle)
}

func isMountRoot(handle *os.File) bool {
	var status unix.Statx_t
	err := unix.Statx(descriptor(handle), "", unix.AT_EMPTY_PATH, 0, &status)
	return err == nil && status.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
}

// isCopy reports whether info is that of the place's copy.
func (p *place) isCopy(info fs.FileInfo) bool {
	return p.hasCopy && info != nil && identify(info) == identify(lookAt(p.Copy))
}

// coverAll covers each place that has changed, before it is settled, which may take a while.
func (g *Guard) coverAll() {
	for p := range g.unsettled {
		seen, _ := g.seenAt(p.Path)
		if p.isCopy(seen) || seen == nil {
			continue
		}
		if p.arrival == nobody && !g.store.isPlaceholder(p.Path) {
			p.arrival = g.originOfArrival(p)
		}
		// The command must not find its own new file empty for a moment.
		if p.arrival != theCommand {
			g.mustCover(p)
		}
	}
}

// mustCover is cover, but it stops the command rather than leave a file open to it.
func (g *Guard) mustCover(p *place) {
	if err := g.cover(p); err != nil {
		g.fail(fmt.Errorf("%s could not be guarded again: %w", p.Path, err))
	}
}

// cover mounts the copy over what the command finds in its place, unless that is the copy, or nothing.
func (g *Guard) cover(p *place) error {
	return g.bindWhile(func() bool {
		seen, _ := g.seenAt(p.Path)
		return p.fits(seen) && !p.isCopy(seen)
	}, func() error {
		if err := p.makeCopy(); err != nil {
			return err
		}
		g.watcher.add(p.Copy, p.Path)
		return errors.Join(p.save(), g.mounter.Bind(p.Copy, p.Path, p.readOnly))
	})
}

// bindWhile calls bind until the path no longer lies open. A bind fails if the host replaces the file just then.
func (g *Guard) bindWhile(isOpen func() bool, bind func() error) error {
	const maxTries = 20
	var err error
	for range maxTries {
		if !isOpen() {
			return nil
		}
		err = bind()
	}
	return err
}

// hasContent reports whether the command should find something at the place.
func (p *place) hasContent() bool {
	if !p.Folder {
		return p.isPresent()
	}
	return isFolder(lookAt(p.Path)) || p.hasCopy && !isEmptyFolder(p.Copy)
}

// isEmptyFolder is for a copy, which the command cannot replace.
func isEmptyFolder(path string) bool {
	folder, err := os.Open(path)
	if err != nil {
		return false
	}
	defer folder.Close()
	_, err = folder.Readdirnames(1)
	return errors.Is(err, io.EOF)
}

// addMountpoint makes sure that there is something to mount the copy on.
func (g *Guard) addMountpoint(p *place) error {
	p.usesMountpoint = true
	if lookAt(p.Path) != nil {
		return nil
	}
	return g.store.addPlaceholder(p.Path, p.Folder)
}

// tidyMountpoint makes what has been removed look so, unless another run keeps a change there.
func (g *Guard) tidyMountpoint(p *place) {
	if p.isRemoved && isEmptyFolder(p.Copy) {
		_ = removeFolder(p.Path) // It stays if a removal in it is kept.
	}
	isGone := p.isRemoved || !p.Folder && !p.isPresent()
	if !isGone || !p.usesMountpoint || !g.store.isPlaceholder(p.Path) {
		return
	}
	p.usesMountpoint = false
	all, err := g.store.kept()
	if err == nil && !slices.ContainsFunc(all, func(k Kept) bool { return sandbox.Within(p.Path, k.Path) }) {
		g.store.removePlaceholder(p.Path)
	}
}

// fixedEntries returns the plan's entries that hide or protect something in a folder of the host's. Their mounts go
// away too when the host replaces that.
func fixedEntries(view *sandbox.Plan) []sandbox.Entry {
	return slices.DeleteFunc(view.Entries(), func(entry sandbox.Entry) bool {
		parent := filepath.Dir(entry.Path)
		switch entry.Access {
		case sandbox.Hidden, sandbox.Generated:
			return !view.Shows(parent)
		case sandbox.Read:
			return !view.Shows(parent) || entry.Source == "" && view.Covering(parent).Access == sandbox.Read
		default:
			return true
		}
	})
}

// coverFixed mounts one of the fixedEntries again, if it has to.
func (g *Guard) coverFixed(entry sandbox.Entry) {
	if !g.isRunning {
		return
	}
	var seen fs.FileInfo
	err := g.bindWhile(func() bool {
		var isMount bool
		seen, isMount = g.seenAt(entry.Path)
		return seen != nil && seen.Mode().Type() != fs.ModeSymlink && !isMount
	}, func() error {
		source, err := g.sourceFor(entry, seen.IsDir())
		if err != nil {
			return err
		}
		return g.mounter.Bind(source, entry.Path, entry.Access != sandbox.Hidden || !seen.IsDir())
	})
	if err != nil {
		g.fail(fmt.Errorf("%s could not be covered again: %w", entry.Path, err))
	}
}

func (g *Guard) sourceFor(entry sandbox.Entry, asFolder bool) (string, error) {
	if entry.Access == sandbox.Read {
		return entry.HostPath(), nil
	}
	source := g.newCopyPath()
	if asFolder {
		return source, os.Mkdir(source, 0o700)
	}
	return source, os.WriteFile(source, entry.Content, 0o600)
}

func (g *Guard) newCopyPath() string {
	g.copies++
	return filepath.Join(g.runFolder.Name(), strconv.Itoa(g.copies))
}
