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
)

// maxLine leaves room for the largest body with every character escaped.
const maxLine = 64 << 20

// Conn is both the transport and its one connection.
type Conn struct {
	lines chan line

	writeMu sync.Mutex
	out     *bufio.Writer

	calls     *calls
	abandoned func() bool

	closed    chan struct{}
	closeOnce sync.Once
}

type line struct {
	data    []byte
	tooLong bool
	err     error
}

// Output is a pipe or a socket.
type Output interface {
	io.Writer
	syscall.Conn
}

// New returns a Conn that reads requests from in and writes replies to out.
func New(in io.Reader, out Output) *Conn {
	c := &Conn{
		lines: make(chan line), out: bufio.NewWriterSize(out, 64<<10),
		calls: newCalls(), abandoned: func() bool { return readerIsGone(out) }, closed: make(chan struct{}),
	}
	go c.scan(c.lines, bufio.NewReaderSize(in, 64<<10)) // a read cannot be interrupted, and Close must not wait for one
	return c
}

func (c *Conn) scan(lines chan<- line, in *bufio.Reader) {
	for {
		var l line
		for l.err = bufio.ErrBufferFull; errors.Is(l.err, bufio.ErrBufferFull); {
			var part []byte
			part, l.err = in.ReadSlice('\n')
			if l.tooLong = l.tooLong || len(l.data)+len(part) > maxLine; !l.tooLong {
				l.data = append(l.data, part...)
			}
		}
		select {
		case lines <- l:
		case <-c.closed:
			return
		}
		if l.err != nil {
			close(lines)
			return
		}
	}
}

// Connect implements mcp.Transport.
func (c *Conn) Connect(context.Context) (mcp.Connection, error) { return c, nil }

// SessionID implements mcp.Connection.
func (*Conn) SessionID() string { return "" }

// Close implements mcp.Connection.
func (c *Conn) Close() error {
	c.closeOnce.Do(func() { close(c.closed) })
	return nil
}

// Read implements mcp.Connection.
func (c *Conn) Read(context.Context) (jsonrpc.Message, error) {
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
			} else if message, err := c.take(l); message != nil || err != nil {
				return message, err
			}
		case <-c.calls.freed:
		case <-poll:
		case <-c.closed:
			return nil, io.EOF
		}
	}
}

// take returns the message in l, unless it has answered it, or put it in line.
func (c *Conn) take(l line) (jsonrpc.Message, error) {
	data := bytes.TrimSpace(bytes.TrimPrefix(l.data, []byte("\uFEFF")))
	if len(data) == 0 {
		return nil, nil
	}
	message, id, fault := decode(data, l.tooLong)
	request, _ := message.(*jsonrpc.Request)
	switch {
	case fault != nil:
		return nil, c.writeFault(id, fault)
	case request != nil && request.Method == "notifications/cancelled":
		c.calls.cancel(request.Params)
	// A subscription has no reply until it is cancelled, so EOF must not wait for one.
	case request != nil && request.IsCall() && request.Method != "subscriptions/listen":
		if !c.calls.add(request) {
			return nil, c.writeFault(nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: "a request with that id is still in flight"})
		}
		return nil, nil
	}
	return message, nil
}

// Write implements mcp.Connection.
func (c *Conn) Write(_ context.Context, message jsonrpc.Message) error {
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	response, ok := message.(*jsonrpc.Response)
	if ok {
		// Freed before the write, as the client may reuse the id once it has the reply; but
		// only in its turn, or replies would pile up for a client that has stopped reading.
		c.calls.finish(response.ID)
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
	return c.writeLine([]byte(`{"jsonrpc":"2.0","id":`), id, []byte(`,"result":`), response.Result, []byte("}"))
}

// writeFault is not left to the SDK, which omits the null id that JSON-RPC requires here.
func (c *Conn) writeFault(id jsontext.Value, fault *jsonrpc.Error) error {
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

// writeLine needs writeMu.
func (c *Conn) writeLine(parts ...[]byte) error {
	for _, part := range parts {
		_, _ = c.out.Write(part) // Flush reports it
	}
	_ = c.out.WriteByte('\n')
	return c.out.Flush()
}
