package httpapi

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

// replyPatience is how long a failed write waits for a reply that is already on its way.
const replyPatience = 2 * time.Second

// newTransport returns a client that connects with dial, and follows no redirect.
func newTransport(dial func(context.Context, string) (net.Conn, error), trust *tls.Config) *http.Transport {
	// Go's HTTP/2 client repeats any bodiless request, a DELETE too, when the server resets its stream.
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	return &http.Transport{
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			conn, err := dial(ctx, address)
			if err != nil {
				return nil, err
			}
			return &replyFirstConn{Conn: conn, closed: make(chan struct{})}, nil
		},
		TLSClientConfig:        trust,
		TLSHandshakeTimeout:    30 * time.Second,
		Protocols:              &protocols,
		MaxIdleConnsPerHost:    64,
		IdleConnTimeout:        50 * time.Second, // Many servers hang up at 60 s.
		MaxResponseHeaderBytes: 256 << 10,
	}
}

// kept is what a preset keeps between calls.
type kept struct {
	// id tells one lease from another.
	id        string
	transport *http.Transport
	tokens    tokenSource
}

func keptBy(lease kind.Lease) *kept {
	state, _ := lease.Keep(func() io.Closer {
		dial := func(ctx context.Context, address string) (net.Conn, error) { return lease.Dial(ctx, address) }
		return &kept{id: rand.Text(), transport: newTransport(dial, lease.TLSConfig())}
	}).(*kept)
	return state
}

// Close waits for a token that is being fetched, since the reply may hold the only copy of a new refresh token.
func (k *kept) Close() error {
	k.tokens.wait()
	k.transport.CloseIdleConnections()
	return nil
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
	// A write that Warden itself has stopped has no reply to wait for.
	_, refused := errors.AsType[*preset.Refusal](err)
	if err != nil && !refused {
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
