package bwrap

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// keepInheritedOut keeps the descriptors that Warden's parent has left open from reaching the sandbox. An open folder
// would lead to all the host's files, and a socket into its network. Pipes go in, so that a shell's <(…) works.
func keepInheritedOut() error {
	open, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		return err
	}
	for _, entry := range open {
		fd, err := strconv.Atoi(entry.Name())
		if err != nil {
			return err
		}
		var status unix.Stat_t
		isPipe := unix.Fstat(fd, &status) == nil && status.Mode&unix.S_IFMT == unix.S_IFIFO
		if fd > unix.Stderr && !isPipe {
			unix.CloseOnExec(fd)
		}
	}
	return nil
}
