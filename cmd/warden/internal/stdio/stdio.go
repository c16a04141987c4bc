// Package stdio is an MCP transport for one client on a pair of pipes. Unlike the SDK's own, it answers a bad line and
// goes on, finishes the calls in flight at EOF, and bounds how many there are.
package stdio

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"sync"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/warden/warden/broker"
	"github.com/warden/warden/cmd/warden/internal/tools"
	"github.com/warden/warden/preset"
)

const (
	// maxLine leaves room for the largest body with every character escaped.
	maxLine    = 64 << 20
	bufferSize = 64 << 10
	// goneInterval is how often a client that has closed its input is checked for having closed its output too.
	goneInterval = 50 * time.Millisecond
)

// conn is both the transport and its one connection.
type conn struct {
	door *tools.Door
	// lines is nil once the input has ended.
	lines chan Line
	calls *calls

	out Output
	// writeMu guards writer, which buffers out.
	writeMu sync.Mutex
	writer  *bufio.Writer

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
		door:   door,
		lines:  make(chan Line),
		calls:  newCalls(),
		out:    out,
		writer: bufio.NewWriterSize(out, bufferSize),
		closed: open.Done(),
		close:  closeConn,
	}
	// A read cannot be interrupted, and Close must not wait for one.
	go scan(open, c.lines, bufio.NewReaderSize(in, bufferSize))
	err := door.Server().Run(ctx, c)
	for _, exchange := range c.calls.unanswered() {
		exchange.End(ctx, broker.Cancelled)
	}
	return err
}

// scan sends each line of in, and closes lines at its end.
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
		if request := c.calls.next(); request != nil {
			return request, nil
		}
		var lookAgain <-chan time.Time
		if c.lines == nil {
			// At EOF the SDK cancels whatever is in flight. That is right only if nobody waits for the replies.
			if c.calls.idle() || readerIsGone(c.out) {
				return nil, io.EOF
			}
			lookAgain = time.After(goneInterval)
		}
		lines := c.lines
		if c.calls.flooded() {
			lines = nil
		}
		select {
		case line, isOpen := <-lines:
			if !isOpen {
				c.lines = nil
				continue
			}
			message, err := c.take(ctx, line)
			if message != nil || err != nil {
				return message, err
			}
		case <-c.calls.freed:
		case <-lookAgain:
		case <-c.closed:
			return nil, io.EOF
		}
	}
}

// take returns the message in line, unless it has answered it or queued it.
func (c *conn) take(ctx context.Context, line Line) (jsonrpc.Message, error) {
	data := bytes.TrimSpace(bytes.TrimPrefix(line.Data, []byte("\uFEFF")))
	if len(data) == 0 {
		line.Share.Release()
		return nil, nil
	}
	exchange, data := c.door.Receive(data, line.TooLong, line.Share)
	message, fault := decode(data, line.TooLong)
	request, _ := message.(*jsonrpc.Request)
	switch {
	case request == nil:
	case request.Method == "notifications/cancelled":
		dropped := c.calls.cancel(request.Params)
		dropped.End(ctx, broker.Cancelled)
	// A subscription has no reply until it is cancelled, so EOF must not wait for one.
	case request.IsCall() && request.Method != "subscriptions/listen":
		exchange.Attach(request)
		if c.calls.add(call{request: request, exchange: exchange}) {
			return nil, nil
		}
		// Under that id, the client would take the fault for the other request's reply.
		fault = newFault(nil, jsonrpc.CodeInvalidRequest, "a request with that id is still in flight")
	}
	code := preset.InvalidRequest
	if line.TooLong || len(data) > tools.MaxEnvelope {
		code = preset.TooLarge
	}
	exchange.End(ctx, code)
	if fault != nil {
		return nil, c.writeFault(fault)
	}
	return message, nil
}
