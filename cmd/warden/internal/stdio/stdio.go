// Package stdio is an MCP transport for one client on a pair of pipes. Unlike
// the SDK's own, it answers a bad line and goes on, finishes the calls in
// flight at EOF, bounds how many there are, and does not encode a result twice.
package stdio

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"sync"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/warden/warden/broker"
	"github.com/warden/warden/cmd/warden/internal/tools"
	"github.com/warden/warden/preset"
)

// maxLine leaves room for the largest body with every character escaped.
const maxLine = 64 << 20

// conn is both the transport and its one connection.
type conn struct {
	door  *tools.Door
	lines chan Line

	writeMu sync.Mutex
	out     *bufio.Writer

	calls     *calls
	abandoned func() bool

	closed <-chan struct{}
	close  context.CancelFunc
}

// Output is a pipe or a socket.
type Output interface {
	io.Writer
	syscall.Conn
}

// Serve reads requests from in and writes replies to out, until the client leaves or ctx ends.
func Serve(ctx context.Context, door *tools.Door, in io.Reader, out Output) error {
	open, closeConn := context.WithCancel(context.WithoutCancel(ctx))
	defer closeConn()
	c := &conn{
		door:      door,
		lines:     make(chan Line),
		out:       bufio.NewWriterSize(out, 64<<10),
		calls:     newCalls(),
		abandoned: func() bool { return readerIsGone(out) },
		closed:    open.Done(),
		close:     closeConn,
	}
	// A read cannot be interrupted, and Close must not wait for one.
	go scan(open, c.lines, bufio.NewReaderSize(in, 64<<10))
	err := door.Server().Run(ctx, c)
	for _, exchange := range c.calls.unanswered() {
		exchange.End(ctx, broker.Cancelled)
	}
	return err
}

func scan(ctx context.Context, lines chan<- Line, in *bufio.Reader) {
	for {
		line, err := ReadLine(ctx, in, maxLine)
		select {
		case lines <- line:
		case <-ctx.Done():
			line.Share.Release()
			return
		}
		if err != nil {
			close(lines)
			return
		}
	}
}

// Connect implements mcp.Transport.
func (c *conn) Connect(context.Context) (mcp.Connection, error) { return c, nil }

// SessionID implements mcp.Connection.
func (*conn) SessionID() string { return "" }

// Close implements mcp.Connection.
func (c *conn) Close() error {
	c.close()
	return nil
}

// Read implements mcp.Connection.
func (c *conn) Read(ctx context.Context) (jsonrpc.Message, error) {
	for {
		if call := c.calls.next(); call != nil {
			return call, nil
		}
		// The SDK cancels whatever is in flight once it hears of EOF. That is right only if nobody waits for the replies.
		var poll <-chan time.Time
		if c.lines == nil {
			if c.calls.idle() || c.abandoned() {
				return nil, io.EOF
			}
			poll = time.After(50 * time.Millisecond)
		}
		lines := c.lines
		if c.calls.flooded() {
			lines = nil
		}
		select {
		case l, open := <-lines:
			if !open {
				c.lines = nil
			} else if message, err := c.take(ctx, l); message != nil || err != nil {
				return message, err
			}
		case <-c.calls.freed:
		case <-poll:
		case <-c.closed:
			return nil, io.EOF
		}
	}
}

// take returns the message in line, unless it has answered it, or queued it.
func (c *conn) take(ctx context.Context, line Line) (jsonrpc.Message, error) {
	data := bytes.TrimSpace(bytes.TrimPrefix(line.Data, []byte("\uFEFF")))
	if len(data) == 0 {
		line.Share.Release()
		return nil, nil
	}
	exchange, data := c.door.Receive(data, line.TooLong, line.Share)
	message, id, fault := decode(data, line.TooLong)
	request, _ := message.(*jsonrpc.Request)
	switch {
	case request == nil:
	case request.Method == "notifications/cancelled":
		if dropped := c.calls.cancel(request.Params); dropped != nil {
			dropped.End(ctx, broker.Cancelled)
		}
	// A subscription has no reply until it is cancelled, so EOF must not wait for one.
	case request.IsCall() && request.Method != "subscriptions/listen":
		exchange.Attach(request)
		if c.calls.add(call{request, exchange}) {
			return nil, nil
		}
		fault = &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: "a request with that id is still in flight"}
	}
	code := preset.InvalidRequest
	if line.TooLong || len(data) > tools.MaxEnvelope {
		code = preset.TooLarge
	}
	exchange.End(ctx, code)
	if fault != nil {
		return nil, c.writeFault(id, fault)
	}
	return message, nil
}

// Write implements mcp.Connection.
func (c *conn) Write(ctx context.Context, message jsonrpc.Message) error {
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	var exchange *tools.Exchange
	response, ok := message.(*jsonrpc.Response)
	if ok {
		// Freed before the write, as the client may reuse the id once it has the reply; but
		// only in its turn, or replies would pile up for a client that has stopped reading.
		exchange = c.calls.finish(response.ID)
	}
	if exchange != nil {
		switch {
		case response.Error == nil:
			defer exchange.End(ctx, "")
		case errors.Is(response.Error, context.Canceled):
			exchange.End(ctx, broker.Cancelled)
		default:
			exchange.End(ctx, preset.InvalidRequest)
		}
	}
	if !ok || response.Error != nil {
		data, err := jsonrpc.EncodeMessage(message)
		if err != nil {
			return err
		}
		return c.writeLine(data)
	}
	id, err := json.Marshal(response.ID.Raw(), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	c.write([]byte(`{"jsonrpc":"2.0","id":`), id, []byte(`,"result":`))
	if err := exchange.Write(c.out, response.Result); err != nil {
		return err
	}
	return c.writeLine([]byte("}"))
}

// writeFault is not left to the SDK, which omits the null id that JSON-RPC requires here.
func (c *conn) writeFault(id jsontext.Value, fault *jsonrpc.Error) error {
	data, err := json.Marshal(struct {
		Version string         `json:"jsonrpc"`
		ID      jsontext.Value `json:"id"`
		Error   *jsonrpc.Error `json:"error"`
	}{"2.0", id, fault}, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	return c.writeLine(data)
}

// write needs writeMu. A failure is reported by the next writeLine.
func (c *conn) write(parts ...[]byte) {
	for _, part := range parts {
		_, _ = c.out.Write(part)
	}
}

// writeLine ends a line with last. It needs writeMu.
func (c *conn) writeLine(last []byte) error {
	c.write(last, []byte("\n"))
	return c.out.Flush()
}
