package trap

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// addition is the kernel's seccomp_notif_addfd.
type addition struct {
	id       uint64
	flags    uint32
	source   uint32
	number   uint32
	newFlags uint32
}

// Give ends a call that opens a file. The caller gets a descriptor of its own for fd, which the handler must close.
func (c *Call) Give(fd int, closeOnExec bool) {
	request := addition{id: c.id, source: uint32(fd)} //nolint:gosec // A descriptor fits.
	if closeOnExec {
		request.newFlags = unix.O_CLOEXEC
	}
	var number uintptr
	errno := unix.EINTR
	_ = c.listener.Control(func(listener uintptr) { // It fails only if the sandbox has ended.
		for errno == unix.EINTR {
			//nolint:gosec // This request takes a pointer, and x/sys has no wrapper for it.
			number, _, errno = unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_ADDFD,
				uintptr(unsafe.Pointer(&request)))
		}
	})
	if errno != 0 {
		c.Return(errno)
		return
	}
	c.answer(response{value: int64(number)})
}
