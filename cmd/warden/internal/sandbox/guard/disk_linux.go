package guard

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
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
	status, _ := info.Sys().(*syscall.Stat_t)
	return identity{status.Dev, status.Ino}
}

// changeTime returns when a file was last made, moved or changed. No program can set that.
func changeTime(info fs.FileInfo) time.Time {
	status, _ := info.Sys().(*syscall.Stat_t)
	return time.Unix(status.Ctim.Unix())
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

// replaceFile makes the file at path next. It fails with errBusy unless the file is still last.
func replaceFile(path string, last, next Version) error {
	if last.Equal(next) {
		return nil
	}
	if last.Exists && next.Exists && !last.IsLink() && !next.IsLink() {
		return rewriteFile(path, last, next)
	}
	if last.Exists {
		if err := removeFile(path, last); err != nil {
			return err
		}
	}
	if !next.Exists {
		return nil
	}
	if err := makeFolders(filepath.Dir(path)); err != nil {
		return err
	}
	return inParent(path, func(parent int, name string) error { return createAt(parent, name, next) })
}

// rewriteFile writes in place, under a lease, so that others see either version and never a mix.
//
// A rename would take the file's mount away in every sandbox, and its temporary file would lie open to the command.
func rewriteFile(path string, last, next Version) error {
	handle, err := openHandle(path)
	if err != nil {
		return errBusy
	}
	defer handle.Close()
	if info, err := handle.Stat(); err != nil || !info.Mode().IsRegular() {
		return errBusy
	}
	file, err := reopen(handle, unix.O_RDWR)
	if err != nil {
		return err
	}
	defer file.Close()
	// A reader may keep the file open for good, so this does not wait long.
	for tries := 0; tries < 5 && lease(file, unix.F_WRLCK) != nil; tries++ {
		time.Sleep(time.Millisecond)
	}
	if now, err := readOpen(file); err != nil || !now.Equal(last) {
		return errBusy
	}
	if err := overwrite(file, len(last.Data), next); err != nil {
		return errors.Join(err, overwrite(file, 0, last)) // A full disk still has room for what was there.
	}
	return nil
}

// overwrite takes one write, so that a kill leaves at worst empty lines at the end of the new content.
func overwrite(file *os.File, oldSize int, next Version) error {
	padding := bytes.Repeat([]byte("\n"), max(0, oldSize-len(next.Data)))
	if _, err := file.WriteAt(slices.Concat(next.Data, padding), 0); err != nil {
		return err
	}
	if err := file.Truncate(int64(len(next.Data))); err != nil {
		return err
	}
	return file.Chmod(next.Mode.Perm())
}

func removeFile(path string, last Version) error {
	if now, err := readFile(path, true); err != nil || !now.Equal(last) {
		return errBusy
	}
	return inParent(path, func(parent int, name string) error { return unix.Unlinkat(parent, name, 0) })
}

// createAt makes a new file. It fails with errBusy if the name is taken.
func createAt(parent int, name string, version Version) error {
	if version.IsLink() {
		return busyIfTaken(unix.Symlinkat(string(version.Data), parent, name))
	}
	fd, err := unix.Openat(parent, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return busyIfTaken(err)
	}
	file := os.NewFile(uintptr(fd), name)
	_ = lease(file, unix.F_WRLCK) // Hardly anyone can have found the file yet.
	_, err = file.Write(version.Data)
	err = errors.Join(err, file.Chmod(version.Mode.Perm()), file.Close())
	if err != nil {
		return errors.Join(err, unix.Unlinkat(parent, name, 0))
	}
	return nil
}

func busyIfTaken(err error) error {
	if errors.Is(err, unix.EEXIST) {
		return errBusy
	}
	return err
}

// putAt puts a new file in place of whatever has the name.
func putAt(parent int, name string, version Version) error {
	temporary := ".warden-" + rand.Text()
	if err := createAt(parent, temporary, version); err != nil {
		return err
	}
	if err := unix.Renameat(parent, temporary, parent, name); err != nil {
		return errors.Join(err, unix.Unlinkat(parent, temporary, 0))
	}
	return nil
}

func inParent(path string, do func(parent int, name string) error) error {
	parent, err := openAt(unix.AT_FDCWD, filepath.Dir(path), unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer parent.Close()
	return do(descriptor(parent), filepath.Base(path))
}

func makeFolders(path string) error {
	if isFolder(lookAt(path)) {
		return nil
	}
	if err := makeFolders(filepath.Dir(path)); err != nil {
		return err
	}
	return inParent(path, func(parent int, name string) error { return unix.Mkdirat(parent, name, 0o777) })
}

// removeFolder removes a folder that is empty.
func removeFolder(path string) error {
	return inParent(path, func(parent int, name string) error { return unix.Unlinkat(parent, name, unix.AT_REMOVEDIR) })
}

// replaceHostFile is replaceFile. If locked is set, it holds the file's lock meanwhile.
func replaceHostFile(path string, locked bool, last, next Version) error {
	if !locked || last.Equal(next) || !isFolder(lookAt(filepath.Dir(path))) {
		return replaceFile(path, last, next)
	}
	return inParent(path+".lock", func(parent int, name string) error {
		if err := createAt(parent, name, Version{Exists: true, Mode: 0o600}); err != nil {
			return fmt.Errorf("%w (%s)", err, name)
		}
		return errors.Join(replaceFile(path, last, next), unix.Unlinkat(parent, name, 0))
	})
}
