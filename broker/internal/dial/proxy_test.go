package dial

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"testing"
)

func TestAConnectionThroughAProxyCanBeHalfClosed(t *testing.T) {
	// Each reads a client's request for a.test:1, and grants it. A failure shows in the reply.
	handshakes := map[string]func(net.Conn){
		"http": func(conn net.Conn) {
			_, _ = http.ReadRequest(bufio.NewReader(conn))
			fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n")
		},
		"socks5": func(conn net.Conn) {
			_, _ = io.CopyN(io.Discard, conn, 3)
			fmt.Fprint(conn, "\x05\x00")
			_, _ = io.CopyN(io.Discard, conn, int64(7+len("a.test")))
			fmt.Fprint(conn, "\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00")
		},
	}
	for scheme, handshake := range handshakes {
		t.Run(scheme, func(t *testing.T) {
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				t.Fatal(err)
			}
			defer listener.Close()
			go func() {
				conn, err := listener.Accept()
				if err != nil {
					return
				}
				defer conn.Close()
				handshake(conn)
				request, _ := io.ReadAll(conn)
				fmt.Fprintf(conn, "got %s", request)
			}()
			conn, err := New(Network{Proxy: scheme + "://" + listener.Addr().String()}).Dial(t.Context(), "a.test:1")
			if err != nil {
				t.Fatal(err)
			}
			defer conn.Close()
			fmt.Fprint(conn, "all")
			halves, ok := conn.(interface{ CloseWrite() error })
			if !ok || halves.CloseWrite() != nil {
				t.Fatal("the connection has no halves")
			}
			if reply, err := io.ReadAll(conn); string(reply) != "got all" {
				t.Errorf("the reply is %q, %v", reply, err)
			}
		})
	}
}
