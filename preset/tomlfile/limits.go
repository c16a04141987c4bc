package tomlfile

import (
	"errors"
	"fmt"
	"strings"
)

// MaxSize is the size of the largest file that Open accepts.
const MaxSize = 1 << 20

// The library recurses for each bracket, and builds the full dotted name of each key, of each of its parents and
// of each list. Without these limits a file of a few kilobytes takes gigabytes.
const (
	maxDepth     = 32
	maxItems     = 100_000
	maxNameBytes = 4 << 20
)

var (
	errTooLarge  = errors.New("the file is larger than 1 MiB")
	errTooDeep   = fmt.Errorf("keys, tables and lists are nested more than %d deep", maxDepth)
	errTooMany   = errors.New("the file has more than 100,000 keys and values")
	errLongNames = errors.New("the keys' names, written out in full, add up to more than 4 MiB")
)

// checkLimits refuses a text that would cost too much to parse. It must pass before the library sees the text.
func (f *File) checkLimits() error {
	if len(f.text) > MaxSize {
		return fmt.Errorf("%s: %w", f.name, errTooLarge)
	}
	var m meter
	for t := range tokens(f.text) {
		m.add(f.text, t)
		if err := m.check(); err != nil {
			line := 1 + strings.Count(f.text[:t.start], "\n")
			return fmt.Errorf("%s:%d: %w", f.name, line, err)
		}
	}
	return nil
}

// A place is a position in the document's tree.
type place struct {
	depth int
	// nameBytes is the length of its full dotted name.
	nameBytes int
	// inValue means that words here are values, and not parts of a key.
	inValue bool
}

// A meter adds up what the library would have to build.
type meter struct {
	current place
	// table is where each key under the last header starts.
	table place
	// brackets holds, for each open list or inline table, where each of its items starts.
	brackets []place
	inHeader bool

	// These are the totals so far.
	items     int
	nameBytes int
}

// add takes in the next token of text.
func (m *meter) add(text string, t token) {
	switch t.kind {
	case word:
		if !m.current.inValue {
			m.current.depth++
			m.current.nameBytes += t.end - t.start + len(".")
		}
		m.countItem()
	case equals:
		m.current.inValue = true
	case opening:
		m.open(text[t.start])
		m.countItem()
	case comma:
		m.nextItem()
	case closing:
		m.close()
	case newline:
		if len(m.brackets) == 0 {
			m.current = m.table
			m.inHeader = false
		}
	}
}

// countItem adds one key part, value or bracket at the current place to the totals.
func (m *meter) countItem() {
	m.items++
	m.nameBytes += m.current.nameBytes
}

func (m *meter) open(bracket byte) {
	if len(m.brackets) == 0 && !m.current.inValue {
		// A bracket where a key would start opens a header, which names its table from the top.
		m.inHeader = true
		m.current = place{}
	}
	if bracket == '{' {
		m.current.inValue = false
	} else if !m.inHeader {
		m.current.depth++
	}
	m.brackets = append(m.brackets, m.current)
}

func (m *meter) nextItem() {
	if len(m.brackets) > 0 {
		m.current = m.brackets[len(m.brackets)-1]
	}
}

func (m *meter) close() {
	if len(m.brackets) > 0 {
		m.brackets = m.brackets[:len(m.brackets)-1]
	}
	if m.inHeader {
		m.table = m.current
	}
}

func (m *meter) check() error {
	switch {
	case m.current.depth > maxDepth || len(m.brackets) > maxDepth:
		return errTooDeep
	case m.items > maxItems:
		return errTooMany
	case m.nameBytes > maxNameBytes:
		return errLongNames
	default:
		return nil
	}
}
