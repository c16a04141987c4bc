package gitpush

import (
	"errors"
	"fmt"
	"io"
	"strconv"
)

// git frames its messages as packets: four hex digits of length, which count themselves, and then the data.
const (
	lengthBytes = 4
	maxPacket   = 65520
	// flush ends a list of packets.
	flush = "0000"
)

var (
	errTooLong  = errors.New("its commands are past the limit of 1 MiB; push fewer refs at a time")
	errCutShort = errors.New("it ends within its commands")
)

// A packetReader takes no byte beyond the packet that it returns, since what follows is not its to read.
type packetReader struct {
	source io.Reader
	// left is how many more bytes may be read.
	left int
}

// next returns a packet's data, or "" for a flush.
func (r *packetReader) next() (string, error) {
	digits, err := r.take(lengthBytes)
	if err != nil || digits == flush {
		return "", err
	}
	length, err := strconv.ParseUint(digits, 16, 16)
	// Servers differ on whether an empty packet or a delimiter ends a list.
	if err != nil || length <= lengthBytes || length > maxPacket {
		return "", errors.New("a packet has a bad length")
	}
	return r.take(int(length) - lengthBytes)
}

func (r *packetReader) take(count int) (string, error) {
	if count > r.left {
		return "", errTooLong
	}
	r.left -= count
	data := make([]byte, count)
	_, err := io.ReadFull(r.source, data)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return "", errCutShort
	}
	return string(data), err
}

func appendPacket(to []byte, data string) []byte {
	return fmt.Appendf(to, "%04x%s", lengthBytes+len(data), data)
}
