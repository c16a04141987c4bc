package proxy

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync"

	"github.com/warden/warden/preset"
)

// A tunnel is a program's connection that ends at the proxy. It has an origin, or else a refusal for every request.
type tunnel struct {
	net.Conn
	origin  *url.URL
	refusal *preset.Refusal
}

func (t *tunnel) CloseWrite() error { return closeWrite(t.Conn) }

// A readAhead connection gives first what has been read from it already.
type readAhead struct {
	net.Conn
	reader io.Reader
}

// accept answers a CONNECT, and takes its connection over. After an error the client has gone.
func accept(w http.ResponseWriter) (net.Conn, error) {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil, err
	}
	// A client may send its first bytes without waiting for the answer.
	early, _ := buffered.Peek(buffered.Reader.Buffered())
	_, _ = io.WriteString(conn, Established) // The next read reports a failure.
	return readAhead{Conn: conn, reader: io.MultiReader(bytes.NewReader(early), conn)}, nil
}

// Established is the whole answer to a CONNECT that has worked.
const Established = "HTTP/1.1 200 OK\r\n\r\n"

func (c readAhead) Read(p []byte) (int, error) { return c.reader.Read(p) }

func (c readAhead) CloseWrite() error { return closeWrite(c.Conn) }

func (c readAhead) NetConn() net.Conn { return c.Conn }

// A watched connection calls onClose each time that it is closed.
type watched struct {
	net.Conn
	onClose func()
}

func (w *watched) Close() error {
	defer w.onClose()
	return w.Conn.Close()
}

func (w *watched) CloseWrite() error { return closeWrite(w.Conn) }

func (w *watched) NetConn() net.Conn { return w.Conn }

// A limited listener accepts only while fewer than MaxConnections of its own are open. Unlike netutil's, its
// connections can be half closed.
type limited struct {
	net.Listener
	open chan struct{}
}

func limit(listener net.Listener) net.Listener {
	return &limited{Listener: listener, open: make(chan struct{}, MaxConnections)}
}

func (l *limited) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		select {
		case l.open <- struct{}{}:
			return &watched{Conn: conn, onClose: sync.OnceFunc(func() { <-l.open })}, nil
		default:
			_ = conn.Close() // Nothing was written to it.
		}
	}
}

// openedTunnels is a listener whose connections are the tunnels that end here.
type openedTunnels struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func newOpenedTunnels() *openedTunnels {
	return &openedTunnels{conns: make(chan net.Conn), closed: make(chan struct{})}
}

func (o *openedTunnels) add(conn net.Conn) {
	select {
	case o.conns <- conn:
	case <-o.closed:
		_ = conn.Close()
	}
}

func (o *openedTunnels) Accept() (net.Conn, error) {
	select {
	case conn := <-o.conns:
		return conn, nil
	case <-o.closed:
		return nil, net.ErrClosed
	}
}

func (o *openedTunnels) Close() error {
	o.once.Do(func() { close(o.closed) })
	return nil
}

func (*openedTunnels) Addr() net.Addr { return &net.UnixAddr{Name: "tunnels"} }
