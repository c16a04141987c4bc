package audit

import (
	"bytes"
	"errors"
	"fmt"
)

// ErrBroken means that the log is not what was written.
var ErrBroken = errors.New("the audit log has been altered")

// A brokenError is an ErrBroken that says what is wrong.
type brokenError string

func (e brokenError) Error() string { return ErrBroken.Error() + ": " + string(e) }

func (brokenError) Unwrap() error { return ErrBroken }

func brokenf(format string, args ...any) error {
	return brokenError(fmt.Sprintf(format, args...))
}

// progressInterval is the number of records between two reports of progress.
const progressInterval = 1 << 15

// Verify checks every record, and that the chain passes through the anchor. It returns the last record.
// An ErrBroken means that the log was altered; any other error means that it could not be read, and proves nothing.
// If progress is not nil, it is told now and then what part is done, from 0 to 1.
func (l *Log) Verify(anchor Anchor, progress func(done float64)) (Mark, error) {
	tip, err := l.checkChain(anchor.Start, anchor.Mark, progress)
	if err == nil && anchor.Break != "" {
		return tip, fmt.Errorf("%w: earlier, %s", ErrBroken, anchor.Break)
	}
	return tip, err
}

// checkChain checks the records from the one after start to the end of the log, and that through is among them.
// It returns the last record that it found in order.
func (l *Log) checkChain(start, through Mark, progress func(done float64)) (Mark, error) {
	if start.Seq == through.Seq && start.Hash != through.Hash {
		return start, brokenf("record %d is not the one that was written", start.Seq)
	}
	v, err := l.openView()
	if err != nil {
		return start, err
	}
	defer v.close()

	chain := chainChecker{through: through, seq: start.Seq, hash: []byte(start.Hash), end: start.End}
	totalBytes := v.size()
	doneBytes := 0
	for line, err := range v.after(start) {
		if errors.Is(err, errLongLine) {
			return chain.tip(), brokenf("after record %d: %v", chain.seq, errNotRecord)
		}
		if err != nil {
			return chain.tip(), err
		}
		if err := chain.add(line); err != nil {
			return chain.tip(), err
		}
		doneBytes += len(line.text)
		if progress != nil && chain.seq%progressInterval == 0 {
			progress(min(float64(doneBytes)/float64(totalBytes), 1))
		}
	}
	if chain.seq < through.Seq {
		return chain.tip(), brokenf("it was cut short, and no longer reaches record %d", through.Seq)
	}
	return chain.tip(), nil
}

// A chainChecker follows the chain one line at a time.
type chainChecker struct {
	hasher hasher
	// through is a record that is known from elsewhere, and must be in the chain.
	through Mark

	// These describe the last record that was accepted. They are not a Mark, whose hash would be allocated each time.
	seq  uint64
	hash []byte
	end  int64
}

// add accepts line as the next record, or returns a brokenError.
func (c *chainChecker) add(line placedLine) error {
	next, err := parseFrame(line.text)
	switch {
	case err != nil:
		return brokenf("after record %d: %v", c.seq, err)
	case next.seq != c.seq+1:
		return brokenf("record %d follows record %d; records were removed or moved", next.seq, c.seq)
	case !bytes.Equal(next.hash, c.hasher.next(c.hash, next.content)):
		return brokenf("record %d does not match its hash; it was changed", next.seq)
	case next.seq == c.through.Seq && string(next.hash) != c.through.Hash:
		return brokenf("record %d is not the one that was written; the log was rewritten", next.seq)
	}
	c.seq = next.seq
	c.hash = append(c.hash[:0], next.hash...)
	c.end = line.end
	return nil
}

func (c *chainChecker) tip() Mark {
	return Mark{Seq: c.seq, Hash: string(c.hash), End: c.end}
}
