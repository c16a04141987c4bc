package guard

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/warden/warden/cmd/warden/internal/sandbox/trap"
)

// A spot is a name in a folder, opened through the caller's own mounts. So what is read-only for the caller, even in
// a nested sandbox, is read-only through the spot too.
type spot struct {
	folder *os.File
	name   string
	// path is the spot's in the plan, or "" if its folder is not watched.
	path string
	// isBorrowed is that of a lookup. Warden does nothing at such a spot in the caller's place.
	isBorrowed bool
}

func (s spot) close() {
	_ = s.folder.Close() // Nothing is written through it, and it may be nil.
}

// open opens what the caller finds at the spot, as openHandle does.
func (s spot) open() (*os.File, error) { return openAt(descriptor(s.folder), s.name, unix.O_PATH) }

// look describes what the caller finds at the spot, and says whether that is a mount. It returns nil for nothing.
func (s spot) look() (info fs.FileInfo, isMount bool) {
	handle, err := s.open()
	if err != nil {
		return nil, false
	}
	defer handle.Close()
	info, _ = handle.Stat() // It is nil after an error.
	return info, isMountRoot(handle)
}

// isFree reports whether nothing has the spot's name.
func (s spot) isFree() bool {
	var status unix.Stat_t
	return unix.Fstatat(descriptor(s.folder), s.name, &status, unix.AT_SYMLINK_NOFOLLOW) != nil
}

// isWritable reports whether the caller could change the spot, were no copy mounted there.
func (s spot) isWritable() bool {
	folder, err := s.folder.Stat()
	if err != nil || isReadOnly(s.folder) || !allowsWriting(s.folder, folder) {
		return false
	}
	handle, err := s.open()
	if err != nil {
		return errors.Is(err, unix.ENOENT)
	}
	defer handle.Close()
	return !isReadOnly(handle)
}

// allowsWriting is for a folder's permissions. If Warden is root, it has rights that the command does not.
func allowsWriting(folder *os.File, info fs.FileInfo) bool {
	if os.Geteuid() == 0 {
		return isOurs(info) && info.Mode()&0o300 == 0o300
	}
	return unix.Access(procPath(folder), unix.W_OK|unix.X_OK) == nil && (isOurs(info) || info.Mode()&fs.ModeSticky == 0)
}

func isReadOnly(handle *os.File) bool {
	var status unix.Statfs_t
	return unix.Fstatfs(descriptor(handle), &status) != nil || status.Flags&unix.ST_RDONLY != 0
}

func (g *Guard) pathOf(s spot) string {
	info, _ := s.folder.Stat() // It is nil after an error.
	folder, isWatched := g.paths[identify(info)]
	// The folder may have been moved since it was first watched.
	if !isWatched || identify(lookAt(folder)) != identify(info) {
		return ""
	}
	return filepath.Join(folder, s.name)
}

// hostPathOf returns the spot's path on the host, whether or not its folder is watched. It returns "" for a folder
// that is only the sandbox's.
func (g *Guard) hostPathOf(s spot) string {
	if s.path != "" {
		return s.path
	}
	folder, err := os.Readlink(procPath(s.folder))
	if err != nil || !g.view.Shows(folder) {
		return ""
	}
	if info, err := s.folder.Stat(); err != nil || identify(info) != identify(lookAt(folder)) {
		return ""
	}
	return filepath.Join(folder, s.name)
}

// umask returns the caller's.
func (r *request) umask() fs.FileMode {
	return fs.FileMode(trap.StatusOf(r.Thread, "Umask", 8)) //nolint:gosec // It fits.
}

// A process is one's id, as the host knows it.
type process int

func processOf(thread int) process {
	return process(trap.StatusOf(thread, "Tgid", 10)) //nolint:gosec // It fits.
}

func (p process) parent() process {
	return process(trap.StatusOf(int(p), "PPid", 10)) //nolint:gosec // It fits.
}

// isLandlocked reports whether the caller, or one of its ancestors, has restricted itself by Landlock. What such a
// caller may do cannot be asked, so the guard does nothing in its place.
func (g *Guard) isLandlocked(r *request) bool {
	if len(g.landlocked) == 0 {
		return false
	}
	for id := processOf(r.Thread); id > 1; id = id.parent() {
		if _, isRestricted := g.landlocked[id]; isRestricted {
			return true
		}
	}
	return false
}
