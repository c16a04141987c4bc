package sandbox

import (
	"encoding/binary"
	"fmt"
	"runtime"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// filter returns the seccomp program. The command keeps the terminal and its
// process group, so that resizing and job control work; this closes what that leaves open.
func filter() ([]byte, error) {
	arch, ok := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	if !ok {
		return nil, fmt.Errorf("%w on %s", ErrUnavailable, runtime.GOARCH)
	}
	// Offsets in seccomp_data. Only an argument's low half is read, which is all that the kernel reads of these.
	const number, architecture, first, second = 0, 4, 16, 24
	load := func(offset uint32) bpf.Instruction { return bpf.LoadAbsolute{Off: offset, Size: 4} }
	allow, deny := bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}, bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)}
	when := func(value uint32, then ...bpf.Instruction) []bpf.Instruction {
		return append([]bpf.Instruction{bpf.JumpIf{Cond: bpf.JumpNotEqual, Val: value, SkipTrue: uint8(len(then))}}, then...) //nolint:gosec // a few instructions
	}
	among := func(offset uint32, verdict, otherwise bpf.Instruction, values ...uint32) []bpf.Instruction {
		steps := []bpf.Instruction{load(offset)}
		for _, value := range values {
			steps = append(steps, when(value, verdict)...)
		}
		return append(steps, otherwise)
	}
	const x32 = 0x40000000
	// Another architecture has other numbers, and would get round all that follows.
	program := []bpf.Instruction{
		load(architecture), bpf.JumpIf{Cond: bpf.JumpEqual, Val: arch, SkipTrue: 1}, deny,
		load(number), bpf.JumpIf{Cond: bpf.JumpLessThan, Val: x32, SkipTrue: 1}, deny,
	}
	// Typing into the outer terminal.
	program = append(program, when(unix.SYS_IOCTL, among(second, deny, allow, unix.TIOCSTI, unix.TIOCLINUX)...)...)
	// A virtual machine's host is not behind the network's namespace.
	program = append(program, when(unix.SYS_SOCKET, among(first, deny, allow, unix.AF_VSOCK)...)...)
	// kill(0, …) reaches Warden itself, which must live to clean up.
	survivable := among(second, allow, deny, 0, uint32(unix.SIGHUP), uint32(unix.SIGINT), uint32(unix.SIGQUIT), uint32(unix.SIGTERM),
		uint32(unix.SIGCONT), uint32(unix.SIGSTOP), uint32(unix.SIGTSTP), uint32(unix.SIGTTIN), uint32(unix.SIGTTOU), uint32(unix.SIGWINCH))
	program = append(program, when(unix.SYS_KILL, append(append([]bpf.Instruction{load(first)}, when(0, survivable...)...), allow)...)...)
	// The kernel's keyring, and a way to make sockets that this filter would not see.
	program = append(program, among(number, deny, allow, unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_IO_URING_SETUP)...)
	raw, err := bpf.Assemble(program)
	if err != nil {
		return nil, err
	}
	return binary.Append(nil, binary.NativeEndian, raw)
}
