package audit

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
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

func (r *record) row() Row {
	return Row{Seq: r.Seq, Time: r.Time, Intent: r.Intent, Outcome: r.Outcome, Unfinished: r.Open}
}

func (r *Row) finish(outcome Outcome) { r.Outcome, r.Unfinished = outcome, false }

// Page is what Read found.
type Page struct {
	Rows    []Row // oldest first
	Damaged int   // lines that were passed over because they are not records
	end     int64
}

// Read returns the newest rows that f selects. It reads from the end, so the log's size does not matter.
func (l *Log) Read(f Filter) (Page, error) {
	var page Page
	file, size, err := l.openToRead()
	if file == nil {
		return page, err
	}
	defer file.Close()
	page.end = size
	outcomes := map[uint64]Outcome{}
	for line, err := range linesBackward(file, size) {
		var r record
		switch {
		case err != nil:
			return page, err
		case !bytes.HasSuffix(line, []byte("\n")):
			page.end -= int64(len(line))
		case json.Unmarshal(line, &r) != nil || r.Version != formatVersion:
			page.Damaged++
		case r.Ref != 0:
			outcomes[r.Ref] = r.Outcome
		case f.admits(&r):
			row := r.row()
			if outcome, ok := outcomes[r.Seq]; ok {
				row.finish(outcome)
			}
			page.Rows = append(page.Rows, row)
		}
		delete(outcomes, r.Seq)
		if f.Last > 0 && len(page.Rows) == f.Last {
			break
		}
	}
	slices.Reverse(page.Rows)
	return page, nil
}

// openToRead returns no file and no error if nothing has been logged.
func (l *Log) openToRead() (*os.File, int64, error) {
	file, err := os.Open(l.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, 0, nil
	}
	if err != nil {
		return nil, 0, err
	}
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	return file, size, nil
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
	for offset := page.end; ; {
		var err error
		if offset, err = l.readOn(offset, take); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func (l *Log) readOn(offset int64, take func(*record) error) (int64, error) {
	file, size, err := l.openToRead()
	if file == nil {
		return 0, err
	}
	defer file.Close()
	if size < offset {
		offset = 0
	}
	for line, err := range linesForward(io.NewSectionReader(file, offset, math.MaxInt64-offset)) {
		var r record
		if err == nil && json.Unmarshal(line, &r) == nil {
			err = take(&r)
		}
		if err != nil {
			return offset, err
		}
		offset += int64(len(line))
	}
	return offset, nil
}
