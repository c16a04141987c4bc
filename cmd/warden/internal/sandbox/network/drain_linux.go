package network

import (
	"context"
	"math"
	"net"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

// drainTime is how long a run's end waits for a slow peer to take what the command sent last.
const drainTime = 2 * time.Second

// A drain knows the connections from which something may still be read. A program can send and exit at once, and
// outside a sandbox the kernel would deliver the rest.
type drain struct{ unread *semaphore.Weighted }

func newDrain() drain { return drain{semaphore.NewWeighted(math.MaxInt64)} }

// watch returns conn, which counts until it has been read to its end, or closed.
func (d drain) watch(conn net.Conn) net.Conn {
	tcp, isTCP := conn.(*net.TCPConn)
	if !isTCP || !d.unread.TryAcquire(1) {
		return conn
	}
	return &drainedConn{TCPConn: tcp, release: sync.OnceFunc(func() { d.unread.Release(1) })}
}

// wait returns when no connection counts any more, or after drainTime.
func (d drain) wait() {
	ctx, cancel := context.WithTimeout(context.Background(), drainTime)
	defer cancel()
	_ = d.unread.Acquire(ctx, math.MaxInt64) // The run ends either way.
}

type drainedConn struct {
	*net.TCPConn
	release func()
}

func (c *drainedConn) Read(p []byte) (int, error) {
	size, err := c.TCPConn.Read(p)
	if err != nil {
		c.release()
	}
	return size, err
}

func (c *drainedConn) Close() error {
	defer c.release()
	return c.TCPConn.Close()
}
