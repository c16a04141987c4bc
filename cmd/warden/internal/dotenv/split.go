package dotenv

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
)

var (
	errNotAnEntry = errors.New("it is not NAME=VALUE")
	errOpenQuote  = errors.New("its quote is left open, or text follows the closing one")
	errManyLines  = errors.New("it seems to go on over several lines; put the value in single quotes")
	errHashFirst  = errors.New(`it starts with "#", which may begin a comment; put the value in single quotes`)
)

const quotes = "\"'`"

// split finds each entry's name and place, in time that is linear in the text.
func split(text string) ([]Entry, error) {
	var entries []Entry
	line := 1
	counted := 0 // line is that of this offset.
	for at := 0; ; {
		at = len(text) - len(strings.TrimLeftFunc(text[at:], isBlank))
		if at == len(text) {
			return entries, nil
		}
		if text[at] == '#' {
			at = LineEnd(text, at)
			continue
		}
		if len(entries) == maxEntries {
			return nil, errors.New("the file has more than 10,000 entries")
		}
		line += strings.Count(withLineFeeds(text[counted:at]), "\n")
		counted = at

		entry := entryAt(text, at)
		entry.Line = line
		entries = append(entries, entry)
		at = entry.Span.End
	}
}

// isBlank includes the byte-order mark, which is left in the middle when two files are joined.
func isBlank(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' }

func withLineFeeds(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
}

// LineEnd returns the offset of the first CR or LF from an offset on, or else that of the end of text.
func LineEnd(text string, from int) int {
	if i := strings.IndexAny(text[from:], "\r\n"); i >= 0 {
		return from + i
	}
	return len(text)
}

func entryAt(text string, start int) Entry {
	firstLineEnd := LineEnd(text, start)
	name, rest, ok := cutName(text[start:firstLineEnd])
	value := Span{Start: start, End: firstLineEnd}
	skipped := errNotAnEntry
	if ok {
		value, skipped = findValue(text, Span{Start: firstLineEnd - len(rest), End: firstLineEnd})
	}
	// The lines of a key that is not in quotes must not be taken for entries, whose names are shown.
	if end, ok := pemEnd(text, value, firstLineEnd); ok {
		value.End = end
		skipped = errManyLines
	}
	return Entry{Name: name, Skipped: skipped, Span: Span{Start: start, End: value.End}, ValueSpan: value}
}

// cutName takes "NAME=", "export NAME=" or "NAME: " off a line.
func cutName(line string) (name, rest string, ok bool) {
	at := strings.IndexAny(line, "=:")
	if at < 0 {
		return "", "", false
	}
	rest = line[at+1:]
	words := strings.Fields(line[:at])
	if len(words) == 2 && words[0] == "export" {
		words = words[1:]
	}
	if len(words) != 1 || strings.ContainsFunc(words[0], notInName) {
		return "", "", false
	}
	// A URL and the padded end of some base64 both look like an entry.
	isURL := line[at] == ':' && rest != "" && strings.TrimLeftFunc(rest, unicode.IsSpace) == rest
	if isURL || strings.TrimSpace(line[at:]) == "==" {
		return "", "", false
	}
	return words[0], rest, true
}

func notInName(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_.-", r)
}

// findValue returns the place of the value that starts in rest, the part of a line after its name.
func findValue(text string, rest Span) (Span, error) {
	written := strings.TrimLeftFunc(text[rest.Start:rest.End], unicode.IsSpace)
	toLineEnd := Span{Start: rest.End - len(written), End: rest.End}
	switch {
	case written == "" || written[0] == '#' && toLineEnd.Start > rest.Start:
		return Span{Start: rest.Start, End: rest.Start}, nil
	case written[0] == '#':
		return toLineEnd, errHashFirst
	case strings.IndexByte(quotes, written[0]) >= 0:
		return findQuoted(text, toLineEnd)
	default:
		return Span{Start: toLineEnd.Start, End: toLineEnd.Start + len(withoutComment(written))}, nil
	}
}

// withoutComment cuts a value that has no quotes at the first "#" after a space.
func withoutComment(written string) string {
	afterSpace := false
	for i, r := range written {
		if r == '#' && afterSpace {
			written = written[:i]
			break
		}
		afterSpace = unicode.IsSpace(r)
	}
	return strings.TrimRightFunc(written, unicode.IsSpace)
}

// findQuoted returns the place of a value that starts with a quote. firstLine runs from that quote to its line's end.
func findQuoted(text string, firstLine Span) (Span, error) {
	closing := closingQuote(text, firstLine.Start)
	if closing < 0 {
		return firstLine, errOpenQuote
	}
	lastLineEnd := LineEnd(text, closing)
	if withoutComment(text[closing+1:lastLineEnd]) == "" {
		return Span{Start: firstLine.Start, End: closing + 1}, nil
	}
	if closing < firstLine.End || startsValue(text, closing) {
		return firstLine, errOpenQuote
	}
	// The lines in between may be entries or parts of this value.
	lines := strings.Count(withLineFeeds(text[firstLine.Start:closing]), "\n") + 1
	return Span{Start: firstLine.Start, End: lastLineEnd}, fmt.Errorf("%w; this takes in %d lines", errOpenQuote, lines)
}

// closingQuote returns the offset of the quote that matches the one at start, or -1.
func closingQuote(text string, start int) int {
	quote := text[start]
	for i := start + 1; i < len(text); i++ {
		if text[i] == '\\' && quote == '"' {
			i++
		} else if text[i] == quote {
			return i
		}
	}
	return -1
}

// startsValue reports whether only "NAME=" stands before the offset on its line.
func startsValue(text string, at int) bool {
	lineStart := strings.LastIndexAny(text[:at], "\r\n") + 1
	_, rest, ok := cutName(text[lineStart:at])
	return ok && strings.TrimSpace(rest) == ""
}

// pemEnd returns the end of the last line of a PEM block that value opens and does not close.
func pemEnd(text string, value Span, firstLineEnd int) (end int, ok bool) {
	written := text[value.Start:value.End]
	if value.End > firstLineEnd || !strings.Contains(written, "-----BEGIN ") || strings.Contains(written, "-----END ") {
		return 0, false
	}
	next := strings.Index(text[firstLineEnd:], "-----")
	if next < 0 || !strings.HasPrefix(text[firstLineEnd+next:], "-----END ") {
		return 0, false
	}
	// A constant that holds a block's first line may be followed by one that holds its last.
	lineStart := strings.LastIndexAny(text[:firstLineEnd+next], "\r\n")
	if strings.TrimSpace(text[lineStart:firstLineEnd+next]) != "" {
		return 0, false
	}
	return LineEnd(text, firstLineEnd+next), true
}
