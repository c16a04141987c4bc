package trap

import (
	"errors"
	"os"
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
	id                 uint64
	pid                uint32
	flags              uint32
	number             uint32
	arch               uint32
	instructionPointer uint64
	args               [6]uint64
}

// Serve hands each trapped call to its handler. It returns when no process is left in the sandbox.
func Serve(listener *os.File, handlers []Handler) error {
	handlerFor := map[uint32]func(*Call){}
	for _, handler := range handlers {
		for _, rule := range handler.Rules {
			handlerFor[rule.Number] = handler.Handle
		}
	}
	// From Linux 6.6 on, this wakes the other side on the same processor, which halves the cost of a call.
	_ = unix.IoctlSetInt(int(listener.Fd()), unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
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

// await waits for a call. It returns false if none can come any more.
func await(listener *os.File) (bool, error) {
	events := []unix.PollFd{{Fd: int32(listener.Fd()), Events: unix.POLLIN}} //nolint:gosec // A descriptor fits.
	for {
		_, err := unix.Poll(events, -1)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil {
			return false, err
		}
		if events[0].Revents&unix.POLLIN != 0 {
			return true, nil
		}
		if events[0].Revents&(unix.POLLHUP|unix.POLLNVAL) != 0 {
			return false, nil
		}
	}
}

func ioctl[T any](listener *os.File, request uintptr, argument *T) error {
	//nolint:gosec // These requests take a pointer, and x/sys has no wrapper for them.
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, listener.Fd(), request, uintptr(unsafe.Pointer(argument)))
	if errno != 0 {
		return errno
	}
	return nil
}
