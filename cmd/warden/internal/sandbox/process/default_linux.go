package process

import (
	"os"
	"syscall"
	"unsafe"
)

// restoreDefault undoes a signal.Ignore from before the signal was caught, which is what signal.Reset goes back to.
func restoreDefault(s os.Signal) {
	const maskSize = 8
	var defaultAction [4]uint64
	number, _ := s.(syscall.Signal)
	//nolint:gosec // A sigaction of zeros asks for the default.
	_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, uintptr(number), uintptr(unsafe.Pointer(&defaultAction)),
		0, maskSize, 0, 0)
}
