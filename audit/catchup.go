package audit

import (
	"bytes"
	"fmt"
	"os"
)

// catchUp finds the chain's tip when this process was not the last to write, given the size of the current file.
// If a crash has left the last line torn, catchUp repairs it. It needs withTip's locks.
func (l *Log) catchUp(size int64) (Mark, error) {
	tip, torn, err := l.readTail(size)
	if err != nil {
		return Mark{}, err
	}
	if whole, err := parseFrame(append(torn, '\n')); err == nil {
		// The torn line lacks only its line end.
		_, err := l.file.WriteString("\n")
		return whole.mark(size + 1), err
	}

	if tip.Seq == 0 {
		// The file is new, so the chain goes on from the last segment.
		tip, err = l.tipOfSegments()
		if err != nil {
			return Mark{}, err
		}
	}
	if tip.Seq <= l.written.Seq {
		// If records have vanished, going on from this process's last one leaves the gap for Verify to find.
		tip = l.written
	}
	tip.End = size - int64(len(torn))
	if len(torn) == 0 {
		return tip, nil
	}
	return l.recordTornLine(torn, tip)
}

// readTail returns the current file's last record, without its End, and whatever follows the last line end.
// The mark is zero if the file has no record.
func (l *Log) readTail(size int64) (last Mark, torn []byte, err error) {
	for line, err := range linesBackward(l.file, size) {
		if err != nil {
			return Mark{}, nil, err
		}
		if !isWhole(line) {
			torn = bytes.Clone(line)
			continue
		}
		if framed, err := parseFrame(line); err == nil {
			return framed.mark(0), torn, nil
		}
	}
	return Mark{}, torn, nil
}

// tipOfSegments returns the last record of the older files, or the zero Mark if they have none.
func (l *Log) tipOfSegments() (Mark, error) {
	segments, err := l.segments()
	if err != nil {
		return Mark{}, err
	}
	for line, err := range (view{segments: segments}).backward() {
		if err != nil {
			return Mark{}, err
		}
		if framed, err := parseFrame(line.text); err == nil {
			return framed.mark(line.end), nil
		}
	}
	return Mark{}, nil
}

// recordTornLine replaces the torn line that follows tip with a record that quotes it, and returns the new tip.
func (l *Log) recordTornLine(torn []byte, tip Mark) (Mark, error) {
	if err := os.Truncate(l.path, tip.End); err != nil {
		return Mark{}, err
	}
	detail := fmt.Sprintf("a write was cut short after %d bytes: %s", len(torn), torn)
	if err := l.write(&record{Intent: Intent{Action: "audit.torn", Detail: detail}}, tip); err != nil {
		return Mark{}, err
	}
	return l.written, nil
}
