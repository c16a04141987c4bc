package toy

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"testing"

	"github.com/warden/warden/broker/kind/kindtest"
)

// Subject is the kind as the suite sees it.
var Subject = kindtest.Subject{
	Serve: serve, Tool: ToolName, Read: `{"note":"a"}`, Write: `{"note":"a","put":true}`,
}

var statusLines = map[kindtest.Form]string{kindtest.Output: "ok\n", kindtest.Error: "error\n", kindtest.Garbage: ""}

func serve(t testing.TB, answer kindtest.Answerer) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go serveOne(conn, answer)
		}
	}()
	return fmt.Sprintf("type = 'toy'\ntoy_address = '%s'\ntoy_password = '%s'\ntoy_notes = ['a', 'b']\n",
		listener.Addr(), kindtest.SecretName)
}

func serveOne(conn net.Conn, answer kindtest.Answerer) {
	defer conn.Close()
	var password, verb, note string
	if _, err := fmt.Fscan(bufio.NewReader(conn), &password, &verb, &note); err != nil {
		return
	}
	reply := answer(password)
	fmt.Fprint(conn, statusLines[reply.Form])
	_, _ = io.Copy(conn, reply.Text) // It ends when the client hangs up.
}
