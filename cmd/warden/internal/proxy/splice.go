package proxy

import (
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warden/warden/cmd/warden/internal/pace"
)

// lastWordsTime is how long the rest of what a peer has sent may take to be passed on, once it accepts no more.
const lastWordsTime = time.Second

// Splice copies both ways until both have ended. When one side stops sending, the other is told so and can still
// answer. When one breaks, the other is reset. The caller must close both connections, and may do so at any time.
func Splice(a, b net.Conn) {
	var s splice
	var directions sync.WaitGroup
	directions.Go(func() { s.passOn(a, b) })
	directions.Go(func() { s.passOn(b, a) })
	directions.Wait()
	// If the caller has ended it, what is on its way should still arrive.
	if s.isBroken.Load() && !s.isClosed.Load() {
		Reset(a)
		Reset(b)
	}
}

type splice struct {
	// isBroken is set once a direction has failed, and isClosed if that was the caller's doing.
	isBroken, isClosed atomic.Bool
}

// passOn copies one direction. After a failure it ends the other direction too.
func (s *splice) passOn(to, from net.Conn) {
	// The wrappers also keep Go from using splice(2). Its two pipes of 1 MiB for each idle connection would soon use
	// up the allowance that all the user's programs share.
	writer := &pacedWriter{to: to}
	_, err := io.Copy(writer, struct{ io.Reader }{from})
	if err == nil && !s.isBroken.Load() {
		err = closeWrite(to)
		writer.hasFailed = err != nil
	}
	if err == nil {
		return
	}
	s.isBroken.Store(true)
	deadline := time.Now()
	switch {
	case errors.Is(err, net.ErrClosed):
		s.isClosed.Store(true)
	case writer.hasFailed: // A server that turns an upload down often says why, and hangs up at once.
		deadline = deadline.Add(lastWordsTime)
	}
	_ = to.SetReadDeadline(deadline) // These fail only on a connection that is closed already.
	_ = from.SetWriteDeadline(deadline)
}

type pacedWriter struct {
	to        io.Writer
	hasFailed bool
}

func (w *pacedWriter) Write(p []byte) (int, error) {
	pace.Moved(len(p))
	size, err := w.to.Write(p)
	w.hasFailed = err != nil
	return size, err
}

// Reset closes conn with an error for its peer, which would otherwise take what it has got for the whole.
func Reset(conn net.Conn) {
	setNoLinger(conn)
	_ = conn.Close() // It may be closed already.
}

func setNoLinger(conn net.Conn) {
	switch conn := conn.(type) {
	case interface{ SetLinger(int) error }:
		_ = conn.SetLinger(0) // It fails only if conn is closed already.
	case interface{ NetConn() net.Conn }:
		setNoLinger(conn.NetConn())
	}
}

// closeWrite ends the sending half of conn, or all of it if it has no halves.
func closeWrite(conn net.Conn) error {
	if halves, ok := conn.(interface{ CloseWrite() error }); ok {
		return halves.CloseWrite()
	}
	return conn.Close()
}
