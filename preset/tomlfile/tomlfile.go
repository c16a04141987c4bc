// Package tomlfile reads TOML strictly, and edits it without losing comments.
package tomlfile

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/BurntSushi/toml"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// File is the text of a TOML document, and the name that errors call it.
type File struct {
	name string
	text string
}

// Open takes data as an editor saved it, in UTF-8 or, with a byte-order mark, UTF-16. It refuses a document that is too
// large or too deep to parse cheaply. Its errors and those of Decode name the file, and can be shown as they are.
func Open(name string, data []byte) (*File, error) {
	if len(data) > MaxSize {
		return nil, fmt.Errorf("%s: %w", name, errTooLarge)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(encoding.Nop.NewDecoder()), data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	file := &File{name: name, text: string(text)}
	if err := file.checkLimits(); err != nil {
		return nil, err
	}
	return file, nil
}

// Bytes returns the document as UTF-8.
func (f *File) Bytes() []byte { return []byte(f.text) }

// KeyError is a fault in one key's value.
type KeyError struct {
	// Key is dotted, such as "rule.path".
	Key string
	// Index says which table of an array of tables the key is in, from 0.
	Index int
	Err   error
}

func (e *KeyError) Error() string { return fmt.Sprintf("%.200s: %v", e.Key, e.Err) }
func (e *KeyError) Unwrap() error { return e.Err }

// ErrUnknownKey is the fault of a key that Decode has no field for.
var ErrUnknownKey = errors.New("unknown key")

// Errorf returns a KeyError for key.
func Errorf(key, format string, args ...any) error {
	return &KeyError{Key: key, Err: fmt.Errorf(format, args...)}
}

// quotedContent matches the parser's quotations from the file, which might hold a pasted secret.
var quotedContent = regexp.MustCompile(`"[^"]{4,}"`)

// wrongType matches the start of the library's message for a value of the wrong type. It captures the line and the key.
var wrongType = regexp.MustCompile(`^toml: line (\d+) \(last key "(.*)"\): (incompatible types: )?`)

// Limited is a struct for Decode that has limits of its own, on what its values would cost to use.
type Limited interface {
	// CheckLimits is called once the struct is filled. It should return a KeyError, so that the line can be named.
	CheckLimits() error
}

func (f *File) decode(into any) (toml.MetaData, error) {
	meta, err := toml.Decode(f.text, into)
	if err != nil {
		return meta, f.reword(err)
	}
	return meta, nil
}

// reword turns an error of the library's into one that names the file and the line, and quotes none of its content.
func (f *File) reword(err error) error {
	syntax, ok := errors.AsType[toml.ParseError](err)
	if !ok {
		message := wrongType.ReplaceAllString(err.Error(), "$1: $2: has the wrong type: ")
		return fmt.Errorf("%s:%.400s", f.name, message)
	}
	message := quotedContent.ReplaceAllString(syntax.Message, "other text")
	if strings.Contains(f.text, "\r") && !strings.Contains(f.text, "\n") {
		message = "its lines end in CR alone; save it with LF or CRLF"
	}
	line := syntax.Position.Line
	// For a fault at a CRLF, the library names the line before.
	if at := syntax.Position.Start; at >= 0 && at < len(f.text) && f.text[at] == '\r' {
		line = strings.Count(f.text[:at], "\n") + 1
	}
	return fmt.Errorf("%s:%d: %.200s", f.name, line, message)
}

// DecodeKnown fills into from another program's file, and passes over the keys that into has no field for.
func (f *File) DecodeKnown(into any) error {
	_, err := f.decode(into)
	return err
}

// Decode fills into. A key that into has no field for is an error, and so is a Limited value past its limits.
// If it fails, into may be partly filled, and the caller must not use it.
func (f *File) Decode(into any) error {
	meta, err := f.decode(into)
	if err != nil {
		return err
	}
	if err := f.checkKeys(&meta); err != nil {
		return err
	}
	return f.checkLimited(into)
}

// checkKeys refuses a key that was not decoded, and a key that is spelled in two ways.
func (f *File) checkKeys(meta *toml.MetaData) error {
	if unknown := meta.Undecoded(); len(unknown) > 0 {
		return f.Locate(&KeyError{Key: unknown[0].String(), Err: ErrUnknownKey})
	}
	// The decoder ignores letter case, and would pick one of two spellings at random.
	spellings := map[string]string{}
	for _, key := range meta.Keys() {
		if len(key) > 2 && strings.EqualFold(key[1], "query") {
			continue // A query's keys are data, and their case counts.
		}
		name := key.String()
		folded := strings.ToLower(name)
		other, seen := spellings[folded]
		if seen && other != name {
			return f.Locate(Errorf(name, "also written as %s; keep one spelling", other))
		}
		spellings[folded] = name
	}
	return nil
}

// checkLimited checks a decoded value against its own limits, if it has any.
func (f *File) checkLimited(into any) error {
	limited, ok := into.(Limited)
	if !ok {
		return nil
	}
	if err := limited.CheckLimits(); err != nil {
		return f.Locate(err)
	}
	return nil
}

// IsLocalTime reports whether a top-level key holds a date or time with no offset.
func (f *File) IsLocalTime(key string) bool {
	var values map[string]any
	_, _ = toml.Decode(f.text, &values) // A file that does not parse holds no time.
	for name, value := range values {
		t, isTime := value.(time.Time)
		if isTime && strings.EqualFold(name, key) {
			// The library gives such a value a zone of its own, such as "datetime-local".
			return strings.HasSuffix(t.Location().String(), "-local")
		}
	}
	return false
}

// Locate prefixes err with the file's name and, for a KeyError, the key's line.
func (f *File) Locate(err error) error {
	if fault, ok := errors.AsType[*KeyError](err); ok {
		if line := f.lineOf(fault.Key, fault.Index); line > 0 {
			return fmt.Errorf("%s:%d: %w", f.name, line, err)
		}
	}
	return fmt.Errorf("%s: %w", f.name, err)
}

// lineOf returns the line of key, from the index-th table of its array on. If the key is not there, it returns the
// line of that table's header, or else 0.
func (f *File) lineOf(key string, index int) int {
	table, _, _ := strings.Cut(key, ".")
	line := 1
	headerLine := 0
	headersSeen := 0
	for _, s := range split(f.text) {
		if s.isHeader && strings.EqualFold(s.table, table) {
			if headersSeen == index {
				headerLine = line
			}
			headersSeen++
		}
		inEarlierTable := 0 < headersSeen && headersSeen <= index
		if s.defines(key) && !inEarlierTable {
			return line
		}
		line += strings.Count(s.text, "\n")
	}
	return headerLine
}
