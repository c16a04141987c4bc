package guard

import "golang.org/x/sys/unix"

// olderSignatures are the calls that newer architectures have dropped.
var olderSignatures = map[uint32]signature{
	unix.SYS_OPEN:     {verb: opening, path: 1, flags: 2, mode: 3},
	unix.SYS_CREAT:    {verb: opening, path: 1, mode: 2, implied: unix.O_CREAT | unix.O_WRONLY | unix.O_TRUNC},
	unix.SYS_RENAME:   {verb: renaming, from: 1, path: 2},
	unix.SYS_RENAMEAT: {verb: renaming, fromDir: 1, from: 2, dir: 3, path: 4},
	unix.SYS_LINK:     {verb: linking, from: 1, path: 2},
	unix.SYS_SYMLINK:  {verb: symlinking, from: 1, path: 2},
	unix.SYS_MKDIR:    {verb: makingFolder, path: 1},
	unix.SYS_MKNOD:    {verb: makingNode, path: 1},
	unix.SYS_UNLINK:   {verb: unlinking, path: 1},
	unix.SYS_RMDIR:    {verb: removingFolder, path: 1},
}
