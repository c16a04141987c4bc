package mysql

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
)

// These are the protocol's own numbers.
const (
	protocolVersion = 10
	headerBytes     = 4
	// maxPayload is the length of a packet that the next one continues.
	maxPayload = 1<<24 - 1
	// tlsRequestBytes is the start of a login packet, which has nothing of the account in it.
	tlsRequestBytes = 32
	capabilityTLS   = 0x800
	commandExecute  = 0x17
	commandReset    = 0x1f
	typeDecimal     = 0xf6
)

// usualMessageBytes bounds a message that is not a row of a result.
const usualMessageBytes = 1 << 20

var (
	errMessageTooLarge = errors.New("the server's message is too large")
	errNoTLS           = errors.New("the server does not offer TLS")
	errNoReset         = errors.New("the server did not reset the session")
)

// A wire lies between the driver and the server, and does what the driver cannot: it resets a session, refuses a large
// row before it is read, and sends a number as a decimal. To see the packets, it must start TLS in the driver's place.
//
// The driver writes one whole packet at a time.
type wire struct {
	// Conn is the connection as it was dialled. stream is the same, or TLS over it.
	net.Conn
	stream io.Writer
	reader *bufio.Reader

	// startTLS is set until the first write, which it must come before.
	startTLS func() (net.Conn, error)
	// shift is how far the server's sequence numbers are ahead of the driver's, which knows of no request for TLS.
	shift byte

	// limit is the largest message that the driver may be given.
	limit int
	// unread is what is left of the current packet, and continued is the size of the message's earlier packets.
	unread, continued int
	// decimalTypes are the places, in the next packet that executes a statement, of the types that are to be decimal.
	decimalTypes []int

	// err is the first failure, of which the driver says only that the connection is bad.
	err error
}

func newWire(ctx context.Context, conn net.Conn, config *tls.Config) *wire {
	w := &wire{Conn: conn, stream: conn, reader: bufio.NewReaderSize(conn, 16<<10), limit: usualMessageBytes}
	if config != nil {
		w.startTLS = func() (net.Conn, error) {
			secure := tls.Client(conn, config)
			return secure, secure.HandshakeContext(ctx)
		}
	}
	return w
}

func (w *wire) note(err error) error {
	if w.err == nil {
		w.err = err
	}
	return err
}

// Read never goes past the end of a packet, so the driver holds nothing that it has not asked for.
func (w *wire) Read(p []byte) (int, error) {
	if w.unread == 0 {
		if err := w.startPacket(); err != nil {
			return 0, w.note(err)
		}
	}
	n, err := w.reader.Read(p[:min(len(p), w.unread)])
	w.unread -= n
	return n, w.note(err)
}

func (w *wire) startPacket() error {
	header, err := w.reader.Peek(headerBytes)
	if err != nil {
		return err
	}
	length := int(binary.LittleEndian.Uint32(header) & maxPayload)
	if w.continued+length > w.limit {
		return errMessageTooLarge
	}
	if length == maxPayload {
		w.continued += length
	} else {
		w.continued = 0
	}
	w.unread = headerBytes + length
	header[3] -= w.shift // This is the reader's own buffer, so the driver gets the change.
	if w.startTLS != nil {
		return w.checkGreeting()
	}
	return nil
}

// checkGreeting is only for a clear error. It leaves to the driver whatever is not a greeting.
func (w *wire) checkGreeting() error {
	packet, err := w.reader.Peek(w.unread)
	if err != nil {
		return err
	}
	// The capabilities follow the server's version, the connection's id, 8 bytes of the challenge and a filler.
	const offset = 4 + 8 + 1
	_, rest, _ := bytes.Cut(packet[headerBytes:], []byte{0})
	isGreeting := len(rest) >= offset+2 && packet[headerBytes] == protocolVersion
	if isGreeting && binary.LittleEndian.Uint16(rest[offset:])&capabilityTLS == 0 {
		return errNoTLS
	}
	return nil
}

func (w *wire) Write(packet []byte) (int, error) {
	if w.err != nil {
		return 0, w.err
	}
	packet = slices.Clone(packet)
	if w.startTLS != nil {
		if err := w.secure(packet); err != nil {
			return 0, w.note(err)
		}
	}
	if isCommand := packet[3] == 0; isCommand {
		w.shift = 0
		if packet[headerBytes] == commandExecute {
			for _, place := range w.decimalTypes {
				packet[place] = typeDecimal
			}
		}
	}
	packet[3] += w.shift
	n, err := w.stream.Write(packet)
	return n, w.note(err)
}

// secure starts TLS, and marks the login packet as one that comes over it. Whatever the server offers, the login is
// sent over TLS or not at all.
func (w *wire) secure(login []byte) error {
	payload := login[headerBytes:]
	binary.LittleEndian.PutUint32(payload, binary.LittleEndian.Uint32(payload)|capabilityTLS)
	request := append([]byte{tlsRequestBytes, 0, 0, login[3]}, payload[:tlsRequestBytes]...)
	if _, err := w.Conn.Write(request); err != nil {
		return err
	}
	secure, err := w.startTLS()
	if err != nil {
		return err
	}
	w.startTLS = nil
	w.stream = secure
	w.reader.Reset(secure) // This drops anything that came in the clear.
	w.shift = 1
	return nil
}

// sendAsDecimals has those of the next statement's count parameters that are at indexes, and which the driver sends as
// strings, marked as decimals. The two are encoded alike, but a server does sums with a string in floating point.
func (w *wire) sendAsDecimals(indexes []int, count int) {
	// The types follow the command, the statement's id, flags, a count, a bit for each NULL, and one more flag.
	types := headerBytes + 1 + 4 + 1 + 4 + (count+7)/8 + 1
	w.decimalTypes = nil
	for _, index := range indexes {
		w.decimalTypes = append(w.decimalTypes, types+2*index)
	}
}

// reset rolls back, and drops the session's variables, settings, locks, temporary tables and prepared statements.
func (w *wire) reset() error {
	if _, err := w.Write([]byte{1, 0, 0, 0, commandReset}); err != nil {
		return err
	}
	if err := w.startPacket(); err != nil {
		return w.note(err)
	}
	reply := make([]byte, w.unread)
	if _, err := io.ReadFull(w, reply); err != nil {
		return err
	}
	if len(reply) == headerBytes || reply[headerBytes] != 0 {
		return errNoReset
	}
	return nil
}
