// Package trap lets the host answer chosen system calls of a sandbox, by seccomp's user notification.
//
// A trap is a convenience, and never a boundary. The caller's other threads can change an argument's memory after the
// host has read it. So a handler must do nothing that the command may not do, and the namespaces must hold without it.
package trap

import (
	"encoding/binary"
	"errors"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// A Rule says which calls are trapped.
type Rule struct {
	// Number is the system call's, such as unix.SYS_CONNECT.
	Number uint32
	// If AnyOf is not zero, the call is trapped only if the argument at FlagsAt, from 0, has one of these bits.
	AnyOf   uint32
	FlagsAt uint32
}

// NumberOffset and ArchOffset are places in the kernel's seccomp_data.
const (
	NumberOffset = 0
	ArchOffset   = 4
)

// ArgumentOffset returns the place of an argument's low half in seccomp_data. Both architectures are little-endian.
func ArgumentOffset(index uint32) uint32 { return 16 + 8*index }

// Load returns the instruction that reads from seccomp_data.
func Load(offset uint32) bpf.Instruction { return bpf.LoadAbsolute{Off: offset, Size: 4} }

// When returns instructions that run then, which must end in a verdict, if what was loaded equals value.
func When(value uint32, then ...bpf.Instruction) []bpf.Instruction {
	skip := uint8(len(then)) //nolint:gosec // A branch has only a few instructions.
	return append([]bpf.Instruction{bpf.JumpIf{Cond: bpf.JumpNotEqual, Val: value, SkipTrue: skip}}, then...)
}

// Assemble returns a program in the form that the kernel and bubblewrap read.
func Assemble(program []bpf.Instruction) ([]byte, error) {
	raw, err := bpf.Assemble(program)
	if err != nil {
		return nil, err
	}
	return binary.Append(nil, binary.NativeEndian, raw)
}

// Program returns the filter for the handlers' rules. It does not look at the architecture, since the sandbox's own
// filter refuses the calls of every other.
func Program(handlers []Handler) ([]byte, error) {
	notify := bpf.RetConstant{Val: unix.SECCOMP_RET_USER_NOTIF}
	allow := bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}
	program := []bpf.Instruction{Load(NumberOffset)}
	for _, handler := range handlers {
		for _, rule := range handler.Rules {
			if rule.AnyOf == 0 {
				program = append(program, When(rule.Number, notify)...)
				continue
			}
			skipIfNone := bpf.JumpIf{Cond: bpf.JumpBitsNotSet, Val: rule.AnyOf, SkipTrue: 1}
			branch := When(rule.Number, Load(ArgumentOffset(rule.FlagsAt)), skipIfNone, notify, allow)
			program = append(program, branch...)
		}
	}
	return Assemble(append(program, allow))
}

// Install puts program on the calling thread, and on all that it starts. It returns the listener for Serve. The
// goroutine must stay locked to its thread, and must make no trapped call before the listener is served.
func Install(program []byte) (*os.File, error) {
	filters := make([]unix.SockFilter, len(program)/unix.SizeofSockFilter)
	if _, err := binary.Decode(program, binary.NativeEndian, filters); err != nil {
		return nil, err
	}
	// Once the host has a call, only a fatal signal may interrupt it. Else a call that was done could be made again.
	listener, err := install(filters, unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
	if errors.Is(err, unix.EINVAL) { // Linux has that flag from 5.19 on.
		return install(filters, 0)
	}
	return listener, err
}

func install(filters []unix.SockFilter, flags uintptr) (*os.File, error) {
	program := unix.SockFprog{Len: uint16(len(filters)), Filter: &filters[0]} //nolint:gosec // A filter is short.
	flags |= unix.SECCOMP_FILTER_FLAG_NEW_LISTENER
	pointer := unsafe.Pointer(&program) //nolint:gosec // The call takes a pointer, and x/sys has no wrapper for it.
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(pointer))
	runtime.KeepAlive(filters)
	if errno != 0 {
		return nil, errno
	}
	return os.NewFile(fd, "trap"), nil
}
