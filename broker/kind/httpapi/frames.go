package httpapi

import (
	"bufio"
	"errors"
	"io"
	"strconv"
	"strings"

	"github.com/warden/warden/preset"
)

var (
	checksumName    = preset.LazyRegexp(`^x-amz-checksum-[a-z0-9]+$`)
	checksumTrailer = preset.LazyRegexp(`^x-amz-checksum-[a-z0-9]+: ?[A-Za-z0-9+/=]+$`)

	errNotFrames = errors.New("it is not whole aws-chunked frames")
	errTrailer   = errors.New("something other than a checksum follows its last frame")
)

// A frameScanner reads an aws-chunked body: frames that each give their length, and then trailers. A trailer is a
// header that comes late, so only a checksum may be one. The body has no fields.
type frameScanner struct {
	frames *bufio.Reader
	done   int64
	// left is how much of the current frame's content is still to come.
	left int64
}

func (s *frameScanner) scanned() int64 { return s.done }

func (*frameScanner) largestPiece() int64 { return scanStep }

func (s *frameScanner) next() ([]string, error) {
	if s.left > 0 {
		return nil, s.skipContent()
	}
	line, err := s.line()
	if err != nil {
		return nil, err
	}
	size, err := strconv.ParseUint(line, 16, 63)
	if err != nil {
		return nil, errNotFrames
	}
	if size == 0 {
		return nil, s.finish()
	}
	s.left = int64(size)
	return nil, nil
}

func (s *frameScanner) skipContent() error {
	skipped, err := s.frames.Discard(int(min(s.left, scanStep)))
	s.left -= int64(skipped)
	s.done += int64(skipped)
	if err != nil {
		return errNotFrames
	}
	if s.left > 0 {
		return nil
	}
	if line, err := s.line(); err != nil || line != "" {
		return errNotFrames
	}
	return nil
}

// finish reads what follows the last frame, and returns io.EOF if that is at most one checksum.
func (s *frameScanner) finish() error {
	const longest = 256
	rest, err := io.ReadAll(io.LimitReader(s.frames, longest))
	if err != nil {
		return err
	}
	trailer := strings.TrimRight(string(rest), "\r\n")
	if len(rest) == longest || trailer != "" && !checksumTrailer().MatchString(trailer) {
		return errTrailer
	}
	return io.EOF
}

func (s *frameScanner) line() (string, error) {
	raw, err := s.frames.ReadSlice('\n')
	s.done += int64(len(raw))
	line, isWhole := strings.CutSuffix(string(raw), "\r\n")
	if err != nil || !isWhole {
		return "", errNotFrames
	}
	return line, nil
}
