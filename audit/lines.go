package audit

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
)

var errLongLine = errors.New("a line of the log is longer than any record")

// linesForward yields whole lines, each valid until the next. It leaves out an
// unfinished last line, which another process may still be writing.
func linesForward(r io.Reader) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		scanner := bufio.NewScanner(r)
		scanner.Buffer(make([]byte, 64<<10), maxLine)
		scanner.Split(func(data []byte, _ bool) (int, []byte, error) {
			if end := bytes.IndexByte(data, '\n') + 1; end > 0 {
				return end, data[:end], nil
			}
			return 0, nil, nil
		})
		for scanner.Scan() {
			if !yield(scanner.Bytes(), nil) {
				return
			}
		}
		if err := scanner.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield(nil, errLongLine)
		} else if err != nil {
			yield(nil, err)
		}
	}
}

// linesBackward yields the lines before end, last first. Only the first can lack its line end.
func linesBackward(r io.ReaderAt, end int64) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		var held []byte
		for block := int64(2 << 10); end > 0; block = min(2*block, 256<<10) {
			n := min(block, end)
			end -= n
			held = append(make([]byte, n, int(n)+len(held)), held...)
			if _, err := r.ReadAt(held[:n], end); err != nil {
				yield(nil, err)
				return
			}
			for len(held) > 0 {
				start := bytes.LastIndexByte(held[:len(held)-1], '\n') + 1
				if start == 0 && end > 0 {
					break
				}
				if !yield(held[start:len(held):len(held)], nil) {
					return
				}
				held = held[:start]
			}
			if len(held) > maxLine {
				yield(nil, errLongLine)
				return
			}
		}
	}
}
