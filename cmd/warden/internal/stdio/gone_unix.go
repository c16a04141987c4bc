//go:build unix

package stdio

import (
	"os"

	"golang.org/x/sys/unix"
)

// readerIsGone reports whether the other end of a pipe or socket has been closed.
func readerIsGone(out *os.File) bool {
	fds := []unix.PollFd{{Fd: int32(out.Fd()), Events: unix.POLLOUT}} //nolint:gosec // a descriptor fits
	_, err := unix.Poll(fds, 0)
	return err == nil && fds[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0
}
