package audit

import (
	"errors"
	"io"
	"io/fs"
	"iter"
	"math"
	"os"
)

// A view is the log's files at one moment. It lets a reader go without a lock while others write, roll and prune.
// The files are numbered from 0, oldest first, and the current one comes after the segments.
type view struct {
	segments []segment
	// current is nil if there is no current file.
	current *os.File
}

// openView returns the log's files. Unless it fails, the caller must close the view.
func (l *Log) openView() (view, error) {
	// The current file is opened before the segments are listed. In the other order, a roll between the two steps
	// would hide a whole file from the reader.
	current, err := openToRead(l.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return view{}, err
	}
	v := view{current: current}
	v.segments, err = l.segments()
	if err != nil {
		v.close()
		return view{}, err
	}
	if current != nil {
		v.dropSegmentsFromCurrentOn()
	}
	return v, nil
}

// dropSegmentsFromCurrentOn keeps a file that was set aside just after it was opened from being read twice.
// Such a file is among the last two segments.
func (v *view) dropSegmentsFromCurrentOn() {
	currentInfo, _ := v.current.Stat() // Without it, no file is the same.
	for i := max(len(v.segments)-2, 0); i < len(v.segments); i++ {
		info, err := os.Stat(v.segments[i].path)
		if err == nil && os.SameFile(info, currentInfo) {
			v.segments = v.segments[:i]
			return
		}
	}
}

func (v view) close() {
	if v.current != nil {
		_ = v.current.Close() // It was only read.
	}
}

// readFile calls read with file number i and its size, unless that is a current file that does not exist.
// It reports whether the reader should go on to another file, which is what read returns.
func (v view) readFile(i int, read func(file *os.File, size int64) (more bool)) (more bool, err error) {
	file := v.current
	if i < len(v.segments) {
		file, err = openToRead(v.segments[i].path)
		if err != nil {
			return false, err
		}
		defer file.Close()
	}
	if file == nil {
		return true, nil
	}
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return false, err
	}
	return read(file, size), nil
}

// size adds up the files that can be read. It is good enough for showing progress.
func (v view) size() int64 {
	var total int64
	for i := range len(v.segments) + 1 {
		_, _ = v.readFile(i, func(_ *os.File, size int64) bool {
			total += size
			return true
		})
	}
	return total
}

// A placedLine is a line, and the offset in its file at which it ends.
type placedLine struct {
	text []byte
	end  int64
}

// after yields the whole lines that follow mark, each valid until the next. The caller must stop at an error.
func (v view) after(mark Mark) iter.Seq2[placedLine, error] {
	return func(yield func(placedLine, error) bool) {
		for i := range len(v.segments) + 1 {
			if i < len(v.segments) && v.segments[i].last <= mark.Seq {
				continue
			}
			more, err := v.readFile(i, func(file *os.File, _ int64) bool {
				offset := offsetAfter(file, mark)
				mark = Mark{} // Every later file is read from its start.
				return yieldForward(file, offset, yield)
			})
			if err != nil {
				yield(placedLine{}, err)
			}
			if !more {
				return
			}
		}
	}
}

// offsetAfter returns where the lines that follow mark start in file. That is 0 if mark is in an earlier file.
func offsetAfter(file *os.File, mark Mark) int64 {
	head := make([]byte, 64)
	n, _ := file.ReadAt(head, 0) // A short file is no fault, and any other error shows when the lines are read.
	if numberAfter(seqPrefix, head[:n]) > mark.Seq {
		return 0
	}
	return mark.End
}

func yieldForward(file *os.File, offset int64, yield func(placedLine, error) bool) (more bool) {
	for line, err := range linesForward(io.NewSectionReader(file, offset, math.MaxInt64-offset)) {
		offset += int64(len(line))
		if !yield(placedLine{text: line, end: offset}, err) {
			return false
		}
	}
	return true
}

// backward yields every whole line, last first. The caller must stop at an error.
func (v view) backward() iter.Seq2[placedLine, error] {
	return func(yield func(placedLine, error) bool) {
		for i := len(v.segments); i >= 0; i-- {
			more, err := v.readFile(i, func(file *os.File, size int64) bool {
				return yieldBackward(file, size, yield)
			})
			if err != nil {
				yield(placedLine{}, err)
			}
			if !more {
				return
			}
		}
	}
}

func yieldBackward(file *os.File, end int64, yield func(placedLine, error) bool) (more bool) {
	for line, err := range linesBackward(file, end) {
		placed := placedLine{text: line, end: end}
		end -= int64(len(line))
		if err == nil && !isWhole(line) {
			continue
		}
		if !yield(placed, err) {
			return false
		}
	}
	return true
}
