package proxy

import (
	"errors"
	"io"
	"net"
	"sync"

	"github.com/warden/warden/cmd/warden/internal/pace"
)

// Splice copies both ways until both have ended, or either fails. When one side stops sending, the other is told so
// and can still answer. The caller must close both connections.
func Splice(a, b net.Conn) {
	var directions sync.WaitGroup
	directions.Go(func() { passOn(a, b) })
	directions.Go(func() { passOn(b, a) })
	directions.Wait()
}

// passOn copies one direction. After a failure it closes both connections, which ends the other direction too.
func passOn(to, from net.Conn) {
	err := copyPaced(to, from)
	if err == nil {
		err = closeWrite(to)
	}
	if err != nil {
		_ = to.Close() // Either may be closed already.
		_ = from.Close()
	}
}

// copyPaced copies in steps, since a wrapper that counted the bytes would keep the kernel from moving them itself.
func copyPaced(to io.Writer, from io.Reader) error {
	for {
		_, err := io.CopyN(to, from, pace.MuchData/2)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		pace.Moved(pace.MuchData / 2)
	}
}

// closeWrite ends the sending half of conn, or all of it if it has no halves.
func closeWrite(conn net.Conn) error {
	if halves, ok := conn.(interface{ CloseWrite() error }); ok {
		return halves.CloseWrite()
	}
	return conn.Close()
}
