package audit

import (
	"errors"
	"time"
)

// Anchor is a copy of the chain's two ends, kept where an edit of the files cannot reach it.
// The chain alone cannot show that it was cut short, or rewritten whole.
type Anchor struct {
	// Mark is the last record that was anchored.
	Mark
	// Start is the last record that was pruned.
	Start Mark `json:"start,omitzero"`
	// Break is the first fault that was found. It stays even if the file is put back.
	Break string `json:"break,omitempty"`
}

// Anchors is where the anchor is kept.
type Anchors interface {
	// Load returns the anchor, which is zero if none has been saved.
	Load() (Anchor, error)
	// Save replaces the anchor.
	Save(Anchor) error
}

// Advance moves the anchor to the last record that this process wrote, if the chain leads there from the anchor.
// If it does not, the fault is saved in the anchor for Verify to report, and that is no error here.
// After an error the latest records are not anchored, and the caller should try again later.
func (l *Log) Advance(anchors Anchors) error {
	l.mu.Lock()
	own := l.written
	upToDate := l.anchored == own
	l.mu.Unlock()
	if upToDate {
		return nil
	}

	err := l.changeAnchor(anchors, func(anchor Anchor) (Anchor, error) { return l.advanced(anchor, own) })
	if err != nil {
		return err
	}
	l.mu.Lock()
	l.anchored = own
	l.mu.Unlock()
	return nil
}

// advanced returns what anchor must become in order to cover the record own.
func (l *Log) advanced(anchor Anchor, own Mark) (Anchor, error) {
	isPruned := own.Seq <= anchor.Start.Seq
	if anchor.Break != "" || anchor.Mark == own || isPruned {
		return anchor, nil
	}
	earlier := anchor.Mark
	later := own
	if own.Seq < anchor.Seq {
		// Another process has anchored a later record. The chain must still lead there from this process's record.
		earlier, later = later, earlier
	}
	_, err := l.checkChain(earlier, later, nil)
	if fault, ok := errors.AsType[brokenError](err); ok {
		anchor.Break = string(fault)
		return anchor, nil
	}
	anchor.Mark = later
	return anchor, err
}

// changeAnchor saves what change makes of the anchor, unless change fails.
func (l *Log) changeAnchor(anchors Anchors, change func(Anchor) (Anchor, error)) error {
	// The lock only keeps a slow process from moving the anchor back. The change goes ahead without it, since someone
	// could otherwise stop all anchoring by spoiling the lock's file.
	lock := l.newLock(l.path + ".anchor.lock")
	defer lock.Close()
	if err := lock.Acquire(time.Now().Add(lockPatience)); err == nil {
		defer lock.Release()
	}

	anchor, err := anchors.Load()
	if err != nil {
		return err
	}
	changed, err := change(anchor)
	if err != nil || changed == anchor {
		return err
	}
	return anchors.Save(changed)
}
