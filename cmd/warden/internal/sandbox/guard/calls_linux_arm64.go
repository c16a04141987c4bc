package guard

import "golang.org/x/sys/unix"

// olderSignatures are the calls that newer architectures have dropped.
var olderSignatures = map[uint32]signature{
	unix.SYS_RENAMEAT: {verb: renaming, fromDir: 1, from: 2, dir: 3, path: 4},
}
