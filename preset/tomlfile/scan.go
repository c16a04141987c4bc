package tomlfile

import (
	"iter"
	"strings"
)

type tokenKind int

const (
	// A word is a string, or a part of a key, number or date.
	word tokenKind = iota
	// A comment runs from "#" up to the line's end.
	comment
	newline
	// An opening is "[" or "{", and a closing is "]" or "}".
	opening
	closing
	equals
	comma
)

// A token is the text from start up to end.
type token struct {
	kind       tokenKind
	start, end int
}

// tokens finds a document's outline in one pass, without the library, which has no limits and gives no positions.
// It passes over spaces and dots and judges nothing. It agrees with the library up to the first syntax error.
func tokens(text string) iter.Seq[token] {
	return func(yield func(token) bool) {
		for start := 0; start < len(text); {
			if strings.IndexByte(" \t\r.", text[start]) >= 0 {
				start++
				continue
			}
			kind, size := firstToken(text[start:])
			if !yield(token{kind: kind, start: start, end: start + size}) {
				return
			}
			start += size
		}
	}
}

// firstToken measures the token that text starts with. Its size is never 0.
func firstToken(text string) (kind tokenKind, size int) {
	switch text[0] {
	case '\n':
		return newline, 1
	case '[', '{':
		return opening, 1
	case ']', '}':
		return closing, 1
	case '=':
		return equals, 1
	case ',':
		return comma, 1
	case '#':
		return comment, sizeUpTo(text, "\r\n")
	case '"', '\'':
		return word, stringSize(text)
	default:
		return word, sizeUpTo(text, " \t\r.\n[]{}=,#\"'")
	}
}

// sizeUpTo returns how much of text comes before any of the bytes in stops.
func sizeUpTo(text, stops string) int {
	if i := strings.IndexAny(text, stops); i >= 0 {
		return i
	}
	return len(text)
}

// stringSize measures the string that text starts with, quotes included. One that is never closed takes all of text.
func stringSize(text string) int {
	quote := text[:1]
	delimiter := strings.Repeat(quote, 3)
	multiline := strings.HasPrefix(text, delimiter)
	if !multiline {
		delimiter = quote
	}
	for i := len(delimiter); i < len(text); i++ {
		if text[i] == '\\' && quote == `"` {
			i++ // An escaped character ends nothing.
			continue
		}
		if !strings.HasPrefix(text[i:], delimiter) {
			continue
		}
		if multiline {
			// Such a string may end in quotes of its own.
			return len(text) - len(strings.TrimLeft(text[i:], quote))
		}
		return i + 1
	}
	return len(text)
}
