//go:build unix && !linux

package approval

import "syscall"

// dieWithParent does nothing, so here a program can outlive a Warden that is killed outright.
func dieWithParent(*syscall.SysProcAttr) {}
