package gitwire

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"

	"github.com/warden/warden/broker/internal/scrub"
)

// A packet is four hex digits of length, which count themselves, and then its data. A length under four marks an end.
const (
	lengthBytes = 4
	maxPacket   = 65520
	bufferBytes = 256 << 10
	// Flush ends a list of packets. As a client's first packet, it ends the session.
	Flush = "0000"
	// PackSignature begins a pack.
	PackSignature = "PACK"
)

// A packet's first byte can put it in a side band, which is a stream cut into packets at any place.
const (
	dataBand    = 1
	messageBand = 2
)

var (
	// ErrSecretInPack is a pack or an archive that cannot be passed on, since a mask would corrupt it.
	ErrSecretInPack = errors.New("the repository's data holds the preset's own credential")

	errNotPackets = errors.New("the server does not answer in git's protocol; " +
		"its shell may print a greeting, or it may have no git")
)

// A Reply passes a server's output on to a client, less the secrets.
//
// git waits for each answer before it goes on, and its packets need not end in a line end. So Reply goes by their
// framing, and holds back only what git does not wait for:
//   - A packet outside the side bands is a whole message. It is scrubbed by itself, and goes at once.
//   - Messages, such as a hook's, are scrubbed as a stream of lines.
//   - Data is scrubbed as a stream too. Its last margin waits for more, or for the packet that ends it.
type Reply struct {
	Scrubber *scrub.Scrubber
	// DataIsText is set for the report on a push, in which a secret is masked. In other data, it is an error.
	DataIsText bool

	// Redactions counts the secrets that were masked.
	Redactions int

	// mu guards client, since messages are written from a goroutine of their own.
	mu       sync.Mutex
	client   *bufio.Writer
	data     heldData
	messages *messageStream
}

// Copy runs until server ends. After an error, the caller must end the session.
func (r *Reply) Copy(client io.Writer, server io.Reader) error {
	r.client = bufio.NewWriterSize(client, bufferBytes)
	err := r.copyPackets(bufio.NewReaderSize(flushingReader{server, r}, bufferBytes))
	// What is still held was cut short, and so could end in part of a secret.
	_ = r.endMessages(io.ErrUnexpectedEOF)
	return cmp.Or(err, r.flush())
}

func (r *Reply) copyPackets(server *bufio.Reader) error {
	buffer := make([]byte, maxPacket)
	for {
		start, err := server.Peek(lengthBytes)
		if len(start) == 0 && errors.Is(err, io.EOF) {
			return nil
		}
		if string(start) == PackSignature {
			return r.copyBarePack(server, buffer)
		}
		packet, err := readPacket(server, buffer)
		if err != nil {
			return err
		}
		if err := r.pass(packet); err != nil {
			return err
		}
	}
}

// readPacket returns the next packet whole, within buffer.
func readPacket(server io.Reader, buffer []byte) ([]byte, error) {
	if _, err := io.ReadFull(server, buffer[:lengthBytes]); err != nil {
		return nil, fmt.Errorf("the reply broke off: %w", err)
	}
	length, err := strconv.ParseUint(string(buffer[:lengthBytes]), 16, 16)
	if err != nil || length > maxPacket {
		return nil, errNotPackets
	}
	packet := buffer[:max(length, lengthBytes)]
	if _, err := io.ReadFull(server, packet[lengthBytes:]); err != nil {
		return nil, fmt.Errorf("the reply broke off: %w", err)
	}
	return packet, nil
}

func (r *Reply) pass(packet []byte) error {
	data := packet[lengthBytes:]
	switch {
	case len(data) == 1 && (data[0] == dataBand || data[0] == messageBand): // It only shows that the server is at work.
		return r.write(packet)
	case len(data) > 1 && data[0] == dataBand:
		return r.holdData(packet[:lengthBytes+1], data[1:])
	case len(data) > 1 && data[0] == messageBand:
		return r.passMessage(data[1:])
	}
	if err := cmp.Or(r.endMessages(nil), r.releaseData(0)); err != nil {
		return err
	}
	r.Redactions += r.Scrubber.Overwrite(data)
	return r.write(packet)
}

// copyBarePack serves a client that has asked for no side bands. Its pack runs to the end of the session.
func (r *Reply) copyBarePack(server io.Reader, buffer []byte) error {
	for {
		n, err := server.Read(buffer)
		if err := r.holdData(nil, buffer[:n]); err != nil {
			return err
		}
		if err == io.EOF {
			return r.releaseData(0)
		}
		if err != nil {
			return err
		}
	}
}

// write gives the client parts, with nothing between them.
func (r *Reply) write(parts ...[]byte) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, part := range parts {
		if _, err := r.client.Write(part); err != nil {
			return err
		}
	}
	return nil
}

func (r *Reply) flush() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.client.Flush()
}

// A flushingReader lets the client have what has been written, before it waits for the server.
type flushingReader struct {
	server io.Reader
	reply  *Reply
}

func (f flushingReader) Read(p []byte) (int, error) {
	if err := f.reply.flush(); err != nil {
		return 0, err
	}
	return f.server.Read(p)
}

// SkipAdvertisement reads the list of refs with which a server begins, and takes no byte beyond it. An error may quote
// the server.
func SkipAdvertisement(server io.Reader) error {
	buffer := make([]byte, maxPacket)
	for {
		packet, err := readPacket(server, buffer)
		if err != nil || string(packet) == Flush {
			return err
		}
		if message, isError := bytes.CutPrefix(packet[lengthBytes:], []byte("ERR ")); isError {
			return fmt.Errorf("the server says: %s", message)
		}
	}
}
