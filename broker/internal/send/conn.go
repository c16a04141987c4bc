package send

import (
	"context"
	"net"
	"sync"
	"time"
)

// replyPatience is how long a failed write waits for a reply that is already on its way.
const replyPatience = 2 * time.Second

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: dialPatience}
	conn, err := dialer.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return &replyFirstConn{Conn: conn, closed: make(chan struct{})}, nil
}

// A replyFirstConn holds a failed write back until the reply has been read. A server that turns an upload down
// answers and hangs up, and net/http would otherwise report whichever of the two it noticed first.
type replyFirstConn struct {
	net.Conn
	closed    chan struct{}
	closeOnce sync.Once
}

func (c *replyFirstConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	if err != nil {
		select {
		case <-c.closed:
		case <-time.After(replyPatience):
		}
	}
	return n, err
}

func (c *replyFirstConn) Close() error {
	c.closeOnce.Do(func() { close(c.closed) })
	return c.Conn.Close()
}
