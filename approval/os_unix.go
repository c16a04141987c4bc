//go:build unix

package approval

import (
	"os"
	"os/exec"
	"syscall"
)

// SharedTemp returns a folder for sockets, with a short path that no environment variable changes.
func SharedTemp() string { return "/tmp" }

func systemFolder() string { return "/" }

// isPrivate reports whether a folder is the user's, and closed to everyone else.
func isPrivate(info os.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Getuid() && info.Mode().Perm() == 0o700
}

// stopAsGroup makes cancelling cmd end its children too, such as a script's curl.
func stopAsGroup(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	dieWithParent(cmd.SysProcAttr)
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
}
