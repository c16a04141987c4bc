package inside

import (
	"errors"
	"io"
	"net"

	"github.com/go-json-experiment/json"

	"github.com/warden/warden/broker"
	"github.com/warden/warden/cmd/warden/internal/sandbox"
)

// RelayMCP joins in and out to the run's MCP server, until the server closes.
func (g Greeting) RelayMCP(in io.Reader, out io.Writer) error {
	conn, err := g.send()
	if err != nil {
		return err
	}
	defer conn.Close()
	go func() {
		_, _ = io.Copy(conn, in) // However the input ends, the server is told that it has.
		_ = conn.CloseWrite()
	}()
	_, err = io.Copy(out, conn)
	return err
}

// MakeCall returns the result of the greeting's call.
func (g Greeting) MakeCall() (broker.Result, error) {
	conn, err := g.send()
	if err != nil {
		return broker.Result{}, err
	}
	defer conn.Close()
	var result broker.Result
	err = json.UnmarshalRead(conn, &result)
	return result, err
}

func (g Greeting) send() (*net.UnixConn, error) {
	line, err := json.Marshal(g, repeatsAllowed)
	if err != nil {
		return nil, err
	}
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: sandbox.BrokerSocket, Net: "unix"})
	if err != nil {
		return nil, err
	}
	if _, err := conn.Write(append(line, '\n')); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}
