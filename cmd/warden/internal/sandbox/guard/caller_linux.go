package guard

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// split divides a name into its folder and its last part. It cleans nothing, since ".." may follow a link.
func (n name) split() (folder name, last string) {
	path, last := filepath.Split(strings.TrimRight(n.path, "/"))
	return name{dir: n.dir, path: path + "."}, last
}

// isDescriptor reports whether n stands for a file that the caller has open, as /dev/stderr does in the end.
func (n name) isDescriptor() bool {
	folder, _ := n.split()
	return folder.path == "/proc/self/fd/." || folder.path == "/dev/fd/."
}

// start returns the path in /proc of the folder from which the caller would look n up.
func (r *request) start(n name) string {
	caller := "/proc/" + strconv.Itoa(r.Thread)
	switch {
	case filepath.IsAbs(n.path):
		return caller + "/root"
	case n.dir == unix.AT_FDCWD:
		return caller + "/cwd"
	default:
		return caller + "/fd/" + strconv.Itoa(n.dir)
	}
}

// glance says quickly which folder n is in, which is zero if there is none. It returns false if that takes a closer
// look: a link is on the way, or the call would follow one at n.
func (r *request) glance(n name, follows bool) (identity, bool) {
	parent, last := n.split()
	resolve := uint64(unix.RESOLVE_NO_SYMLINKS)
	if filepath.IsAbs(n.path) {
		resolve |= unix.RESOLVE_IN_ROOT
	}
	folder, err := openFrom(r.start(parent), parent.path, resolve)
	if err != nil {
		return identity{}, errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR)
	}
	defer unix.Close(folder)
	if follows {
		if _, err := unix.Readlinkat(folder, last, make([]byte, 1)); err == nil {
			return identity{}, false
		}
	}
	var status unix.Stat_t
	err = unix.Fstat(folder, &status)
	return identity{status.Dev, status.Ino}, err == nil
}

// A spot is a name in a folder, opened through the caller's own mounts. So what is read-only for the caller, even in
// a nested sandbox, is read-only through the spot too.
type spot struct {
	folder *os.File
	name   string
	// path is the spot's in the plan, or "" if its folder is not watched.
	path string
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

// errNamesNoFile means that nothing can be made or removed under a name.
var errNamesNoFile = errors.New("the path names no place in a folder")

// locate finds n as the caller would. If follows is set, it goes on to where a link at n leads.
func (g *Guard) locate(r *request, n name, follows bool) (spot, error) {
	for range maxLinks {
		folder, last := n.split()
		if last == "" || last == "." || last == ".." || n.isDescriptor() {
			return spot{}, errNamesNoFile
		}
		fd, err := r.openFolder(folder)
		if err != nil {
			return spot{}, err
		}
		s := spot{folder: os.NewFile(uintptr(fd), folder.path), name: last}
		target := make([]byte, unix.PathMax)
		size, err := unix.Readlinkat(fd, last, target)
		isLink := err == nil
		if !isLink || !follows {
			s.path = g.pathOf(s)
			return s, nil
		}
		s.close()
		n.path = string(target[:size])
		if !filepath.IsAbs(n.path) {
			n.path = folder.path + "/" + n.path
		}
	}
	return spot{}, unix.ELOOP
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

// openFolder opens a folder in the caller's view. No link can lead it out of there.
func (r *request) openFolder(n name) (int, error) {
	if filepath.IsAbs(n.path) {
		return openFrom(r.start(n), n.path, unix.RESOLVE_IN_ROOT)
	}
	folder, err := openFrom(r.start(n), n.path, unix.RESOLVE_BENEATH)
	if !errors.Is(err, unix.EXDEV) {
		return folder, err
	}
	start, err := os.Readlink(r.start(n))
	if err != nil || !filepath.IsAbs(start) {
		return -1, unix.ENOENT
	}
	return r.openFolder(name{path: start + "/" + n.path})
}

func openFrom(start, path string, resolve uint64) (int, error) {
	const flags = unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC
	from, err := unix.Open(start, flags, 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(from)
	how := unix.OpenHow{Flags: flags, Resolve: resolve | unix.RESOLVE_NO_MAGICLINKS}
	fd, err := unix.Openat2(from, path, &how)
	for tries := 0; errors.Is(err, unix.EAGAIN) && tries < 100; tries++ { // A rename anywhere can disturb "..".
		fd, err = unix.Openat2(from, path, &how)
	}
	return fd, err
}

// statusOf returns a number from what /proc says of a thread, or 0.
func statusOf(thread int, field string, base int) uint64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", thread)) // The thread may have ended.
	_, rest, _ := strings.Cut(string(status), "\n"+field+":\t")
	digits, _, _ := strings.Cut(rest, "\n")
	number, _ := strconv.ParseUint(digits, base, 31)
	return number
}

// umask returns the caller's.
func (r *request) umask() fs.FileMode {
	return fs.FileMode(statusOf(r.Thread, "Umask", 8)) //nolint:gosec // It fits.
}

// A process is one's id, as the host knows it.
type process int

func processOf(thread int) process {
	return process(statusOf(thread, "Tgid", 10)) //nolint:gosec // It fits.
}

// isLandlocked reports whether the caller, or one of its ancestors, has restricted itself by Landlock. What such a
// caller may do cannot be asked, so the guard does nothing in its place.
func (g *Guard) isLandlocked(r *request) bool {
	if len(g.landlocked) == 0 {
		return false
	}
	for id := processOf(r.Thread); id > 1; id = process(statusOf(int(id), "PPid", 10)) { //nolint:gosec // It fits.
		if _, isRestricted := g.landlocked[id]; isRestricted {
			return true
		}
	}
	return false
}
