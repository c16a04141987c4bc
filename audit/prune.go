package audit

import (
	"errors"
	"fmt"
	"time"
)

// Prune removes the segments that ended before a time, logs that with the intent by, and returns how many there were.
// It refuses a log that does not verify, since pruning would destroy the evidence. After another error, it is safe to
// prune again.
func (l *Log) Prune(before time.Time, by Intent, anchors Anchors) (removed int, err error) {
	err = l.changeAnchor(anchors, func(anchor Anchor) (Anchor, error) {
		tip, err := l.Verify(anchor, nil)
		if err != nil {
			return anchor, err
		}
		start, count, err := l.segmentsEndedBefore(before, anchor.Start)
		if err != nil || count == 0 {
			return anchor, err
		}
		by.Detail = fmt.Sprintf("removed the records up to %d", start.Seq)
		if err := l.append(&record{Intent: by}, true); err != nil {
			return anchor, err
		}
		removed = count
		return Anchor{Mark: tip, Start: start}, nil
	})
	return removed, errors.Join(err, l.removePruned(anchors))
}

// segmentsEndedBefore counts the segments after start that ended before a time, and returns the last record in them.
func (l *Log) segmentsEndedBefore(before time.Time, start Mark) (last Mark, count int, err error) {
	segments, err := l.segments()
	if err != nil {
		return Mark{}, 0, err
	}
	for _, s := range segments {
		if s.last <= start.Seq {
			continue // It is pruned already, though it could not be removed then. The start must not move back.
		}
		end, second, err := s.lastRecord()
		if err != nil {
			return Mark{}, 0, err
		}
		if second >= formatSecond(before) {
			break
		}
		last = end
		count++
	}
	return last, count, nil
}

// PruneAll removes every record, even from a log that does not verify. It starts the chain again with the intent by,
// whose detail names the fault if there was one. After an error, it is safe to prune again.
func (l *Log) PruneAll(by Intent, anchors Anchors) error {
	err := l.changeAnchor(anchors, func(anchor Anchor) (Anchor, error) {
		by.Detail = "removed all earlier records"
		if _, fault := l.Verify(anchor, nil); fault != nil {
			by.Detail += "; " + fault.Error()
		}
		var start Mark
		err := l.withTip(func(tip Mark) error {
			// The new chain starts past every number in use. Otherwise a running server would take it for its own
			// chain, cut short.
			start = Mark{Seq: max(tip.Seq, anchor.Seq) + 1, Hash: tip.Hash}
			return l.restartChain(start, by)
		})
		return Anchor{Mark: start, Start: start}, err
	})
	return errors.Join(err, l.removePruned(anchors))
}

// restartChain sets the current file aside, and writes first after start in a new one. It needs withTip's locks.
func (l *Log) restartChain(start Mark, first Intent) error {
	if err := l.setAside(start.Seq); err != nil {
		return fmt.Errorf("nothing was removed, since the log cannot be set aside: %w", err)
	}
	if _, _, err := l.open(); err != nil {
		return err
	}
	return l.write(&record{Intent: first}, start)
}

// removePruned removes the segments that lie before the saved anchor's start. Since the anchor is saved first, a crash
// leaves only files that Verify passes over.
func (l *Log) removePruned(anchors Anchors) error {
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
