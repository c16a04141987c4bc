package nolink

import (
	"fmt"
	"io/fs"

	"golang.org/x/sys/unix"
)

// Reopen gives the owner of a folder all permissions on it.
func Reopen(folder string) error {
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	fd, err := unix.Openat2(unix.AT_FDCWD, folder, &how)
	if err != nil {
		return &fs.PathError{Op: "open", Path: folder, Err: err}
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return err
	}
	// A descriptor that was opened without permissions cannot be given to fchmod.
	return unix.Chmod(fmt.Sprint("/proc/self/fd/", fd), stat.Mode&0o7777|0o700)
}
