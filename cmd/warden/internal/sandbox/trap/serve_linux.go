package trap

import (
	"errors"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A Handler answers some system calls. No two handlers of a sandbox may have a rule for the same number.
type Handler struct {
	Rules []Rule
	// Handle must answer the call once. No other call is handled until it returns, so a handler that has to wait
	// must answer from a goroutine.
	Handle func(*Call)
}

// notification is the kernel's seccomp_notif.
type notification struct {
	id     uint64
	pid    uint32
	_      uint32 // flags
	number uint32
	_      uint32 // architecture
	_      uint64 // instruction pointer
	args   [6]uint64
}

// Serve hands each trapped call to its handler, and closes file. It returns when no process is left in the sandbox.
func Serve(file *os.File, handlers []Handler) error {
	handlerFor := map[uint32]func(*Call){}
	for _, handler := range handlers {
		for _, rule := range handler.Rules {
			handlerFor[rule.Number] = handler.Handle
		}
	}
	// From Linux 6.6 on, this wakes the other side on the same processor, which halves the cost of a call.
	_ = unix.IoctlSetInt(int(file.Fd()), unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	file, err := pollable(file)
	if err != nil {
		return err
	}
	defer file.Close()
	listener, err := file.SyscallConn()
	if err != nil {
		return err
	}
	for {
		hasCall, err := await(listener)
		if !hasCall {
			return err
		}
		var n notification
		err = ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, &n)
		if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.EINTR) { // The caller, or this thread, was interrupted.
			continue
		}
		if err != nil {
			return err
		}
		handlerFor[n.number](&Call{Number: n.number, Args: n.args, Thread: int(n.pid), id: n.id, listener: listener})
	}
}

// pollable closes file, and returns a copy that Go's poller watches. A goroutine that waited in a system call would
// keep its processor for up to 10 ms, and a run often has only one.
func pollable(file *os.File) (*os.File, error) {
	defer file.Close()
	fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	if err := unix.SetNonblock(fd, true); err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	return os.NewFile(uintptr(fd), file.Name()), nil
}

// await waits for a call. It returns false if none can come any more.
func await(listener syscall.RawConn) (bool, error) {
	var events int16
	var pollErr error
	err := listener.Read(func(fd uintptr) bool {
		events, pollErr = eventsOf(fd)
		return pollErr != nil || events != 0
	})
	return events&unix.POLLIN != 0, errors.Join(err, pollErr)
}

func eventsOf(fd uintptr) (int16, error) {
	polled := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}} //nolint:gosec // A descriptor fits.
	for {
		_, err := unix.Poll(polled, 0)
		// The listener reports an error when a signal interrupts the wait for its lock.
		if !errors.Is(err, unix.EINTR) && polled[0].Revents != unix.POLLERR {
			return polled[0].Revents, err
		}
	}
}

func ioctl[T any](listener syscall.RawConn, request uintptr, argument *T) error {
	var errno unix.Errno
	err := listener.Control(func(fd uintptr) {
		//nolint:gosec // These requests take a pointer, and x/sys has no wrapper for them.
		_, _, errno = unix.Syscall(unix.SYS_IOCTL, fd, request, uintptr(unsafe.Pointer(argument)))
	})
	if errno != 0 {
		return errno
	}
	return err
}
