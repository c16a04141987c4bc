package db

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// freeBytes is the size up to which a result needs no share of the memory budget.
const freeBytes = 64 << 10

// smallResultBytes is the room that a table starts with.
const smallResultBytes = 512

// ErrFull means that a Result takes no more. The engine must stop reading rows, and go on as after a success.
var ErrFull = errors.New("the result is full")

// Result is what an agent gets of a statement: JSON that names the columns once and has a row on each line, or lines
// that an engine has made itself.
type Result struct {
	// Affected is the count of rows that a write changed, or -1 if the server does not say.
	Affected int64
	// Note is what else an agent must know to read the rows. It holds no value.
	Note string

	limit int
	// reserve waits for room for limit bytes. It is nil once it has been called.
	reserve func() error
	// mask takes the secrets out of a value, and redactions counts them.
	mask       func(value []byte) (clean []byte, count int)
	redactions int

	body       []byte
	hasColumns bool
	rows       int
	isFull     bool
}

// NewResult returns a result of at most limit bytes. It calls reserve, which may be nil, before it grows large.
func NewResult(limit int, reserve func() error) *Result {
	return &Result{Affected: -1, limit: limit, reserve: reserve}
}

// Room returns how many more bytes fit. An engine should not hold a row that is much larger.
func (r *Result) Room() int { return r.limit - len(r.body) }

// Scrub returns value without the secrets. The whole result is scrubbed later, so this is only for a value that the
// engine cuts, or encodes as hex or base64, beneath which an escaped secret would not be found.
func (r *Result) Scrub(value []byte) []byte {
	if r.mask == nil {
		return value
	}
	clean, count := r.mask(value)
	r.redactions += count
	return clean
}

// Columns starts a table. It is called at most once, before any row.
func (r *Result) Columns(names []string) (err error) {
	r.hasColumns = true
	r.body = append(slices.Grow(r.body, smallResultBytes), `{"columns":[`...)
	for i, name := range names {
		if i > 0 {
			r.body = append(r.body, ',')
		}
		if r.body, err = jsontext.AppendQuote(r.body, name); err != nil {
			return err
		}
	}
	r.body = append(r.body, `],"rows":[`...)
	return nil
}

// Row adds a row whole or not at all, so no value is ever cut. In a table a row is a JSON array. Otherwise it is a
// line, with no line end.
func (r *Result) Row(row []byte) error {
	if r.isFull || len(row) > r.Room() {
		return r.Overflow()
	}
	if r.reserve != nil && len(r.body)+len(row) > freeBytes {
		if err := r.reserve(); err != nil {
			return err
		}
		r.reserve = nil
	}
	if len(r.body)+len(row) >= cap(r.body) {
		// By itself, append grows a large slice by only a quarter, and so copies it many times.
		r.body = slices.Grow(r.body, max(len(row), min(len(r.body), r.Room())))
	}
	if r.hasColumns && r.rows > 0 {
		r.body = append(r.body, ',')
	}
	if len(r.body) > 0 {
		r.body = append(r.body, '\n')
	}
	r.body = append(r.body, row...)
	r.rows++
	return nil
}

// Overflow says that the next row does not fit. It returns ErrFull.
func (r *Result) Overflow() error {
	r.isFull = true
	return ErrFull
}

// Body returns all that has been added.
func (r *Result) Body() []byte {
	if r.hasColumns {
		return append(r.body, "]}"...)
	}
	return r.body
}

// counts says how many rows there were. It holds no value, so it is fit for the log too.
func (r *Result) counts() string {
	var parts []string
	if r.Affected >= 0 {
		parts = append(parts, countRows(r.Affected)+" changed")
	}
	if r.hasColumns {
		parts = append(parts, countRows(int64(r.rows)))
	}
	if r.isFull {
		parts = append(parts, fmt.Sprintf("stopped at the limit of %d bytes, and there is more", r.limit))
	}
	if r.Note != "" {
		parts = append(parts, r.Note)
	}
	return strings.Join(parts, "; ")
}

func countRows(count int64) string {
	if count == 1 {
		return "1 row"
	}
	return fmt.Sprintf("%d rows", count)
}
