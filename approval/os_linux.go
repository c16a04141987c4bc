package approval

import "syscall"

// dieWithParent ends the program even if Warden is killed outright.
func dieWithParent(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGTERM }
