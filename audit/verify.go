package audit

import (
	"errors"
	"fmt"
	"io"
	"time"
)

// ErrBroken means that the log is not what was written.
var ErrBroken = errors.New("the audit log has been altered")

// Anchor is a copy of the chain's tip, kept where a file edit cannot reach.
// The chain alone cannot show that it was cut short or rewritten whole.
type Anchor struct {
	Mark
	// Break is the first fault that was found. It stays, even if the file is put back.
	Break string `json:"break,omitempty"`
}

// Verify checks every record, and that the chain passes through the anchor. It returns the tip.
func (l *Log) Verify(anchor Anchor) (Mark, error) {
	tip, err := l.walk(Mark{}, anchor.Mark)
	if err == nil && anchor.Break != "" {
		err = fmt.Errorf("%w: earlier, %s", ErrBroken, anchor.Break)
	}
	return tip, err
}

// Advance moves the anchor to the last record that this process wrote, if the
// log leads there from the anchor. If it does not, the anchor keeps the fault.
func (l *Log) Advance(load func() (Anchor, error), save func(Anchor) error) error {
	l.mu.Lock()
	own := l.written
	l.mu.Unlock()
	if own.Seq == 0 {
		return nil
	}
	// The lock only keeps a slow process from moving the anchor back. Spoiling its file must not stop anchoring.
	if lock := newLock(l.path + ".anchor.lock"); acquire(lock, time.Now().Add(lockPatience)) == nil {
		defer lock.Close()
	}
	anchor, err := load()
	if err != nil || anchor.Break != "" || anchor.Mark == own {
		return err
	}
	first, last := anchor.Mark, own
	if own.Seq < anchor.Seq { // another process anchored a later record
		first, last = own, anchor.Mark
	}
	_, err = l.walk(first, last)
	if fault, ok := errors.AsType[brokenError](err); ok {
		return save(Anchor{Mark: anchor.Mark, Break: string(fault)})
	}
	if err != nil || last == anchor.Mark {
		return err
	}
	return save(Anchor{Mark: last})
}

type brokenError string

func (e brokenError) Error() string { return ErrBroken.Error() + ": " + string(e) }
func (brokenError) Unwrap() error   { return ErrBroken }

func broken(format string, args ...any) error { return brokenError(fmt.Sprintf(format, args...)) }

// walk checks the chain from tip to the end of the log, and that it passes through.
func (l *Log) walk(tip, through Mark) (Mark, error) {
	if tip.Seq == through.Seq && tip.Hash != through.Hash {
		return tip, broken("record %d is not the one that was written", tip.Seq)
	}
	file, size, err := l.openToRead()
	if err != nil {
		return tip, err
	}
	if file != nil {
		defer file.Close()
		for line, err := range linesForward(io.NewSectionReader(file, tip.End, max(size-tip.End, 0))) {
			if err != nil && !errors.Is(err, errLongLine) {
				return tip, err
			}
			if tip, err = step(tip, line); err != nil {
				return tip, err
			}
			if tip.Seq == through.Seq && tip.Hash != through.Hash {
				return tip, broken("record %d is not the one that was written; the log was rewritten", tip.Seq)
			}
		}
	}
	if tip.Seq < through.Seq {
		return tip, broken("it was cut short, and no longer reaches record %d", through.Seq)
	}
	return tip, nil
}

func step(tip Mark, line []byte) (Mark, error) {
	f, err := unframe(line)
	switch {
	case err != nil:
		return tip, broken("line %d: %v", tip.Seq+1, err)
	case f.seq != tip.Seq+1:
		return tip, broken("line %d holds record %d; records were removed or moved", tip.Seq+1, f.seq)
	case f.hash != link(tip.Hash, f.content):
		return tip, broken("line %d does not match its hash; it was changed", f.seq)
	}
	return Mark{Seq: f.seq, Hash: f.hash, End: tip.End + int64(len(line))}, nil
}
