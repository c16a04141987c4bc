package audit

import (
	"bytes"
	"slices"
	"time"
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

func (r *record) row() Row {
	return Row{Seq: r.Seq, Time: r.Time, Intent: r.Intent, Outcome: r.Outcome, Unfinished: r.Open}
}

func (r *Row) finish(outcome Outcome) {
	r.Outcome = outcome
	r.Unfinished = false
}

// Page is what Read found.
type Page struct {
	// Rows are the selected rows, oldest first.
	Rows []Row
	// Damaged counts the lines that were passed over because they are not records.
	Damaged int
	// tip is the newest record, selected or not, after which Follow goes on.
	tip Mark
}

// clockSlack is how far a clock may have been set back without hiding rows from a Filter's Since.
const clockSlack = 26 * time.Hour

// Read returns the newest rows that f selects. It reads from the end, and only as far as it must.
// It does not check the chain, which is Verify's job. If it fails, the page is empty.
func (l *Log) Read(f Filter) (Page, error) {
	v, err := l.openView()
	if err != nil {
		return Page{}, err
	}
	defer v.close()

	reader := pageReader{filter: f, prefilter: newPrefilter(f), outcomes: map[uint64][]byte{}}
	oldest := formatSecond(f.Since.Add(-clockSlack))
	depth := 0
	for line, err := range v.backward() {
		if err != nil {
			return Page{}, err
		}
		depth++
		if f.Depth > 0 && depth > f.Depth {
			break
		}
		framed, err := parseFrame(line.text)
		if err != nil {
			reader.page.Damaged++
			continue
		}
		reader.add(line, framed)
		isFull := f.Last > 0 && len(reader.page.Rows) == f.Last
		if isFull || string(framed.second) < oldest {
			break
		}
	}
	slices.Reverse(reader.page.Rows)
	return reader.page, nil
}

// A pageReader collects rows from lines that come last first, so it meets each outcome before its intent.
type pageReader struct {
	filter    Filter
	prefilter prefilter
	page      Page
	// outcomes holds the lines of the outcomes that wait for their intent, by the intent's number.
	// Each is decoded only if its intent is selected.
	outcomes map[uint64][]byte
}

func (p *pageReader) add(line placedLine, framed frame) {
	if p.page.tip.Seq == 0 {
		p.page.tip = framed.mark(line.end)
	}
	if framed.ref != 0 {
		p.outcomes[framed.ref] = bytes.Clone(line.text)
		return
	}
	outcomeLine, hasOutcome := p.outcomes[framed.seq]
	delete(p.outcomes, framed.seq)
	if p.prefilter.rulesOut(framed) {
		return
	}

	intent, err := decodeRecord(line.text)
	if err != nil {
		p.page.Damaged++
		return
	}
	if !p.filter.selects(intent) {
		return
	}
	row := intent.row()
	if hasOutcome {
		// If the outcome is damaged, the row stays unfinished.
		if ended, err := decodeRecord(outcomeLine); err == nil {
			row.finish(ended.Outcome)
		}
	}
	p.page.Rows = append(p.page.Rows, row)
}
