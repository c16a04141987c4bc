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
	// The wrappers also keep Go from using splice(2). Its two pipes of 1 MiB for each idle connection would soon use
	// up the allowance that all the user's programs share.
	_, err := io.Copy(pacedWriter{to}, struct{ io.Reader }{from})
	if err == nil {
		err = closeWrite(to)
	}
	switch {
	case errors.Is(err, net.ErrClosed): // Warden has ended it, and what is on its way should still arrive.
		_ = to.Close() // Either may be closed already.
		_ = from.Close()
	case err != nil:
		Reset(to)
		Reset(from)
	}
}

type pacedWriter struct{ io.Writer }

func (w pacedWriter) Write(p []byte) (int, error) {
	pace.Moved(len(p))
	return w.Writer.Write(p)
}

// Reset closes conn with an error for its peer, which would otherwise take what it has got for the whole.
func Reset(conn net.Conn) {
	if tcp, isTCP := conn.(interface{ SetLinger(int) error }); isTCP {
		_ = tcp.SetLinger(0) // These fail only if conn is closed already.
	}
	_ = conn.Close()
}

// closeWrite ends the sending half of conn, or all of it if it has no halves.
func closeWrite(conn net.Conn) error {
	if halves, ok := conn.(interface{ CloseWrite() error }); ok {
		return halves.CloseWrite()
	}
	return conn.Close()
}
