// Package hide masks a preset's hidden fields: the credentials that an API puts into otherwise harmless replies.
//
// It looks for the fields' names, and not for a format, so no fault elsewhere in a body can keep a field out of its
// sight. A body without a name passes untouched. A body with a name that cannot be accounted for is withheld.
package hide

import (
	"bytes"
	"errors"
	"strings"
	"sync"

	"github.com/warden/warden/broker/internal/scrub"
)

// ErrUnreadable is why a body is withheld.
var ErrUnreadable = errors.New("the body is withheld: it names one of the preset's hidden_fields, " +
	"and cannot be read there as JSON, so Warden cannot tell what to mask")

// ErrPartial is why a slice that Warden did not cut itself is withheld.
var ErrPartial = errors.New("the body is withheld: it is a part of a larger one, " +
	"and may start within a field that this preset does not show")

const (
	// reach is more than a name, however it is escaped, and the syntax on both sides of it.
	reach = 8 << 10
	// maxValue is how much of a stream can wait for the end of a hidden value.
	maxValue = 1 << 20
)

// maxFinders bounds the cache, since a caller's GraphQL aliases make new lists of names.
const maxFinders = 64

// finders holds a Scrubber for each list of names, since one takes longer to build than a small call.
var (
	findersMu sync.Mutex
	finders   = map[string]*scrub.Scrubber{}
)

func finderFor(names []string) *scrub.Scrubber {
	key := strings.Join(names, "\x00")
	findersMu.Lock()
	defer findersMu.Unlock()
	if finders[key] == nil {
		if len(finders) == maxFinders {
			clear(finders)
		}
		finders[key] = scrub.ForWords(names...)
	}
	return finders[key]
}

// Sizing says how long a mask is.
type Sizing int

const (
	// Plain masks are scrub.Mask.
	Plain Sizing = iota
	// AtLeast masks are as long as the value, but never shorter than scrub.Mask.
	AtLeast
	// Exact masks are as long as the value, for a body whose length has been announced.
	Exact
)

// Fields says what to mask in one reply.
type Fields struct {
	Names []string
	// OwnPath is the path that was asked for. A value that only repeats it is no credential, and stays: a client may
	// need it to ask for the next page.
	OwnPath string
}

// Bytes returns body with the values of fields masked, and how many there were.
func Bytes(body []byte, fields Fields, sizing Sizing) (masked []byte, count int, err error) {
	if len(fields.Names) == 0 {
		return body, 0, nil
	}
	w := NewWriter(nil, fields, sizing)
	// Most bodies have no name in them, and are not copied.
	for range w.finder.Matches(body, 0, len(body)) {
		w.text = body
		masked, err = w.mask(len(body), true)
		return masked, w.Count, err
	}
	return body, 0, nil
}

// Writer masks hidden fields in a stream. After ErrUnreadable the stream must be cut off.
type Writer struct {
	// Count is how many values have been masked.
	Count int

	dst    scrub.Flusher
	finder *scrub.Scrubber
	sizing Sizing
	// ownPath is Fields.OwnPath, in quotes.
	ownPath string

	// text[done:] has not been written yet. What is before it stays for a name's left side.
	text []byte
	done int
	// syntax has read text[:read].
	syntax syntax
	read   int
	out    []byte
}

// NewWriter returns a Writer that masks fields on their way to dst.
func NewWriter(dst scrub.Flusher, fields Fields, sizing Sizing) *Writer {
	return &Writer{dst: dst, finder: finderFor(fields.Names), sizing: sizing, ownPath: `"` + fields.OwnPath + `"`}
}

func (w *Writer) Write(p []byte) (int, error) {
	w.text = append(w.text, p...)
	if len(w.text)-w.done < 2*reach {
		return len(p), nil
	}
	return len(p), w.pass(len(w.text)-reach, false)
}

// Flush passes on every whole line, but for one whose hidden value has not ended.
func (w *Writer) Flush() error {
	lines := bytes.LastIndexAny(w.text, "\r\n") + 1
	if err := w.pass(max(lines, w.done), false); err != nil {
		return err
	}
	return w.dst.Flush()
}

// Close passes on the rest. It neither flushes nor closes dst.
func (w *Writer) Close() error { return w.pass(len(w.text), true) }

func (w *Writer) pass(limit int, last bool) error {
	masked, err := w.mask(limit, last)
	if err != nil {
		return err
	}
	if len(w.text)-w.done > maxValue {
		return ErrUnreadable
	}
	dropped := max(w.done-leftContext, 0)
	w.text = w.text[:copy(w.text, w.text[dropped:])]
	w.done -= dropped
	w.read = w.done
	_, err = w.dst.Write(masked)
	return err
}

// mask returns the text up to about limit, masked. It stops short at a field whose value has not all arrived, and
// goes further to the end of one that has. The result is valid until the next call.
func (w *Writer) mask(limit int, last bool) ([]byte, error) {
	w.out = w.out[:0]
	for start, end := range w.finder.Matches(w.text, w.done, limit) {
		if start < w.done {
			continue
		}
		w.readUpTo(start)
		found, err := examine(w.text, start, end, &w.syntax)
		if errors.Is(err, errIncomplete) && !last {
			limit = start
			break
		}
		if err != nil {
			return nil, ErrUnreadable
		}
		w.copyUpTo(end)
		if found.end > found.start && string(w.text[found.start:found.end]) != w.ownPath {
			w.copyUpTo(found.start)
			w.appendMask(found)
		}
	}
	w.copyUpTo(limit)
	w.readUpTo(w.done)
	if w.syntax.misled || last && w.syntax.reliedOn {
		return nil, ErrUnreadable
	}
	return w.out, nil
}

func (w *Writer) readUpTo(end int) {
	w.syntax.advance(w.text[w.read:end])
	w.read = end
}

func (w *Writer) copyUpTo(end int) {
	if end > w.done {
		w.out = append(w.out, w.text[w.done:end]...)
		w.done = end
	}
}

func (w *Writer) appendMask(v value) {
	const quotes = len(`""`)
	length := v.end - v.start
	switch {
	case v.withinString:
		w.out = scrub.AppendMask(w.out, w.maskLength(length))
	case w.text[v.start] == '{':
		w.appendObjectMask(length)
	case w.sizing == Exact && length < quotes: // A one-digit number leaves no room for a string.
		w.out = append(w.out, '0')
	default:
		w.out = append(w.out, '"')
		w.out = scrub.AppendMask(w.out, w.maskLength(length-quotes))
		w.out = append(w.out, '"')
	}
	w.done = v.end
	w.Count++
}

// appendObjectMask writes an object whose only key is the mask, since a typed client cannot decode a string there.
func (w *Writer) appendObjectMask(length int) {
	const (
		before = `{"`
		after  = `":null}`
	)
	room := length - len(before) - len(after)
	if w.sizing == Exact && room < 0 {
		w.out = append(w.out, "{"+strings.Repeat(" ", length-len("{}"))+"}"...)
		return
	}
	w.out = append(w.out, before...)
	w.out = scrub.AppendMask(w.out, w.maskLength(room))
	w.out = append(w.out, after...)
}

func (w *Writer) maskLength(valueLength int) int {
	switch w.sizing {
	case Exact:
		return valueLength
	case AtLeast:
		return max(valueLength, len(scrub.Mask))
	default:
		return len(scrub.Mask)
	}
}
