//go:build unix && !linux

package approval

import "syscall"

func dieWithParent(*syscall.SysProcAttr) {}
