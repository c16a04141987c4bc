package guard

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// The functions here work in folders that a run can write, so they follow no link and open only plain files.

// maxFileSize bounds what is read of one file.
const maxFileSize = 32 << 20

var (
	// errBusy means that someone else is changing the file, and that a later try will do.
	errBusy     = errors.New("it is being changed")
	errSpecial  = errors.New("it is not a plain file")
	errTooLarge = errors.New("it is too large")
)

// openAt opens path from the folder dir. It follows no link, and with O_PATH it opens a last one itself.
func openAt(dir int, path string, flags int) (*os.File, error) {
	how := unix.OpenHow{
		Flags:   uint64(flags | unix.O_NOFOLLOW | unix.O_CLOEXEC), //nolint:gosec // Flags are positive.
		Resolve: unix.RESOLVE_NO_SYMLINKS,
	}
	fd, err := unix.Openat2(dir, path, &how)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

// openHandle opens whatever is at path, for neither reading nor writing.
func openHandle(path string) (*os.File, error) { return openAt(unix.AT_FDCWD, path, unix.O_PATH) }

func descriptor(file *os.File) int { return int(file.Fd()) }

func procPath(handle *os.File) string { return fmt.Sprint("/proc/self/fd/", handle.Fd()) }

// reopen opens the plain file that handle is for.
func reopen(handle *os.File, flags int) (*os.File, error) {
	for {
		fd, err := unix.Open(procPath(handle), flags|unix.O_CLOEXEC, 0)
		if errors.Is(err, unix.EINTR) { // It was waiting for another's lease.
			continue
		}
		if err != nil {
			return nil, &fs.PathError{Op: "open", Path: handle.Name(), Err: err}
		}
		return os.NewFile(uintptr(fd), handle.Name()), nil
	}
}

// isAbsent reports whether err says that there is nothing at a path, unless it is behind a link.
func isAbsent(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)
}

// lookAt describes what is at path. It returns nil if there is nothing, or nothing in reach.
func lookAt(path string) fs.FileInfo {
	handle, err := openHandle(path)
	if err != nil {
		return nil
	}
	defer handle.Close()
	info, _ := handle.Stat() // It is nil after an error.
	return info
}

func isFolder(info fs.FileInfo) bool { return info != nil && info.IsDir() }

// An identity tells a file from all others that exist.
type identity struct{ Device, Inode uint64 }

func identify(info fs.FileInfo) identity {
	if info == nil {
		return identity{}
	}
	return identity{statusIn(info).Dev, statusIn(info).Ino}
}

func statusIn(info fs.FileInfo) *syscall.Stat_t {
	status, _ := info.Sys().(*syscall.Stat_t) // It is always that on Linux.
	return status
}

func isOurs(info fs.FileInfo) bool { return info != nil && int(statusIn(info).Uid) == os.Geteuid() }

// changeTime returns when a file was last made, moved or changed. No program can set that.
func changeTime(info fs.FileInfo) time.Time {
	return time.Unix(statusIn(info).Ctim.Unix())
}

func changedSince(info fs.FileInfo, since time.Time) bool {
	return info != nil && changeTime(info).Add(clockTick).After(since)
}

// lease asks for a lease on file. While this process has it, others who open the file in conflict with it wait. It
// fails with errBusy if one of them has it open. Where the file system has no leases, it does nothing.
func lease(file *os.File, kind int) error {
	if _, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, kind); errors.Is(err, unix.EAGAIN) {
		return errBusy
	}
	return nil
}

// readFile returns what is at path, where a folder counts as nothing. If waits is set, it fails with errBusy rather
// than read a file that is open for writing.
func readFile(path string, waits bool) (Version, error) {
	handle, err := openHandle(path)
	if isAbsent(err) {
		return Version{}, nil
	}
	if err != nil {
		return Version{}, err
	}
	defer handle.Close()
	return readHandle(handle, waits)
}

func readHandle(handle *os.File, waits bool) (Version, error) {
	info, err := handle.Stat()
	switch {
	case err != nil || info.IsDir():
		return Version{}, err
	case info.Mode().Type() == fs.ModeSymlink:
		target := make([]byte, unix.PathMax)
		size, err := unix.Readlinkat(descriptor(handle), "", target)
		if err != nil {
			return Version{}, err
		}
		return linkTo(string(target[:size])), nil
	case !info.Mode().IsRegular():
		return Version{}, errSpecial
	}
	file, err := reopen(handle, unix.O_RDONLY)
	if err != nil {
		return Version{}, err
	}
	defer file.Close()
	if waits {
		if err := lease(file, unix.F_RDLCK); err != nil {
			return Version{}, err
		}
	}
	return readOpen(file)
}

func linkTo(target string) Version {
	return Version{Exists: true, Mode: fs.ModeSymlink | fs.ModePerm, Data: []byte(target)}
}

func readOpen(file *os.File) (Version, error) {
	info, err := file.Stat()
	if err != nil {
		return Version{}, err
	}
	if info.Size() > maxFileSize {
		return Version{}, errTooLarge
	}
	data := make([]byte, info.Size())
	size, err := file.ReadAt(data, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return Version{}, err
	}
	return Version{Exists: true, Mode: info.Mode().Perm(), Data: data[:size]}, nil
}
