package nolink

import (
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// open does not wait at a pipe. A run cannot make a device.
func open(path string, isFolder bool) (*os.File, error) {
	how := unix.OpenHow{Flags: unix.O_RDONLY | unix.O_CLOEXEC | unix.O_NONBLOCK, Resolve: unix.RESOLVE_NO_SYMLINKS}
	if isFolder {
		how.Flags = unix.O_RDONLY | unix.O_CLOEXEC | unix.O_DIRECTORY
	}
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &how)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}
