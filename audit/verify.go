package audit

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"time"
)

// ErrBroken means that the log is not what was written.
var ErrBroken = errors.New("the audit log has been altered")

// Anchor is a copy of the chain's ends, kept where a file edit cannot reach.
// The chain alone cannot show that it was cut short or rewritten whole.
type Anchor struct {
	Mark
	// Start is the last record that was pruned.
	Start Mark `json:"start,omitzero"`
	// Break is the first fault that was found. It stays, even if the file is put back.
	Break string `json:"break,omitempty"`
}

// Anchors is where the anchor is kept.
type Anchors interface {
	Load() (Anchor, error)
	Save(Anchor) error
}

// Verify checks every record, and that the chain passes through the anchor. It
// returns the tip. progress, if set, hears now and then what part is done.
func (l *Log) Verify(anchor Anchor, progress func(done float64)) (Mark, error) {
	tip, err := l.walk(anchor.Start, anchor.Mark, progress)
	if err == nil && anchor.Break != "" {
		err = fmt.Errorf("%w: earlier, %s", ErrBroken, anchor.Break)
	}
	return tip, err
}

func (l *Log) withAnchor(anchors Anchors, change func(Anchor) (Anchor, error)) error {
	// The lock only keeps a slow process from moving the anchor back. Spoiling its file must not stop anchoring.
	lock := l.newLock(l.path + ".anchor.lock")
	defer lock.Close()
	if lock.Acquire(time.Now().Add(lockPatience)) == nil {
		defer lock.Release()
	}
	anchor, err := anchors.Load()
	if err != nil {
		return err
	}
	next, err := change(anchor)
	if err != nil || next == anchor {
		return err
	}
	return anchors.Save(next)
}

// Advance moves the anchor to the last record that this process wrote, if the
// log leads there from the anchor. If it does not, the anchor keeps the fault.
func (l *Log) Advance(anchors Anchors) error {
	l.mu.Lock()
	own, done := l.written, l.written == l.anchored
	l.mu.Unlock()
	if done {
		return nil
	}
	err := l.withAnchor(anchors, func(anchor Anchor) (Anchor, error) {
		if anchor.Break != "" || anchor.Mark == own || own.Seq <= anchor.Start.Seq {
			return anchor, nil
		}
		first, last := anchor.Mark, own
		if own.Seq < anchor.Seq { // another process anchored a later record
			first, last = own, anchor.Mark
		}
		_, err := l.walk(first, last, nil)
		if fault, ok := errors.AsType[brokenError](err); ok {
			anchor.Break = string(fault)
			return anchor, nil
		}
		anchor.Mark = last
		return anchor, err
	})
	if err == nil {
		l.mu.Lock()
		l.anchored = own
		l.mu.Unlock()
	}
	return err
}

type brokenError string

func (e brokenError) Error() string { return ErrBroken.Error() + ": " + string(e) }
func (brokenError) Unwrap() error   { return ErrBroken }

func broken(format string, args ...any) error { return brokenError(fmt.Sprintf(format, args...)) }

// walk checks the chain from tip to the end of the log, and that it passes through.
func (l *Log) walk(tip, through Mark, progress func(float64)) (Mark, error) {
	if tip.Seq == through.Seq && tip.Hash != through.Hash {
		return tip, broken("record %d is not the one that was written", tip.Seq)
	}
	v, err := l.view()
	defer v.close()
	if err != nil {
		return tip, err
	}
	var chain linker
	hash, done, total := []byte(tip.Hash), 0, v.size()
	for line, err := range v.after(tip) {
		if err != nil && !errors.Is(err, errLongLine) {
			return tip, err
		}
		switch f, err := unframe(line.text); {
		case err != nil:
			return tip, broken("after record %d: %v", tip.Seq, err)
		case f.seq != tip.Seq+1:
			return tip, broken("record %d follows record %d; records were removed or moved", f.seq, tip.Seq)
		case !bytes.Equal(f.hash, chain.link(hash, f.content)):
			return tip, broken("record %d does not match its hash; it was changed", f.seq)
		case f.seq == through.Seq && string(f.hash) != through.Hash:
			return tip, broken("record %d is not the one that was written; the log was rewritten", f.seq)
		default:
			tip.Seq, tip.End, hash = f.seq, line.end, append(hash[:0], f.hash...)
		}
		if done += len(line.text); progress != nil && tip.Seq%(1<<15) == 0 {
			progress(min(float64(done)/float64(total), 1))
		}
	}
	if tip.Hash = string(hash); tip.Seq < through.Seq {
		return tip, broken("it was cut short, and no longer reaches record %d", through.Seq)
	}
	return tip, nil
}

func (v view) size() (total int64) {
	for i := range len(v.segments) + 1 {
		_, _ = v.with(i, func(_ *os.File, size int64) bool { total += size; return true }) // it is only for the progress
	}
	return total
}
