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

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// maxLine leaves room for the largest body with every character escaped.
	maxLine = 64 << 20
	// maxInFlight is where reading pauses, so a flood waits in the pipe and not in memory.
	maxInFlight = 128
)

// Conn is both the transport and its one connection.
type Conn struct {
	lines chan line

	writeMu sync.Mutex
	out     *bufio.Writer

	mu       sync.Mutex
	inFlight map[jsonrpc.ID]bool
	replied  chan struct{} // signalled after each reply

	closed    chan struct{}
	closeOnce sync.Once
}

type line struct {
	data    []byte
	tooLong bool
	err     error
}

// New returns a Conn that reads requests from in and writes replies to out.
func New(in io.Reader, out io.Writer) *Conn {
	c := &Conn{
		lines: make(chan line), out: bufio.NewWriterSize(out, 64<<10),
		inFlight: map[jsonrpc.ID]bool{}, replied: make(chan struct{}, 1), closed: make(chan struct{}),
	}
	go c.scan(bufio.NewReaderSize(in, 64<<10)) // a read cannot be interrupted, and Close must not wait for one
	return c
}

func (c *Conn) scan(in *bufio.Reader) {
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
		case c.lines <- l:
		case <-c.closed:
			return
		}
		if l.err != nil {
			close(c.lines)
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
		var l line
		var open bool
		select {
		case l, open = <-c.lines:
		case <-c.closed:
		}
		if !open {
			c.awaitFewerThan(1) // the SDK cancels whatever is in flight once it hears of EOF
			return nil, io.EOF
		}
		data := bytes.TrimSpace(bytes.TrimPrefix(l.data, []byte("\uFEFF")))
		if len(data) == 0 {
			continue
		}
		message, id, fault := decode(data, l.tooLong)
		if fault == nil {
			fault = c.admit(message)
		}
		if fault == nil {
			return message, nil
		}
		if err := c.writeFault(id, fault); err != nil {
			return nil, err
		}
	}
}

func (c *Conn) admit(message jsonrpc.Message) *jsonrpc.Error {
	request, ok := message.(*jsonrpc.Request)
	// A subscription has no reply until it is cancelled, so EOF must not wait for one.
	if !ok || !request.IsCall() || request.Method == "subscriptions/listen" {
		return nil
	}
	c.awaitFewerThan(maxInFlight)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.inFlight[request.ID] {
		return &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: "a request with that id is still in flight"}
	}
	c.inFlight[request.ID] = true
	return nil
}

func (c *Conn) awaitFewerThan(limit int) {
	for {
		c.mu.Lock()
		count := len(c.inFlight)
		c.mu.Unlock()
		if count < limit {
			return
		}
		select {
		case <-c.replied:
		case <-c.closed:
			return
		}
	}
}

// Write implements mcp.Connection.
func (c *Conn) Write(_ context.Context, message jsonrpc.Message) error {
	response, ok := message.(*jsonrpc.Response)
	if ok {
		// Freed first, as the client may reuse the id once it has the reply. The SDK waits for this write before it closes.
		c.mu.Lock()
		delete(c.inFlight, response.ID)
		c.mu.Unlock()
		select {
		case c.replied <- struct{}{}:
		default:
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
	return c.writeLine(data)
}

func (c *Conn) writeLine(parts ...[]byte) error {
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	for _, part := range parts {
		_, _ = c.out.Write(part) // Flush reports it
	}
	_ = c.out.WriteByte('\n')
	return c.out.Flush()
}
