package stdio

import (
	"bufio"
	"bytes"
	"context"
	"io"

	"github.com/warden/warden/broker/budget"
)

// A Line is a line of input, with its share of the budget, which the receiver must release.
type Line struct {
	Data  []byte
	Share *budget.Share
	// TooLong is set if Data is only the start of the line. The rest has been passed over.
	TooLong bool
}

// ReadLine reads a line of at most limit bytes, once there is room for it. A last line comes with the error.
func ReadLine(ctx context.Context, in *bufio.Reader, limit int64) (Line, error) {
	rest := &lineReader{in: in}
	data, share, err := budget.Requests.ReadAll(ctx, rest, -1, limit, nil)
	if err != nil {
		share.Release()
		return Line{}, err
	}
	line := Line{Data: data, Share: share, TooLong: int64(len(data)) > limit}
	if line.TooLong {
		_, _ = io.Copy(io.Discard, rest) // rest keeps the error.
	}
	return line, rest.err
}

// A lineReader ends after the next line end, or when its input does.
type lineReader struct {
	in    *bufio.Reader
	ended bool
	// err is why the input ended, if it did.
	err error
}

func (r *lineReader) Read(p []byte) (int, error) {
	if r.ended {
		return 0, io.EOF
	}
	_, r.err = r.in.Peek(1)
	if r.err != nil {
		r.ended = true
		return 0, io.EOF
	}
	ready, _ := r.in.Peek(min(len(p), r.in.Buffered())) // What is buffered cannot fail.
	if end := bytes.IndexByte(ready, '\n'); end >= 0 {
		ready = ready[:end+1]
		r.ended = true
	}
	copy(p, ready)
	return r.in.Discard(len(ready))
}
