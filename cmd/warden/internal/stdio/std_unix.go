//go:build unix

package stdio

import (
	"io/fs"
	"os"
	"syscall"
)

// Standard returns a Conn on stdin and stdout.
func Standard() *Conn { return New(polled(os.Stdin, syscall.Stdin), polled(os.Stdout, syscall.Stdout)) }

// polled hands a pipe or socket to Go's poller. A blocking read keeps its processor,
// so each request would wait for another thread to wake. A terminal is the shell's too, and stays as it is.
func polled(file *os.File, fd int) *os.File {
	if info, err := file.Stat(); err != nil || info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) == 0 || syscall.SetNonblock(fd, true) != nil {
		return file
	}
	return os.NewFile(uintptr(fd), file.Name())
}
