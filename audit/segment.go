package audit

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// segmentSize is where the current file is set aside, under the number of its last record.
const segmentSize = 64 << 20

type segment struct {
	path string
	last uint64
}

func (l *Log) segmentPath(last uint64) string {
	return fmt.Sprintf("%s-%012d.jsonl", strings.TrimSuffix(l.path, ".jsonl"), last)
}

// segments lists the older files, oldest first.
func (l *Log) segments() (all []segment, err error) {
	entries, err := os.ReadDir(filepath.Dir(l.path))
	for _, entry := range entries {
		if s, ok := l.segmentNamed(entry.Name()); ok {
			all = append(all, s)
		}
	}
	return all, err
}

// segmentNamed reports whether a file of this name is one of the log's segments.
func (l *Log) segmentNamed(name string) (segment, bool) {
	number := strings.TrimSuffix(name[strings.LastIndex(name, "-")+1:], ".jsonl")
	last, err := strconv.ParseUint(number, 10, 64)
	path := l.segmentPath(last)
	return segment{path, last}, err == nil && filepath.Base(path) == name
}

// setAside renames the current file to the segment that ends at last. It needs the lock, and l.open must follow.
func (l *Log) setAside(last uint64) error {
	target := l.segmentPath(last)
	if _, err := os.Lstat(target); err == nil {
		return fmt.Errorf("%s is in the way", target)
	}
	return os.Rename(l.path, target)
}

// A view is the log's files at one moment.
type view struct {
	segments []segment
	current  *os.File // nil if there is none
}

// view opens the current file first, so that a roll cannot slip records past the reader.
func (l *Log) view() (v view, err error) {
	if v.current, err = openToRead(l.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return v, err
	}
	if v.segments, err = l.segments(); v.current == nil {
		return v, err
	}
	opened, _ := v.current.Stat()
	for i := len(v.segments) - 1; i >= max(len(v.segments)-2, 0); i-- {
		if info, err := os.Stat(v.segments[i].path); err == nil && os.SameFile(info, opened) {
			v.segments = v.segments[:i]
		}
	}
	return v, err
}

func (v view) close() {
	if v.current != nil {
		_ = v.current.Close() // it was only read
	}
}

// with calls use on the i-th file, of which the current one is the last.
func (v view) with(i int, use func(file *os.File, size int64) bool) (more bool, err error) {
	file := v.current
	if i < len(v.segments) {
		if file, err = openToRead(v.segments[i].path); err != nil {
			return false, err
		}
		defer file.Close()
	}
	if file == nil {
		return true, nil
	}
	size, err := file.Seek(0, io.SeekEnd)
	return err == nil && use(file, size), err
}

// A placed line knows where it ends in its file.
type placed struct {
	text []byte
	end  int64
}

// after yields the lines that follow mark.
func (v view) after(mark Mark) iter.Seq2[placed, error] {
	return func(yield func(placed, error) bool) {
		for i := range len(v.segments) + 1 {
			if i < len(v.segments) && v.segments[i].last <= mark.Seq {
				continue
			}
			more, err := v.with(i, func(file *os.File, _ int64) bool {
				var offset int64
				head := make([]byte, 64)
				if n, _ := file.ReadAt(head, 0); seqOf(head[:n]) <= mark.Seq {
					offset = mark.End // it is in this file
				}
				mark = Mark{}
				for line, err := range linesForward(io.NewSectionReader(file, offset, math.MaxInt64-offset)) {
					if offset += int64(len(line)); !yield(placed{line, offset}, err) {
						return false
					}
				}
				return true
			})
			if err != nil {
				yield(placed{}, err)
			}
			if !more {
				return
			}
		}
	}
}

// backward yields every whole line, last first.
func (v view) backward() iter.Seq2[placed, error] {
	return func(yield func(placed, error) bool) {
		for i := len(v.segments); i >= 0; i-- {
			more, err := v.with(i, func(file *os.File, end int64) bool {
				for line, err := range linesBackward(file, end) {
					if (err != nil || bytes.HasSuffix(line, []byte("\n"))) && !yield(placed{line, end}, err) {
						return false
					}
					end -= int64(len(line))
				}
				return true
			})
			if err != nil {
				yield(placed{}, err)
			}
			if !more {
				return
			}
		}
	}
}

// tip returns the last record, wherever it is.
func (v view) tip() (Mark, error) {
	for line, err := range v.backward() {
		if err != nil {
			return Mark{}, err
		}
		if f, err := unframe(line.text); err == nil {
			return f.mark(line.end), nil
		}
	}
	return Mark{}, nil
}
