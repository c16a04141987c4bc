package audit

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
	"slices"
)

var errLongLine = errors.New("a line of the log is longer than any record")

// isWhole reports whether line has its line end. If it has not, it is being written, or a crash has torn it.
func isWhole(line []byte) bool {
	return bytes.HasSuffix(line, []byte("\n"))
}

// linesForward yields the whole lines of r with their line ends, each valid until the next. It leaves out an
// unfinished last line, which another process may still be writing. Nothing follows an error.
func linesForward(r io.Reader) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		scanner := bufio.NewScanner(r)
		scanner.Buffer(make([]byte, 64<<10), maxLine)
		scanner.Split(scanWholeLine)
		for scanner.Scan() {
			if !yield(scanner.Bytes(), nil) {
				return
			}
		}
		err := scanner.Err()
		if errors.Is(err, bufio.ErrTooLong) {
			err = errLongLine
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

func scanWholeLine(data []byte, _ bool) (advance int, line []byte, err error) {
	end := bytes.IndexByte(data, '\n') + 1
	if end == 0 {
		return 0, nil, nil
	}
	return end, data[:end], nil
}

// linesBackward yields the lines in the first size bytes of r, last first. Only the first that it yields can lack its
// line end. Nothing follows an error.
func linesBackward(r io.ReaderAt, size int64) iter.Seq2[[]byte, error] {
	// The blocks start small, since most readers want only the last line.
	const (
		firstBlock   = 2 << 10
		largestBlock = 256 << 10
	)
	return func(yield func([]byte, error) bool) {
		// held has been read and not yet yielded. It starts at offset.
		var held []byte
		offset := size
		for block := int64(firstBlock); offset > 0; block = min(2*block, largestBlock) {
			length := min(block, offset)
			offset -= length
			earlier := make([]byte, length, int(length)+len(held))
			if _, err := r.ReadAt(earlier, offset); err != nil {
				yield(nil, err)
				return
			}
			held = append(earlier, held...)

			for len(held) > 0 {
				start := bytes.LastIndexByte(held[:len(held)-1], '\n') + 1
				if start == 0 && offset > 0 {
					break // This line may begin in an earlier block.
				}
				if !yield(slices.Clip(held[start:]), nil) {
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
