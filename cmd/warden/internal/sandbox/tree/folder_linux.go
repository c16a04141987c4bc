package tree

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// readFolder follows no link, even one that has just taken a folder's place. For that it returns fs.ErrNotExist.
func readFolder(path string) ([]fs.DirEntry, error) {
	how := unix.OpenHow{Flags: unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	// With the dot, a folder that can be listed and not entered fails too.
	fd, err := unix.Openat2(unix.AT_FDCWD, path+"/.", &how)
	if errors.Is(err, unix.ENOSYS) {
		fd, err = unix.Open(path+"/.", unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	}
	if errors.Is(err, unix.ELOOP) || errors.Is(err, unix.ENOTDIR) {
		return nil, fs.ErrNotExist
	}
	if err != nil {
		return nil, err
	}
	folder := os.NewFile(uintptr(fd), path)
	defer folder.Close()
	return folder.ReadDir(-1)
}
