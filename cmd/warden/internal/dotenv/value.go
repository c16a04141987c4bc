package dotenv

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	compose "github.com/compose-spec/compose-go/v2/dotenv"
)

var (
	errNotUTF8   = errors.New("it is not UTF-8 text; save the file as UTF-8")
	errOddQuotes = errors.New("it is in backticks or curly quotes; put the value in single quotes")
	errBackslash = errors.New("programs differ on what its backslash means; put the value in single quotes")
	errLastSlash = errors.New(`programs differ on a \' at its end; use double quotes, and \\ for each backslash`)
	errDollar    = errors.New(`it has a "$" that is not $NAME or ${NAME} of a key set above; ` +
		"put the value in single quotes")
)

// A scope holds the entries above the one that is being read. The process's environment is never used.
type scope struct {
	entries       map[string]*Entry
	expandedBytes int
}

// decode returns the value that is written so, or why it cannot be read in one way.
func (s *scope) decode(written string) (string, error) {
	if written == "" {
		return "", nil
	}
	if err := checkClear(written); err != nil {
		return "", err
	}
	var unresolved error
	lookup := func(name string) (string, bool) {
		value, err := s.resolve(name)
		if unresolved == nil {
			unresolved = err
		}
		// The library would log a name that is not set, and it may be part of a password.
		return value, true
	}
	values, err := compose.UnmarshalWithLookup("K="+withLineFeeds(written), lookup)
	if err != nil {
		return "", errNotAnEntry // The library's error quotes the value.
	}
	if unresolved != nil {
		return "", unresolved
	}
	return values["K"], nil
}

func (s *scope) resolve(name string) (string, error) {
	entry, ok := s.entries[name]
	if !ok {
		return "", errDollar
	}
	if entry.Skipped != nil {
		return "", fmt.Errorf("it uses the value on line %d, which is skipped", entry.Line)
	}
	if s.expandedBytes <= maxExpandedBytes {
		s.expandedBytes += len(entry.Value)
	}
	if s.expandedBytes > maxExpandedBytes {
		return "", nil // The whole file is about to be refused.
	}
	return entry.Value, nil
}

// checkClear refuses the spellings on which common readers disagree.
func checkClear(written string) error {
	first, _ := utf8.DecodeRuneInString(written)
	switch {
	case strings.ContainsRune(written, utf8.RuneError):
		return errNotUTF8
	case strings.ContainsRune("`“”„‘’", first):
		return errOddQuotes
	case first == '\'' && strings.HasSuffix(written, `\'`):
		return errLastSlash
	case first == '\'':
		return nil
	case first == '"':
		return checkSpecials(written, func(next byte) bool { return strings.IndexByte(`nr"\$`, next) >= 0 })
	case strings.HasSuffix(written, `\`) || opensJSON(written):
		return errManyLines
	default:
		// With no quotes a backslash is itself, unless it looks like a shell's escape.
		return checkSpecials(written, func(next byte) bool { return strings.IndexByte(` #"'$`, next) < 0 })
	}
}

// opensJSON reports whether written is the first line of an object or list.
func opensJSON(written string) bool {
	return strings.ContainsAny(written[:1], "{[") && strings.ContainsAny(written[len(written)-1:], "{[,")
}

// checkSpecials looks at each backslash and "$". mayFollow says which bytes are clear after a backslash.
func checkSpecials(written string, mayFollow func(byte) bool) error {
	quoted := written[0] == '"'
	for i := 0; i < len(written)-1; i++ {
		switch written[i] {
		case '\\':
			if !mayFollow(written[i+1]) {
				return errBackslash
			}
			if quoted {
				i++
			}
		case '$':
			if !isClearDollar(written[i+1:]) {
				return errDollar
			}
		}
	}
	return nil
}

// isClearDollar reports whether a "$" before rest is a plain reference, or just a dollar sign.
// Each of $$, $1, $(command) and ${NAME:-default} means different things to different readers.
func isClearDollar(rest string) bool {
	const digits = "0123456789"
	const nameBytes = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_" + digits
	inner, braced := strings.CutPrefix(rest, "{")
	if !braced {
		return !strings.ContainsAny(rest[:1], "$("+digits)
	}
	after := strings.TrimLeft(inner, nameBytes)
	return after != inner && strings.HasPrefix(after, "}") && !strings.ContainsAny(inner[:1], digits)
}
