package stdio

import (
	"errors"
	"io"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// StdinIsPolled says that waiting for Stdin takes no processor.
const StdinIsPolled = true

// Stdin returns standard input, for reading by one goroutine for the life of the process.
//
// This is here only for speed: it lets package pace keep the process on one processor, and the two together take
// about 15% off a small call. A blocking read would hold that processor until the runtime noticed.
//
// Go's poller takes only non-blocking files, and that mode would stay on the pipe for whoever else shares it. So the
// poller waits on an epoll instance of our own, which watches the pipe, and the read follows once it cannot block.
func Stdin() io.Reader {
	watcher, err := watch(unix.Stdin)
	if err != nil {
		return os.Stdin // epoll refuses a regular file, which never blocks.
	}
	return readyReader{watcher}
}

// watch returns a connection that is readable whenever fd is.
func watch(fd int) (syscall.RawConn, error) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, err
	}
	err = errors.Join(
		unix.EpollCtl(epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN}),
		unix.SetNonblock(epoll, true),
	)
	if err != nil {
		return nil, errors.Join(err, unix.Close(epoll))
	}
	return os.NewFile(uintptr(epoll), "epoll").SyscallConn()
}

// A readyReader reads standard input once its watcher says that there is something to read.
type readyReader struct{ watcher syscall.RawConn }

func (r readyReader) Read(p []byte) (int, error) {
	// If the wait fails, the read does the waiting.
	_ = r.watcher.Read(func(epoll uintptr) bool {
		var events [1]unix.EpollEvent
		count, _ := unix.EpollWait(int(epoll), events[:], 0)
		return count != 0
	})
	return os.Stdin.Read(p)
}
