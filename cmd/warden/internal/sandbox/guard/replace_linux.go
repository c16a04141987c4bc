package guard

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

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

// lockSuffix is added to the name of a file whose rule is Locked.
const lockSuffix = ".lock"

// replaceHostFile is replaceFile. If locked is set, it holds the file's lock meanwhile.
func replaceHostFile(path string, locked bool, last, next Version) error {
	if !locked || last.Equal(next) || !isFolder(lookAt(filepath.Dir(path))) {
		return replaceFile(path, last, next)
	}
	return inParent(path+lockSuffix, func(parent int, name string) error {
		if err := createAt(parent, name, Version{Exists: true, Mode: 0o600}); err != nil {
			return fmt.Errorf("%w (%s)", err, name)
		}
		return errors.Join(replaceFile(path, last, next), unix.Unlinkat(parent, name, 0))
	})
}
