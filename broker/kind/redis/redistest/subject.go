// Package redistest has the Redis kind's part in the suite that every kind passes.
package redistest

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"testing"

	"github.com/warden/warden/broker/kind/kindtest"
)

// Subject is the kind as the suite in kindtest sees it.
var Subject = kindtest.Subject{
	Serve: serve, Tool: "db_query", Read: `{"query":"GET a"}`, Write: `{"query":"SET a b","write":true}`,
}

func serve(t testing.TB, answer kindtest.Answerer) string {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go converse(client, answer)
		}
	}()
	address, _ := listener.Addr().(*net.TCPAddr)
	return fmt.Sprintf("type = 'redis'\nhost = '127.0.0.1'\nport = %d\nsecret = '%s'\nallow_write = true\n",
		address.Port, kindtest.SecretName)
}

func converse(client net.Conn, answer kindtest.Answerer) {
	defer client.Close()
	in := bufio.NewReader(client)
	var password string
	for {
		words, err := readCommand(in)
		if err != nil {
			return
		}
		switch words[0] {
		case "AUTH":
			password = words[1]
			fmt.Fprint(client, "+OK\r\n")
		case "PING":
			fmt.Fprint(client, "+PONG\r\n")
		default:
			reply := answer(password)
			starts := map[kindtest.Form]string{kindtest.Output: "+", kindtest.Error: "-ERR ", kindtest.Garbage: "$"}
			fmt.Fprint(client, starts[reply.Form])
			_, _ = io.Copy(oneLine{client}, reply.Text) // It ends when the client hangs up.
			fmt.Fprint(client, "\r\n")
		}
	}
}

// readCommand reads a command whose words have no spaces.
func readCommand(in *bufio.Reader) ([]string, error) {
	var count, length int
	if _, err := fmt.Fscanf(in, "*%d\n", &count); err != nil {
		return nil, err
	}
	words := make([]string, count)
	for i := range words {
		if _, err := fmt.Fscanf(in, "$%d\n%s\n", &length, &words[i]); err != nil {
			return nil, err
		}
	}
	return words, nil
}

// oneLine writes a space for each line end.
type oneLine struct{ io.Writer }

func (w oneLine) Write(text []byte) (int, error) {
	return w.Writer.Write(bytes.ReplaceAll(text, []byte("\n"), []byte(" ")))
}
