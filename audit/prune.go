package audit

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// Prune removes the segments that ended before a time, and logs that as by. It
// refuses a log that does not verify, since that would destroy the evidence.
func (l *Log) Prune(before time.Time, by Intent, anchors Anchors) (removed int, err error) {
	err = l.withAnchor(anchors, func(anchor Anchor) (Anchor, error) {
		tip, err := l.Verify(anchor, nil)
		if err != nil {
			return anchor, err
		}
		segments, err := l.segments()
		start := anchor.Start
		for _, s := range segments {
			if s.last <= anchor.Start.Seq {
				continue // It is pruned already, though it could not be removed then. The start must not move back.
			}
			last, ended, unreadable := endOf(s)
			if err = errors.Join(err, unreadable); err != nil || ended >= second(before) {
				break
			}
			start = last
			removed++
		}
		if err != nil || removed == 0 {
			return anchor, err
		}
		by.Detail = fmt.Sprintf("removed the records up to %d", start.Seq)
		return Anchor{Mark: tip, Start: start}, l.append(&record{Intent: by}, true)
	})
	return removed, errors.Join(err, l.removeUpToStart(anchors))
}

func endOf(s segment) (last Mark, second string, err error) {
	for line, err := range (view{segments: []segment{s}}).backward() {
		f, unframed := unframe(line.text)
		return f.mark(line.end), string(f.second), errors.Join(err, unframed)
	}
	return last, "", fmt.Errorf("%s is empty", s.path)
}

// PruneAll removes every record, whole or not, and starts the chain again with one that says so.
func (l *Log) PruneAll(by Intent, anchors Anchors) error {
	err := l.withAnchor(anchors, func(anchor Anchor) (Anchor, error) {
		_, fault := l.Verify(anchor, nil)
		var start Mark
		err := l.locked(func(tip Mark) error {
			// Past every number in use, so that no running server takes the new chain for its own, cut short.
			start = Mark{Seq: max(tip.Seq, anchor.Seq) + 1, Hash: tip.Hash}
			if by.Detail = "removed all earlier records"; fault != nil {
				by.Detail += "; " + fault.Error()
			}
			if err := l.setAside(start.Seq); err != nil {
				return fmt.Errorf("nothing was removed, since the log cannot be set aside: %w", err)
			}
			if _, _, err := l.open(); err != nil {
				return err
			}
			return l.write(&record{Intent: by}, start)
		})
		return Anchor{Mark: start, Start: start}, err
	})
	return errors.Join(err, l.removeUpToStart(anchors))
}

// removeUpToStart comes after the anchor is saved, so a crash leaves only files that verify passes over.
func (l *Log) removeUpToStart(anchors Anchors) error {
	anchor, err := anchors.Load()
	if err != nil {
		return err
	}
	l.removeLeftovers()
	segments, err := l.segments()
	for _, s := range segments {
		if s.last <= anchor.Start.Seq {
			err = errors.Join(err, s.remove())
		}
	}
	return err
}

const removedSuffix = ".removed"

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
		name, removed := strings.CutSuffix(entry.Name(), removedSuffix)
		if _, ours := l.segmentNamed(name); removed && ours {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}
