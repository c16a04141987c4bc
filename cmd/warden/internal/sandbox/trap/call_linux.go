package trap

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// CanInspect tries on a child process whether the kernel lets this one read a caller's memory and borrow its files.
// Yama's third level does not, nor do some containers.
func CanInspect(child int) error {
	if _, err := readMemory(child, 0, make([]byte, 1)); err != nil && !errors.Is(err, unix.EFAULT) {
		return fmt.Errorf("reading a process's memory: %w", err)
	}
	process, err := unix.PidfdOpen(child, 0)
	if err != nil {
		return fmt.Errorf("opening a process: %w", err)
	}
	defer unix.Close(process)
	const noFile = -1
	if _, err := unix.PidfdGetfd(process, noFile, 0); !errors.Is(err, unix.EBADF) {
		return fmt.Errorf("borrowing a process's file: %w", err)
	}
	return nil
}

func readMemory(thread int, address uint64, buffer []byte) (int, error) {
	local := unix.Iovec{Base: &buffer[0]}
	local.SetLen(len(buffer))
	remote := unix.RemoteIovec{Base: uintptr(address), Len: len(buffer)}
	return unix.ProcessVMReadv(thread, []unix.Iovec{local}, []unix.RemoteIovec{remote}, 0)
}

// A Call is a system call that waits for its answer. If the caller has died, an answer does nothing.
type Call struct {
	Number uint32
	Args   [6]uint64
	// Thread is the caller's id, as the host knows it. Once the caller has died, another can get that id, so what
	// was learnt through it counts only if IsWaiting is true afterwards.
	Thread int

	id       uint64
	listener syscall.RawConn
}

// Int returns an argument that the kernel takes as an int, such as a descriptor.
func (c *Call) Int(index int) int {
	return int(int32(c.Args[index])) //nolint:gosec // The kernel drops the upper half too.
}

// IsWaiting reports whether the caller is still in this call.
func (c *Call) IsWaiting() bool {
	return ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, &c.id) == nil
}

// Read copies from the caller's memory. It returns less than fits into buffer if that memory ends.
func (c *Call) Read(address uint64, buffer []byte) (int, error) {
	if len(buffer) == 0 {
		return 0, nil
	}
	size, err := readMemory(c.Thread, address, buffer)
	if err != nil {
		return 0, err
	}
	if !c.IsWaiting() {
		return 0, unix.ESRCH
	}
	return size, nil
}

// Path returns the path that an argument points to.
func (c *Call) Path(index int) (string, error) {
	var buffer [unix.PathMax]byte
	size, err := c.Read(c.Args[index], buffer[:])
	if err != nil {
		return "", err
	}
	path, _, isWhole := bytes.Cut(buffer[:size], []byte{0})
	if !isWhole {
		return "", unix.ENAMETOOLONG
	}
	return string(path), nil
}

// Borrow returns a descriptor of the host's for the open file that the caller has as fd. The handler must close it.
func (c *Call) Borrow(fd int) (int, error) {
	process, err := c.openProcess()
	if err != nil {
		return -1, err
	}
	defer unix.Close(process)
	if !c.IsWaiting() {
		return -1, unix.ESRCH
	}
	return unix.PidfdGetfd(process, fd, 0)
}

func (c *Call) openProcess() (int, error) {
	pidfd, err := unix.PidfdOpen(c.Thread, unix.PIDFD_THREAD)
	if !errors.Is(err, unix.EINVAL) {
		return pidfd, err
	}
	// Before Linux 6.9, only a process's first thread can be opened.
	leader := StatusOf(c.Thread, "Tgid", 10)
	if leader == 0 {
		return -1, unix.ESRCH
	}
	return unix.PidfdOpen(int(leader), 0) //nolint:gosec // It fits.
}

// StatusOf returns a number from what /proc says of a thread, or 0.
func StatusOf(thread int, field string, base int) uint64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", thread)) // The thread may have ended.
	_, rest, _ := strings.Cut(string(status), "\n"+field+":\t")
	digits, _, _ := strings.Cut(rest, "\n")
	number, _ := strconv.ParseUint(digits, base, 31)
	return number
}

// response is the kernel's seccomp_notif_resp.
type response struct {
	id    uint64
	value int64
	errno int32
	flags uint32
}

// Continue lets the kernel carry out the call, as if it had not been trapped.
func (c *Call) Continue() {
	c.answer(response{flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE})
}

// Return ends the call with the result 0, or with err. An error that is no errno becomes EIO.
func (c *Call) Return(err error) {
	if err == nil {
		c.answer(response{})
		return
	}
	errno, isErrno := errors.AsType[unix.Errno](err)
	if !isErrno {
		errno = unix.EIO
	}
	c.answer(response{errno: -int32(errno)})
}

func (c *Call) answer(r response) {
	r.id = c.id
	for errors.Is(ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_SEND, &r), unix.EINTR) {
		continue // Any other failure means that the caller has gone.
	}
}
