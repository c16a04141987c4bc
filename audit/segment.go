package audit

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

const (
	// segmentSize is the size at which the current file is set aside as a segment.
	segmentSize = 64 << 20
	extension   = ".jsonl"
	// removedSuffix is added to a segment's name just before it is removed.
	removedSuffix = ".removed"
)

// A segment is one of the log's older files, to which nothing more is written.
type segment struct {
	path string
	// last is the number of its last record, which is also in its name.
	last uint64
}

func (l *Log) segmentPath(last uint64) string {
	return fmt.Sprintf("%s-%012d%s", strings.TrimSuffix(l.path, extension), last, extension)
}

// segments lists the segments, oldest first. An error comes with those that were found before it.
func (l *Log) segments() ([]segment, error) {
	entries, err := os.ReadDir(filepath.Dir(l.path))
	var all []segment
	for _, entry := range entries {
		if s, ok := l.segmentNamed(entry.Name()); ok {
			all = append(all, s)
		}
	}
	return all, err
}

// segmentNamed returns the segment that has this file name, or false if no segment of this log could have it.
func (l *Log) segmentNamed(name string) (segment, bool) {
	afterHyphen := name[strings.LastIndex(name, "-")+1:]
	last, err := strconv.ParseUint(strings.TrimSuffix(afterHyphen, extension), 10, 64)
	if err != nil {
		return segment{}, false
	}
	path := l.segmentPath(last)
	return segment{path: path, last: last}, filepath.Base(path) == name
}

// setAside renames the current file to the segment that ends at last, and never replaces one.
// It needs withTip's locks, and l.open must follow.
func (l *Log) setAside(last uint64) error {
	path := l.segmentPath(last)
	if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("%s is in the way", path)
	}
	return os.Rename(l.path, path)
}

// lastRecord returns the segment's last record, and its time as formatSecond writes it.
func (s segment) lastRecord() (last Mark, second string, err error) {
	for line, err := range (view{segments: []segment{s}}).backward() {
		if err != nil {
			return Mark{}, "", err
		}
		framed, err := parseFrame(line.text)
		return framed.mark(line.end), string(framed.second), err
	}
	return Mark{}, "", fmt.Errorf("%s is empty", s.path)
}

// remove renames the segment first. Windows can go on listing a removed file until an idle server closes it,
// and a reader would fail on it.
func (s segment) remove() error {
	err := os.Rename(s.path, s.path+removedSuffix)
	if err == nil {
		err = os.Remove(s.path + removedSuffix)
	}
	if err != nil {
		return fmt.Errorf("pruned records are still on the disk, so prune again: %w", err)
	}
	return nil
}

// removeLeftovers finishes removals that were interrupted. It ignores failures, which are what Windows gives for
// a file that is removed already.
func (l *Log) removeLeftovers() {
	dir := filepath.Dir(l.path)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		name, wasRenamed := strings.CutSuffix(entry.Name(), removedSuffix)
		_, isSegment := l.segmentNamed(name)
		if wasRenamed && isSegment {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}
