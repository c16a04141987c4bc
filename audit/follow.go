package audit

import (
	"context"
	"time"
)

// followInterval is how often Follow looks for new records.
const followInterval = 100 * time.Millisecond

// Follow calls emit with each row that f selects after page, as its call ends. That includes the rows of page that
// were unfinished. It returns nil when ctx ends, or else the first error from emit or from reading the log.
func (l *Log) Follow(ctx context.Context, page Page, f Filter, emit func(Row) error) error {
	reader := follower{log: l, filter: f, emit: emit, tip: page.tip, unfinished: map[uint64]Row{}}
	for _, row := range page.Rows {
		if row.Unfinished {
			reader.unfinished[row.Seq] = row
		}
	}
	for {
		if err := reader.readNewRecords(); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(followInterval):
		}
	}
}

// A follower is one Follow under way.
type follower struct {
	log    *Log
	filter Filter
	emit   func(Row) error
	// tip is the last record that was read.
	tip Mark
	// unfinished holds the selected rows that wait for their outcome, by number.
	unfinished map[uint64]Row
}

func (f *follower) readNewRecords() error {
	v, err := f.log.openView()
	if err != nil {
		return err
	}
	defer v.close()
	for line, err := range v.after(f.tip) {
		if err != nil {
			return err
		}
		r, err := decodeRecord(line.text)
		if err != nil {
			continue // A damaged line is for Verify to report.
		}
		f.tip = Mark{Seq: r.Seq, End: line.end}
		if err := f.add(r); err != nil {
			return err
		}
	}
	return nil
}

func (f *follower) add(r *record) error {
	if row, ok := f.unfinished[r.Ref]; ok {
		delete(f.unfinished, r.Ref)
		row.finish(r.Outcome)
		return f.emit(row)
	}
	if r.Ref != 0 || !f.filter.selects(r) {
		return nil
	}
	if r.Open {
		f.unfinished[r.Seq] = r.row()
		return nil
	}
	return f.emit(r.row())
}
