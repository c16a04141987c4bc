package audit

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
)

// Row is an intent joined with its outcome.
type Row struct {
	Seq  uint64    `json:"seq"`
	Time time.Time `json:"time"`
	Intent
	Outcome
	// Unfinished marks a call that is in flight, or whose process died. It may have been sent.
	Unfinished bool `json:"unfinished,omitzero"`
}

// Filter selects rows. Its zero value selects them all.
type Filter struct {
	Last     int
	Since    time.Time
	Preset   string
	Decision Decision
}

func (f Filter) admits(r *record) bool {
	return !r.Time.Before(f.Since) && (f.Preset == "" || f.Preset == r.Preset) && (f.Decision == "" || f.Decision == r.Decision)
}

// sieve returns a quick test that every line which f admits passes, so that the others need no decoding.
func (f Filter) sieve() func(frame) bool {
	var needed [][]byte
	for key, value := range map[string]string{"preset": f.Preset, "decision": string(f.Decision)} {
		if quoted, err := json.Marshal(value); err == nil && value != "" {
			needed = append(needed, append([]byte(`"`+key+`":`), quoted...))
		}
	}
	since := second(f.Since)
	return func(line frame) bool {
		return string(line.second) >= since && !slices.ContainsFunc(needed, func(text []byte) bool { return !bytes.Contains(line.content, text) })
	}
}

func (r *record) row() Row {
	return Row{Seq: r.Seq, Time: r.Time, Intent: r.Intent, Outcome: r.Outcome, Unfinished: r.Open}
}

func (r *Row) finish(outcome Outcome) { r.Outcome, r.Unfinished = outcome, false }

// Page is what Read found.
type Page struct {
	Rows    []Row // oldest first
	Damaged int   // lines that were passed over because they are not records
	tip     Mark
}

// clockSlack is how far a clock may have been set back without hiding rows from Since.
const clockSlack = 26 * time.Hour

// Read returns the newest rows that f selects. It reads from the end, and only as far as it must.
func (l *Log) Read(f Filter) (page Page, err error) {
	v, err := l.view()
	defer v.close()
	if err != nil {
		return page, err
	}
	passes, oldest := f.sieve(), second(f.Since.Add(-clockSlack))
	outcomes := map[uint64][]byte{}
	for line, err := range v.backward() {
		if err != nil {
			return page, err
		}
		framed, err := unframe(line.text)
		if err == nil && page.tip.Seq == 0 {
			page.tip = Mark{Seq: framed.seq, End: line.end}
		}
		var r *record
		if err == nil && framed.ref == 0 && passes(framed) {
			r, err = decodeRecord(line.text)
		}
		switch {
		case err == nil && framed.ref != 0:
			outcomes[framed.ref] = bytes.Clone(line.text)
		case err == nil && !passes(framed):
		case err != nil:
			page.Damaged++
		case f.admits(r):
			row := r.row()
			if ended, err := decodeRecord(outcomes[r.Seq]); err == nil {
				row.finish(ended.Outcome)
			}
			page.Rows = append(page.Rows, row)
		}
		if delete(outcomes, framed.seq); f.Last > 0 && len(page.Rows) == f.Last || err == nil && string(framed.second) < oldest {
			break
		}
	}
	slices.Reverse(page.Rows)
	return page, nil
}

// Follow passes on each row after page as its call ends, until ctx does.
func (l *Log) Follow(ctx context.Context, page Page, f Filter, emit func(Row) error) error {
	open := map[uint64]Row{}
	for _, row := range page.Rows {
		if row.Unfinished {
			open[row.Seq] = row
		}
	}
	take := func(r *record) error {
		row, ends := open[r.Ref]
		switch {
		case ends:
			delete(open, r.Ref)
			row.finish(r.Outcome)
			return emit(row)
		case r.Ref != 0 || !f.admits(r):
			return nil
		case r.Open:
			open[r.Seq] = r.row()
			return nil
		default:
			return emit(r.row())
		}
	}
	for tip := page.tip; ; {
		if err := l.readOn(&tip, take); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func (l *Log) readOn(tip *Mark, take func(*record) error) error {
	v, err := l.view()
	defer v.close()
	if err != nil {
		return err
	}
	for line, err := range v.after(*tip) {
		if r, damage := decodeRecord(line.text); err == nil && damage == nil {
			*tip, err = Mark{Seq: r.Seq, End: line.end}, take(r)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
