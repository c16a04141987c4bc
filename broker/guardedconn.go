package broker

import (
	"net"
	"sync/atomic"
	"time"

	"github.com/warden/warden/preset"
)

// abortTime is how long a kind has to tell a server to stop.
const abortTime = time.Second

// A guardedConn takes a last look before each write. It implements kind.KeptConn.
type guardedConn struct {
	net.Conn
	look       func() *preset.Refusal
	isAborting atomic.Bool
}

func (c *guardedConn) Write(p []byte) (int, error) {
	if c.isAborting.Load() {
		return c.Conn.Write(p)
	}
	if refusal := c.look(); refusal != nil {
		return 0, refusal
	}
	return c.Conn.Write(p)
}

func (c *guardedConn) Abort(stop func()) {
	defer c.Close()
	if c.SetDeadline(time.Now().Add(abortTime)) != nil {
		return
	}
	c.isAborting.Store(true)
	stop()
}
