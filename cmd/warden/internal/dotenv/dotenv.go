// Package dotenv reads a .env file entry by entry.
//
// The format has no standard, and its readers disagree. An entry gets a value only if it can be read in one way,
// and any other is skipped with the reason. No reason or error quotes the file.
//
// The values are those of Docker Compose's reader. That library gives no positions, stops at the first odd line and
// guesses where others differ, so this package cuts the file into entries and hands it only the clear ones.
package dotenv

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxFileBytes = 1 << 20
	maxEntries   = 10_000
	// maxExpandedBytes bounds all that the file's $NAME references insert.
	maxExpandedBytes = 1 << 20
)

// File is a .env file that has been read.
type File struct {
	// Text is the file without a byte-order mark, and as UTF-8 if it was UTF-16. Nothing else in it is changed.
	Text string
	// Entries are in the file's order. Between them are only comments, spaces and line ends.
	Entries []Entry
}

// Span is the part Text[Start:End] of a File.
type Span struct{ Start, End int }

// Entry is one NAME=VALUE, or text that stands where one should be.
type Entry struct {
	// Name is empty if the text is not NAME=VALUE.
	Name string
	// Value is without its quotes, and expanded. It is empty if the entry is skipped.
	Value string
	// Skipped says why the entry has no value, or is nil.
	Skipped error
	// ReplacedOn is the line of the next entry with this name, or 0. The last one counts.
	ReplacedOn int

	// Line is where the entry starts, from 1.
	Line int
	// Span runs from the name, or the "export" before it, to the end of ValueSpan.
	Span Span
	// ValueSpan is the value as written, with its quotes and without its comment.
	// If the value's end is unclear it takes in the rest of the line, and with no Name it is all of Span.
	ValueSpan Span
}

// Read reads a whole file. It fails only if r does, or the file is not text or is past a limit.
func Read(r io.Reader) (File, error) {
	decoded := transform.NewReader(r, unicode.BOMOverride(encoding.Nop.NewDecoder()))
	data, err := io.ReadAll(io.LimitReader(decoded, maxFileBytes+1))
	if err != nil {
		return File{}, err
	}
	if len(data) > maxFileBytes {
		return File{}, errors.New("the file is larger than 1 MiB")
	}
	text := string(data)
	if strings.Contains(text, "\x00") {
		return File{}, errors.New("the file is not text, or is UTF-16 with no byte-order mark; save it as UTF-8")
	}
	entries, err := split(text)
	if err != nil {
		return File{}, err
	}
	file := File{Text: text, Entries: entries}
	if err := file.evaluate(); err != nil {
		return File{}, err
	}
	return file, nil
}

// evaluate gives each entry its value, from the top down.
func (f *File) evaluate() error {
	above := scope{entries: map[string]*Entry{}}
	for i := range f.Entries {
		entry := &f.Entries[i]
		if entry.Skipped == nil {
			entry.Value, entry.Skipped = above.decode(f.Text[entry.ValueSpan.Start:entry.ValueSpan.End])
		}
		if above.expandedBytes > maxExpandedBytes {
			return fmt.Errorf("by line %d, its $NAME references expand to more than 1 MiB", entry.Line)
		}
		if entry.Name == "" {
			continue
		}
		if earlier, ok := above.entries[entry.Name]; ok {
			earlier.ReplacedOn = entry.Line
		}
		above.entries[entry.Name] = entry
	}
	return nil
}
