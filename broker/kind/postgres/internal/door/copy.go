package door

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"syscall"

	"github.com/warden/warden/broker/internal/scrub"
	"github.com/warden/warden/broker/kind"
)

const (
	// headBytes is a message's type and length.
	headBytes = 5
	// bufferBytes is the size of the longest message that is held whole.
	bufferBytes = 64 << 10
)

var (
	errServerLeft = errors.New("the server has hung up")
	errBadMessage = errors.New("the server does not speak PostgreSQL's protocol")
)

// A messageCopier passes a server's messages on to a program, with masks that keep every length. Each message is
// scrubbed by itself, so none waits for the next.
type messageCopier struct {
	session kind.Session
	to      io.Writer

	written, redactions int
	// isTorn is set while the program has only a part of a message.
	isTorn bool
}

// copyAll sends the messages in greeting, and then the server's. It returns why it has ended.
func (c *messageCopier) copyAll(greeting []byte, server io.Reader) error {
	from := bufio.NewReaderSize(server, bufferBytes)
	err := c.send(greeting)
	for err == nil {
		err = c.copyNext(from)
	}
	// A server that hangs up with something unread resets the connection.
	if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) {
		return errServerLeft
	}
	return err
}

// copyNext waits for one message, and sends it with all the whole ones that have come behind it.
func (c *messageCopier) copyNext(from *bufio.Reader) error {
	head, err := from.Peek(headBytes)
	if err != nil {
		return err
	}
	size := messageSize(head)
	switch {
	case size < headBytes:
		return errBadMessage
	case size > bufferBytes:
		return c.copyLong(from, size)
	}
	if _, err := from.Peek(int(size)); err != nil {
		return err
	}
	buffered, _ := from.Peek(from.Buffered()) // These bytes are there.
	messages := buffered[:wholeMessages(buffered)]
	defer from.Discard(len(messages)) //nolint:errcheck // These bytes are there.
	return c.send(messages)
}

// messageSize counts the head too.
func messageSize(head []byte) int64 { return 1 + int64(binary.BigEndian.Uint32(head[1:])) }

// wholeMessages returns how many bytes at the start of data are whole messages.
func wholeMessages(data []byte) int {
	rest := data
	for len(rest) >= headBytes && messageSize(rest) >= headBytes && messageSize(rest) <= int64(len(rest)) {
		rest = rest[messageSize(rest):]
	}
	return len(data) - len(rest)
}

// send masks whole messages in place, and writes them.
func (c *messageCopier) send(messages []byte) error {
	scrubber := c.session.Scrubber()
	// One search through all of them is quicker than one in each, and seldom finds anything.
	if _, found := scrubber.Bytes(messages); found > 0 {
		for rest := messages; len(rest) > 0; rest = rest[messageSize(rest):] {
			c.redactions += scrubber.Overwrite(rest[headBytes:messageSize(rest)])
		}
	}
	_, err := c.Write(messages)
	c.isTorn = err != nil
	return err
}

// copyLong sends one message that is too long to hold, as it comes.
func (c *messageCopier) copyLong(from io.Reader, size int64) error {
	c.isTorn = true
	if _, err := io.CopyN(c, from, headBytes); err != nil {
		return err
	}
	body := &exactReader{io.LimitedReader{R: from, N: size - headBytes}}
	found, err := c.session.Stream(c, io.NopCloser(body), scrub.Sized)
	c.redactions += found
	c.isTorn = err != nil
	return err
}

// Write sends bytes that have been scrubbed.
func (c *messageCopier) Write(clean []byte) (int, error) {
	n, err := c.to.Write(clean)
	c.written += n
	if err != nil {
		return n, errProgramLeft
	}
	return n, nil
}

// Flush implements scrub.Flusher. Nothing is kept back.
func (*messageCopier) Flush() error { return nil }

// An exactReader fails if its source ends early. The scrubber then drops what could be the first part of a secret.
type exactReader struct{ io.LimitedReader }

func (r *exactReader) Read(p []byte) (int, error) {
	n, err := r.LimitedReader.Read(p)
	if errors.Is(err, io.EOF) && r.N > 0 {
		return n, io.ErrUnexpectedEOF
	}
	return n, err
}
