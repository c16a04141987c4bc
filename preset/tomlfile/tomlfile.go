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

// Open takes data as an editor saved it. It refuses a document that is too large or too deep to parse cheaply.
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
	Key   string // dotted, such as "rule.path"
	Index int    // which table of an array of tables, from 0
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

// quotedContent is how the parser cites the file, which might hold a pasted key.
var quotedContent = regexp.MustCompile(`"[^"]{4,}"`)

var wrongType = regexp.MustCompile(`^toml: line (\d+) \(last key "(.*)"\): (incompatible types: )?`)

// Limited is a target of Decode that has limits of its own, on what its values would cost to use.
type Limited interface {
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
	return fmt.Errorf("%s:%d: %.200s", f.name, syntax.Position.Line, message)
}

// DecodeKnown fills into from another program's file, and passes over the keys that into has no field for.
func (f *File) DecodeKnown(into any) error {
	_, err := f.decode(into)
	return err
}

// Decode fills into. A key that into has no field for is an error, and so is a Limited value past its limits.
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
			continue // a query's keys are data, and their case counts
		}
		name := key.String()
		if other, ok := spellings[strings.ToLower(name)]; ok && other != name {
			return f.Locate(Errorf(name, "also written as %s; keep one spelling", other))
		}
		spellings[strings.ToLower(name)] = name
	}
	return nil
}

// checkLimited checks a decoded value against its own limits, if it has any.
func (f *File) checkLimited(into any) error {
	if limited, ok := into.(Limited); ok {
		if err := limited.CheckLimits(); err != nil {
			return f.Locate(err)
		}
	}
	return nil
}

// IsLocalTime reports whether a top-level key holds a date or time with no offset.
func (f *File) IsLocalTime(key string) bool {
	var values map[string]any
	_, _ = toml.Decode(f.text, &values)
	for name, value := range values {
		if t, ok := value.(time.Time); ok && strings.EqualFold(name, key) {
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

// lineOf finds key from the index-th table on, or else the table that lacks it.
func (f *File) lineOf(key string, index int) int {
	line, tableLine, tables := 1, 0, 0
	parent, _, _ := strings.Cut(key, ".")
	for _, s := range split(f.text) {
		if s.header && strings.EqualFold(s.table, parent) {
			if tables++; tables == index+1 {
				tableLine = line
			}
		}
		if s.defines(key) && (tables == 0 || tables > index) {
			return line
		}
		line += strings.Count(s.text, "\n")
	}
	return tableLine
}
