package audit

import (
	"errors"
	"fmt"
	"os"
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
			if next, err := l.roll(start); err != nil || next.End != 0 {
				return errors.Join(err, errors.New("the log cannot be set aside"))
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
	segments, err := l.segments()
	for _, s := range segments {
		if s.last <= anchor.Start.Seq {
			err = errors.Join(err, os.Remove(s.path))
		}
	}
	return err
}
