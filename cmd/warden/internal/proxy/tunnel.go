package proxy

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync"
)

// A tunnel is a client's connection after its CONNECT.
type tunnel struct {
	net.Conn
	reader io.Reader
	// origin is set if the tunnel ends at the proxy.
	origin *url.URL
}

// accept answers a CONNECT, and takes its connection over. After an error the client has gone.
func accept(w http.ResponseWriter) (*tunnel, error) {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil, err
	}
	// A client may send its first bytes without waiting for the answer.
	early, _ := buffered.Peek(buffered.Reader.Buffered())
	_, _ = io.WriteString(conn, Established) // The next read reports a failure.
	return &tunnel{Conn: conn, reader: io.MultiReader(bytes.NewReader(early), conn)}, nil
}

// Established is the whole answer to a CONNECT that has worked.
const Established = "HTTP/1.1 200 OK\r\n\r\n"

func (t *tunnel) Read(p []byte) (int, error) { return t.reader.Read(p) }

func (t *tunnel) CloseWrite() error { return closeWrite(t.Conn) }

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
