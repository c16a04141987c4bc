package guard

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const folderFlags = unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC

var (
	// errNamesNoFile means that nothing can be made or removed under a name.
	errNamesNoFile = fmt.Errorf("the path names no place in a folder: %w", unix.EINVAL)
	// errRoundabout is for a path that no program needs, and that could only serve to get past the trap.
	errRoundabout = fmt.Errorf("the path winds through /proc/self: %w", unix.EACCES)
)

// A lookup follows a path part by part, as the kernel would for the caller. The kernel cannot do that for Warden, since
// the root and /proc/self would be Warden's own.
type lookup struct {
	*request
	// folder is where it has got to, and remaining are the parts from there.
	folder    int
	remaining []string
	links     int
	// isBorrowed is set once it has followed another process's link in /proc, which the caller may have no right to.
	isBorrowed bool
}

// locate finds n as the caller would. If follows is set, it goes on to where a link at n leads.
func (g *Guard) locate(r *request, n name, follows bool) (spot, error) {
	l := lookup{request: r, folder: -1, remaining: partsOf(n.path)}
	err := l.moveTo(r.openPlainFolder(n))
	if err == nil {
		l.remaining = l.remaining[max(0, len(l.remaining)-1):]
	} else {
		err = l.moveTo(r.openStart(n))
	}
	for err == nil && len(l.remaining) > 0 {
		part := l.remaining[0]
		l.remaining = l.remaining[1:]
		isLast := len(l.remaining) == 0
		target, isLink := linkAt(l.folder, part)
		switch {
		case isLast && (part == "." || part == ".." || isInProc(l.folder)):
			err = errNamesNoFile
		case isLast && (!isLink || !follows):
			s := spot{folder: os.NewFile(uintptr(l.folder), n.path), name: part, isBorrowed: l.isBorrowed}
			s.path = g.pathOf(s)
			return s, nil
		case isLink:
			err = l.follow(part, target)
		default:
			err = l.enter(part)
		}
	}
	_ = unix.Close(l.folder) // Nothing is written through it, and there may be none.
	if err == nil {
		err = errNamesNoFile
	}
	return spot{}, err
}

func partsOf(path string) []string {
	return strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
}

func (l *lookup) moveTo(folder int, err error) error {
	if err == nil {
		_ = unix.Close(l.folder) // Nothing is written through it, and there may be none.
		l.folder = folder
	}
	return err
}

func (l *lookup) enter(part string) error {
	if part == ".." && l.isAtRoot() {
		return nil
	}
	return l.moveTo(unix.Openat(l.folder, part, folderFlags|unix.O_NOFOLLOW, 0))
}

func (l *lookup) isAtRoot() bool {
	var here, root unix.Statx_t
	const wanted = unix.STATX_INO | unix.STATX_MNT_ID
	err := errors.Join(
		unix.Statx(l.folder, "", unix.AT_EMPTY_PATH, wanted, &here),
		unix.Statx(unix.AT_FDCWD, l.start(name{path: "/"}), 0, wanted, &root),
	)
	return err != nil || here.Mnt_id == root.Mnt_id && here.Ino == root.Ino
}

// follow goes where the link called part leads.
func (l *lookup) follow(part, target string) error {
	l.links++
	switch {
	case l.links > maxLinks:
		return unix.ELOOP
	case isSelf(l.folder, part):
		return l.followSelf()
	case isInProc(l.folder):
		l.isBorrowed = true
		return l.moveTo(unix.Openat(l.folder, part, folderFlags, 0))
	}
	l.remaining = append(partsOf(target), l.remaining...)
	if filepath.IsAbs(target) {
		return l.moveTo(l.openStart(name{path: "/"}))
	}
	return nil
}

// followSelf goes on from /proc/self, to the caller's root or working folder, or to a folder that it has open.
func (l *lookup) followSelf() error {
	parts := l.remaining
	leaves := func(part string) bool { return slices.Contains([]string{"..", "root", "cwd", "fd"}, part) }
	switch {
	case !slices.ContainsFunc(parts, leaves) || len(parts) == 2 && parts[0] == "fd":
		return errNamesNoFile
	case parts[0] == "root":
		l.remaining = parts[1:]
		return l.moveTo(l.openStart(name{path: "/"}))
	case parts[0] == "cwd":
		l.remaining = parts[1:]
		return l.moveTo(l.openStart(name{dir: unix.AT_FDCWD}))
	case parts[0] == "fd" && len(parts) > 2:
		if fd, err := strconv.ParseUint(parts[1], 10, 31); err == nil {
			l.remaining = parts[2:]
			return l.moveTo(l.openStart(name{dir: int(fd)}))
		}
	}
	return errRoundabout
}

// linkAt reports whether part is a link in folder, and returns its target.
func linkAt(folder int, part string) (string, bool) {
	if isSelf(folder, part) {
		return "", true // Warden cannot read it, since it is not among the sandbox's processes.
	}
	var target [unix.PathMax]byte
	size, err := unix.Readlinkat(folder, part, target[:])
	if err != nil {
		return "", false
	}
	return string(target[:size]), true
}

func isSelf(folder int, part string) bool {
	return (part == "self" || part == "thread-self") && isInProc(folder)
}

func isInProc(folder int) bool {
	var status unix.Statfs_t
	return unix.Fstatfs(folder, &status) == nil && status.Type == unix.PROC_SUPER_MAGIC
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

func (r *request) openStart(n name) (int, error) {
	folder, err := unix.Open(r.start(n), folderFlags, 0)
	if !errors.Is(err, unix.EACCES) || filepath.IsAbs(n.path) || n.dir == unix.AT_FDCWD {
		return folder, err
	}
	// /proc does not list the descriptors of a program that has asked not to be dumped.
	borrowed, err := r.Borrow(n.dir)
	if err != nil {
		return -1, err
	}
	defer unix.Close(borrowed)
	return unix.Openat(borrowed, ".", folderFlags, 0)
}

// openPlainFolder opens the folder that n is in at one go. It fails if the way has a link, or leads upwards.
func (r *request) openPlainFolder(n name) (int, error) {
	how := unix.OpenHow{Flags: folderFlags, Resolve: unix.RESOLVE_NO_SYMLINKS | unix.RESOLVE_BENEATH}
	if filepath.IsAbs(n.path) {
		how.Resolve = unix.RESOLVE_NO_SYMLINKS | unix.RESOLVE_IN_ROOT
	}
	start, err := r.openStart(n)
	if err != nil {
		return -1, err
	}
	defer unix.Close(start)
	folder, _ := n.split()
	return unix.Openat2(start, folder, &how)
}

// glance says quickly which folder n is in, which is zero if there is none. It returns false if that takes a closer
// look: the way is not plain, or the call would follow a link at n.
func (r *request) glance(n name, follows bool) (identity, bool) {
	_, last := n.split()
	folder, err := r.openPlainFolder(n)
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

// split divides a name into its folder and its last part. It cleans nothing, since ".." may follow a link.
func (n name) split() (folder, last string) {
	folder, last = filepath.Split(strings.TrimRight(n.path, "/"))
	return folder + ".", last
}
