package scrub

import (
	"bytes"
	"html"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	introducers = `%\&`
	// maxLayers is how many times over a character may be escaped, as in HTML within JSON within a URL.
	maxLayers = 3
	// Each layer of JSON doubles a backslash. Reading a run of them as one keeps the work linear.
	maxRun = 1<<maxLayers - 1
)

// A reading is one thing that the text at some place can stand for.
type reading struct {
	char   rune
	isByte bool // char is one byte of UTF-8, not a code point
	layers int8
	run    int8 // how many further backslashes this one has taken in
	next   int  // where the text goes on
}

func isIntroducer(char rune) bool { return char == '%' || char == '\\' || char == '&' }

// readings appends all that text can stand for at at, under at most layers of escapes.
// An escape that yields an introducer can open another: %252F, \u0026amp;.
func readings(out []reading, text []byte, at int, layers int8) []reading {
	if at >= len(text) {
		return out
	}
	first := len(out)
	out = append(out, reading{char: rune(text[at]), isByte: true, next: at + 1})
	for i := first; i < len(out); i++ {
		opener := out[i]
		if opener.char == '+' {
			out = append(out, reading{char: ' ', next: opener.next})
		}
		if opener.layers == layers || !isIntroducer(opener.char) {
			continue
		}
		from := len(out)
		out = slices.Grow(out, 1) // for what this escape stands for
		c := cursor{text: text, at: opener.next, layers: layers - 1, spare: out[from+1 : from+1]}
		switch opener.char {
		case '%':
			out = c.percent(out)
		case '&':
			out = c.entity(out)
		default:
			out = c.backslash(out)
		}
		for j := from; j < len(out); j++ {
			out[j].layers = opener.layers + 1
		}
		if opener.char == '\\' && layers == maxLayers && opener.run < maxRun && c.skipBackslash() {
			opener.run, opener.next = opener.run+1, c.at
			out = append(out, opener)
		}
	}
	return out
}

// A cursor reads the part of an escape that follows its introducer.
type cursor struct {
	text   []byte
	at     int
	layers int8
	spare  []reading // unused room behind the readings found so far
}

func (c *cursor) readings() []reading { return readings(c.spare[:0], c.text, c.at, c.layers) }

// read returns the next character that is no introducer, unescaped if need be, or -1.
func (c *cursor) read() rune {
	c.at = skipPadding(c.text, c.at)
	if c.at < len(c.text) && !isIntroducer(rune(c.text[c.at])) {
		c.at++
		return rune(c.text[c.at-1])
	}
	if bytes.HasPrefix(c.text[c.at:], []byte(`\\`)) {
		return -1 // the start of a run, which readings takes in by itself
	}
	for _, r := range c.readings() {
		if !isIntroducer(r.char) {
			c.at = r.next
			return r.char
		}
	}
	return -1
}

// hex reads a number of so many digits, or returns -1.
func (c *cursor) hex(digits int) (value rune) {
	for range digits {
		switch char := c.read(); {
		case '0' <= char && char <= '9':
			value = value<<4 | (char - '0')
		case 'a' <= char && char <= 'f' || 'A' <= char && char <= 'F':
			value = value<<4 | (char | 0x20 - 'a' + 10)
		default:
			return -1
		}
	}
	return value
}

func (c cursor) percent(out []reading) []reading {
	if value := c.hex(2); value >= 0 {
		return append(out, reading{char: value, isByte: true, next: c.at})
	}
	return out
}

var commonEntities = map[string]rune{"&amp;": '&', "&lt;": '<', "&gt;": '>', "&quot;": '"'}

func (c cursor) entity(out []reading) []reading {
	var buffer [32]byte
	name := append(buffer[:0], '&')
	for len(name) < len(buffer) {
		char := c.read()
		if char != '#' && char != ';' && (char < '0' || char > 'z') {
			return out
		}
		if name = append(name, byte(char)); char != ';' { //nolint:gosec // it is ASCII
			continue
		}
		if char, ok := commonEntities[string(name)]; ok {
			return append(out, reading{char: char, next: c.at})
		}
		decoded := html.UnescapeString(string(name))
		if char, size := utf8.DecodeRuneInString(decoded); size == len(decoded) {
			return append(out, reading{char: char, next: c.at})
		}
		return out
	}
	return out
}

const shortEscapes, shortMeanings = `"'/bfnrt`, "\"'/\b\f\n\r\t"

// skipBackslash steps over a backslash, if that is what comes next.
func (c *cursor) skipBackslash() bool {
	c.at = skipPadding(c.text, c.at)
	if c.at == len(c.text) || !isIntroducer(rune(c.text[c.at])) {
		return false
	}
	if c.text[c.at] == '\\' && !bytes.HasPrefix(c.text[c.at+1:], []byte("u005")) {
		c.at++
		return true
	}
	next := c.at
	for _, r := range c.readings() {
		if r.char == '\\' {
			next = r.next
		}
	}
	next, c.at = c.at, next
	return next != c.at
}

func (c cursor) backslash(out []reading) []reading {
	switch char := c.read(); {
	case char == 'x':
		return c.percent(out)
	case char != 'u':
		if short := strings.IndexRune(shortEscapes, char); short >= 0 {
			out = append(out, reading{char: rune(shortMeanings[short]), next: c.at})
		}
		return out
	}
	value := c.hex(4)
	if value < 0 {
		return out
	}
	if !utf16.IsSurrogate(value) {
		return append(out, reading{char: value, next: c.at})
	}
	// The second half of a pair follows, behind as many backslashes as the first.
	for run := 0; run <= maxRun && c.skipBackslash(); {
		run++
	}
	if c.read() != 'u' {
		return out
	}
	char := utf16.DecodeRune(value, c.hex(4))
	return append(out, reading{char: char, next: c.at})
}
