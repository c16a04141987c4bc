package redis

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/warden/warden/broker/kind/db"
)

// This file speaks RESP2. A client library would read a reply whole, however large it is.

// The first byte of a reply gives its type. A nil has no such byte of its own.
const (
	typeStatus  = '+'
	typeError   = '-'
	typeInteger = ':'
	typeString  = '$'
	typeList    = '*'
	typeNil     = 0
)

// maxLineBytes bounds a status or an error.
const maxLineBytes = 32 << 10

// errProtocol quotes nothing of the reply, since it is logged.
var errProtocol = errors.New("the server's reply is not in Redis's protocol; check the port, and whether it needs TLS")

func appendCommand(message []byte, words ...string) []byte {
	message = fmt.Appendf(message, "*%d\r\n", len(words))
	for _, word := range words {
		message = fmt.Appendf(message, "$%d\r\n%s\r\n", len(word), word)
	}
	return message
}

// A header is the first line of a reply, or of an item in one.
type header struct {
	sort byte
	// number is an integer's value, a string's length, or a list's count of items.
	number int64
	// text is a status or an error. It lasts until the next read.
	text []byte
}

// A reader reads replies piece by piece.
type reader struct {
	in *bufio.Reader
	// pending counts the replies and items that are known to follow. At 0, the connection is in step.
	pending int64
}

func newReader(from io.Reader) *reader { return &reader{in: bufio.NewReaderSize(from, maxLineBytes)} }

// header reads the next header. If it is a string's, body must be called next.
func (r *reader) header() (header, error) {
	line, err := r.in.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		return header{}, errProtocol
	}
	if err != nil {
		return header{}, brokeOff(err)
	}
	h, err := parseHeader(line)
	if err != nil {
		return header{}, err
	}
	if h.sort == typeList {
		r.pending += h.number
	}
	if h.sort != typeString {
		r.pending--
	}
	return h, nil
}

func parseHeader(line []byte) (header, error) {
	line, hasEnd := bytes.CutSuffix(line, []byte("\r\n"))
	if !hasEnd || len(line) == 0 {
		return header{}, errProtocol
	}
	if line[0] == typeStatus || line[0] == typeError {
		return header{sort: line[0], text: line[1:]}, nil
	}
	const maxLength = 1 << 40 // No server has that much, and a sum of such lengths cannot overflow.
	number, err := strconv.ParseInt(string(line[1:]), 10, 64)
	hasLength := line[0] == typeString || line[0] == typeList
	switch {
	case err != nil:
		return header{}, errProtocol
	case hasLength && number == -1:
		return header{sort: typeNil}, nil
	case hasLength && 0 <= number && number <= maxLength, line[0] == typeInteger:
		return header{sort: line[0], number: number}, nil
	default:
		return header{}, errProtocol
	}
}

// body reads a string, whose length the caller has found small enough.
func (r *reader) body(h header) ([]byte, error) {
	text := make([]byte, h.number+2)
	if _, err := io.ReadFull(r.in, text); err != nil {
		return nil, brokeOff(err)
	}
	text, hasEnd := bytes.CutSuffix(text, []byte("\r\n"))
	if !hasEnd {
		return nil, errProtocol
	}
	r.pending--
	return text, nil
}

// skip is body for a string that is not wanted.
func (r *reader) skip(h header) error {
	if _, err := io.CopyN(io.Discard, r.in, h.number); err != nil {
		return brokeOff(err)
	}
	_, err := r.body(header{})
	return err
}

// reply reads the header of a whole reply. It returns the server's refusal as a *db.ServerError.
func (r *reader) reply() (header, error) {
	h, err := r.header()
	if err == nil && h.sort == typeError {
		code, message, _ := strings.Cut(string(h.text), " ")
		return header{}, &db.ServerError{Code: code, Message: message}
	}
	return h, err
}

// expect is reply for one that can have only one type.
func (r *reader) expect(sort byte) (header, error) {
	h, err := r.reply()
	if err == nil && h.sort != sort {
		return header{}, errProtocol
	}
	return h, err
}

func brokeOff(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("the server hung up: %w", io.ErrUnexpectedEOF)
	}
	return err
}
