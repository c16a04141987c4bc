//go:build unix

package process

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

var userSignals = []os.Signal{syscall.SIGUSR1, syscall.SIGUSR2}

// hasKeyboard reports whether this process is in a terminal's foreground group.
func hasKeyboard() bool {
	terminal, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(terminal)
	group, err := unix.IoctlGetInt(terminal, unix.TIOCGPGRP)
	return err == nil && group == syscall.Getpgrp()
}
