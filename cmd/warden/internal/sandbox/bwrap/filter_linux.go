package bwrap

import (
	"fmt"
	"runtime"
	"slices"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"github.com/warden/warden/cmd/warden/internal/sandbox"
	"github.com/warden/warden/cmd/warden/internal/sandbox/trap"
)

var (
	allow = bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}
	deny  = bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)}
)

// filter returns the sandbox's seccomp program. The command keeps the terminal and its process group, so that resizing
// and job control work. This closes what that leaves open, and what the namespaces do not cover.
//
// It reads only the low half of an argument, which is all that the kernel reads of these.
func filter() ([]byte, error) {
	arch, err := auditArch()
	if err != nil {
		return nil, err
	}
	first := trap.ArgumentOffset(0)
	second := trap.ArgumentOffset(1)
	return trap.Assemble(slices.Concat(
		onlyArch(arch),
		// These would type into the outer terminal.
		trap.When(unix.SYS_IOCTL, among(second, deny, allow, unix.TIOCSTI, unix.TIOCLINUX)...),
		// A virtual machine's host is not behind the network's namespace.
		trap.When(unix.SYS_SOCKET, among(first, deny, allow, unix.AF_VSOCK)...),
		trap.When(unix.SYS_KILL, spareWarden()...),
		// These reach the kernel's keyring. io_uring makes sockets that this filter would not see.
		among(trap.NumberOffset, deny, allow,
			unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_IO_URING_SETUP),
	))
}

func auditArch() (uint32, error) {
	switch runtime.GOARCH {
	case "amd64":
		return unix.AUDIT_ARCH_X86_64, nil
	case "arm64":
		return unix.AUDIT_ARCH_AARCH64, nil
	default:
		return 0, fmt.Errorf("%w on %s", sandbox.ErrUnavailable, runtime.GOARCH)
	}
}

// onlyArch refuses another architecture's calls, whose numbers would get round all other rules. It leaves the call's
// number loaded.
func onlyArch(arch uint32) []bpf.Instruction {
	const firstX32Call = 0x40000000
	return []bpf.Instruction{
		trap.Load(trap.ArchOffset),
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: arch, SkipTrue: 1},
		deny,
		trap.Load(trap.NumberOffset),
		bpf.JumpIf{Cond: bpf.JumpLessThan, Val: firstX32Call, SkipTrue: 1},
		deny,
	}
}

// spareWarden judges a kill. One that is sent to the whole group reaches Warden too, which must live to clean up.
func spareWarden() []bpf.Instruction {
	const ownGroup = 0
	survivable := []uint32{0}
	for _, s := range []unix.Signal{
		unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM,
		unix.SIGCONT, unix.SIGSTOP, unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU, unix.SIGWINCH,
	} {
		survivable = append(survivable, uint32(s)) //nolint:gosec // A signal's number fits.
	}
	return slices.Concat(
		[]bpf.Instruction{trap.Load(trap.ArgumentOffset(0))},
		trap.When(ownGroup, among(trap.ArgumentOffset(1), allow, deny, survivable...)...),
		[]bpf.Instruction{allow},
	)
}

// among gives verdict if the word at offset is one of values, and else otherwise.
func among(offset uint32, verdict, otherwise bpf.Instruction, values ...uint32) []bpf.Instruction {
	steps := []bpf.Instruction{trap.Load(offset)}
	for _, value := range values {
		steps = append(steps, trap.When(value, verdict)...)
	}
	return append(steps, otherwise)
}
