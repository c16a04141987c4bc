package guard

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/warden/warden/cmd/warden/internal/sandbox"
)

// A place is a guarded file or folder, with the command's copy of it. Its exported fields are saved beside the copy,
// so that the next run can settle it if this one is killed.
type place struct {
	Path   string
	Folder bool
	// Copy is the path of the copy, which is made when it is first needed.
	Copy string
	// Files has the state of each file, by its path from the folder. A single file has the name "".
	Files map[string]*fileState
	// A single file's copy is mounted, so it can neither go away nor become a link. When it should, IsVirtual is set,
	// the copy is empty, and Virtual is what it stands for.
	IsVirtual bool
	Virtual   Version

	readOnly bool
	hasCopy  bool
	// isUnsaved is set if an exported field has changed since the last save.
	isUnsaved bool
	// isRemoved is set if the command has removed a folder that has to stay.
	isRemoved bool
	// usesMountpoint is set while the command needs a placeholder here. Without it, one is another run's.
	usesMountpoint bool
	// retry is when a place that was busy is tried again, unless something happens to it before.
	retry time.Time
	// isUsers is set once the place has had a file that the command did not make.
	isUsers bool
	// wasOpen is set if the command may have made what lies under the copy, and so may still have it open.
	wasOpen bool
	// arrival says who has put a file on the host that is yet to be looked at.
	arrival origin
}

// A fileState is what a place knows of one file.
type fileState struct {
	// Base and Shown are those of a Change.
	Base, Shown Version
	// Kept is the ID under which a change waits, or "". Judged is the copy as it was then.
	Kept   string
	Judged Version
	// isFresh is set while Judged need not be judged again, unless the host's file changes.
	isFresh bool
}

// A placeKey tells places apart. One path can have both: .git is a file in a worktree, and a folder elsewhere.
type placeKey struct {
	path   string
	folder bool
}

func (p *place) file(name string) *fileState {
	if p.Files[name] == nil {
		p.Files[name] = &fileState{}
	}
	return p.Files[name]
}

// fits reports whether the copy can be mounted on a file such as this.
func (p *place) fits(info fs.FileInfo) bool {
	return info != nil && info.Mode().Type() != fs.ModeSymlink && info.IsDir() == p.Folder
}

// makeCopy makes an empty copy, unless there is one.
func (p *place) makeCopy() error {
	if p.hasCopy {
		return nil
	}
	p.isUnsaved = true
	p.hasCopy = true
	if p.Folder {
		return os.Mkdir(p.Copy, 0o700)
	}
	return os.WriteFile(p.Copy, nil, 0o600)
}

func (p *place) save() error {
	if !p.isUnsaved || p.readOnly {
		return nil
	}
	err := save(p.Copy+recordSuffix, p)
	p.isUnsaved = err != nil
	return err
}

// readHost returns the host's files that exist.
func (g *Guard) readHost(p *place, limit bound) (map[string]Version, error) {
	if p.Folder {
		return g.readFolder(p, p.Path, limit)
	}
	version, err := g.store.readHost(p.Path, g.isRunning)
	return map[string]Version{"": version}, err
}

// readCopy returns the copy's files that exist.
func (g *Guard) readCopy(p *place) (map[string]Version, error) {
	if !p.hasCopy {
		return map[string]Version{"": p.Virtual}, nil
	}
	makeReadable(p.Copy)
	if p.Folder {
		return g.readFolder(p, p.Copy, worthReading)
	}
	version, err := readFile(p.Copy, g.isRunning)
	if p.IsVirtual && len(version.Data) == 0 {
		version = p.Virtual
	}
	return map[string]Version{"": version}, err
}

func (g *Guard) readFolder(p *place, root string, limit bound) (map[string]Version, error) {
	reader := treeReader{
		root:   root,
		left:   limit,
		waits:  g.isRunning,
		isCopy: root == p.Copy,
		files:  map[string]Version{},
		enter:  func(name string) { g.watcher.add(filepath.Join(root, name), filepath.Join(p.Path, name)) },
		// What the plan has an entry for is the plan's business.
		skips: func(name string) bool {
			entry := g.view.Covering(filepath.Join(p.Path, name))
			return entry.Path != p.Path && sandbox.Within(p.Path, entry.Path)
		},
	}
	return reader.files, reader.read("")
}

// isPresent reports whether the command should find a single file's copy as a plain file.
func (p *place) isPresent() bool {
	if !p.IsVirtual {
		return true
	}
	info := lookAt(p.Copy)
	return info != nil && info.Size() > 0 // It has been written to without being created.
}

// writeCopy makes a file in the copy next. It fails with errBusy unless that file is still last.
func (p *place) writeCopy(name string, last, next Version) error {
	if last.Equal(next) {
		return nil
	}
	p.isUnsaved = true
	if p.Folder {
		if err := p.makeCopy(); err != nil {
			return err
		}
		err := replaceOwnFile(filepath.Join(p.Copy, name), last, next)
		if !next.Exists {
			pruneFolders(p.Copy, name)
		}
		return err
	}
	if !last.Exists || last.IsLink() {
		last = emptyCopy
	}
	stored := next
	if !next.Exists || next.IsLink() {
		stored = emptyCopy
	}
	if !p.hasCopy {
		last = Version{}
	}
	if err := replaceOwnFile(p.Copy, last, stored); err != nil {
		return err
	}
	p.hasCopy = true
	p.IsVirtual = !next.Exists || next.IsLink()
	p.Virtual = Version{}
	if p.IsVirtual {
		p.Virtual = next
	}
	return nil
}

// emptyCopy is what a virtual copy is on disk.
var emptyCopy = Version{Exists: true, Mode: 0o600}

// replaceOwnFile is replaceFile for a file in a copy. That is written even if it is read-only, or if the command has
// changed the mode of one that is virtual.
func replaceOwnFile(path string, last, next Version) error {
	handle, err := openHandle(path)
	if err != nil {
		return replaceFile(path, last, next)
	}
	defer handle.Close()
	info, err := handle.Stat()
	if err == nil && info.Mode().IsRegular() && last.Exists && !last.IsLink() && info.Mode() != emptyCopy.Mode {
		if info.Mode().Perm()&0o200 == 0 || len(last.Data) == 0 {
			last.Mode = emptyCopy.Mode
			err = os.Chmod(procPath(handle), last.Mode)
		}
	}
	return errors.Join(err, replaceFile(path, last, next))
}
