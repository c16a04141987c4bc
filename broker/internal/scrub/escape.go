package scrub

import (
	"bytes"
	"html"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// A backslash and the character at some index of shortEscapes stand for the one at that index of shortMeanings.
const (
	shortEscapes  = `"'/bfnrt`
	shortMeanings = "\"'/\b\f\n\r\t"
)

// noChar is what a cursor reads where the text cannot be part of an escape's body.
const noChar rune = -1

// commonEntities spares the usual entities the allocations of html.UnescapeString.
var commonEntities = map[string]rune{"&amp;": '&', "&lt;": '<', "&gt;": '>', "&quot;": '"'}

// A cursor reads the body of an escape, which is the part after its introducer: the "2F" of %2F, or the "#47;" of
// &#47;. An outer layer may have escaped the body's characters too, as a URL does in %26%2347%3B.
type cursor struct {
	text []byte
	at   int
	// layers is how many times over each character of the body may be escaped.
	layers int8
	// scratch is an empty slice whose capacity the cursor may overwrite, so that reading allocates nothing.
	scratch []reading
}

// moveTo puts the cursor at an offset, and lends it the spare capacity of found as its scratch.
func (c *cursor) moveTo(at int, found []reading) {
	c.at = at
	c.scratch = found[len(found):]
}

// Each of the next methods reads one sort of body, and returns the character that the escape stands for.
// If there is no such body at the cursor, it returns noChar and leaves the cursor anywhere.

// hexByte reads the "2F" of %2F or \x2F.
func (c *cursor) hexByte() rune {
	return c.hexNumber(2)
}

// entity reads the rest of &sol;, &#47; or &#x2F;.
func (c *cursor) entity() rune {
	const maxEntityLength = 32
	var buffer [maxEntityLength]byte
	entity := append(buffer[:0], '&')
	for len(entity) < maxEntityLength {
		char := c.read()
		// The range from "0" to "z" holds the digits, the letters and the semicolon. decodeEntity refuses the rest.
		if char != '#' && (char < '0' || char > 'z') {
			break
		}
		entity = append(entity, byte(char)) //nolint:gosec // It is ASCII.
		if char == ';' {
			return decodeEntity(entity)
		}
	}
	return noChar
}

// decodeEntity returns noChar unless entity stands for exactly one character.
func decodeEntity(entity []byte) rune {
	if char, ok := commonEntities[string(entity)]; ok {
		return char
	}
	decoded := html.UnescapeString(string(entity))
	char, size := utf8.DecodeRuneInString(decoded)
	if size != len(decoded) {
		return noChar
	}
	return char
}

// backslashEscape reads the rest of \x2F, \u002F or a short escape such as \/. Only the first stands for a byte.
func (c *cursor) backslashEscape() (char rune, isByte bool) {
	letter := c.read()
	switch letter {
	case noChar:
		return noChar, false
	case 'x':
		return c.hexByte(), true
	case 'u':
		return c.unicodeEscape(), false
	}
	short := strings.IndexRune(shortEscapes, letter)
	if short < 0 {
		return noChar, false
	}
	return rune(shortMeanings[short]), false
}

// unicodeEscape reads the digits of \u002F, or all that follows the first "u" in a surrogate pair: \uD83D\uDE00.
func (c *cursor) unicodeEscape() rune {
	first := c.hexNumber(4)
	if first == noChar || !utf16.IsSurrogate(first) {
		return first
	}

	// Layers of JSON have doubled the second half's backslash as often as the first's.
	for range 1 + maxExtraBackslashes {
		if !c.skipBackslash() {
			break
		}
	}
	if c.read() != 'u' {
		return noChar
	}
	second := c.hexNumber(4)
	return utf16.DecodeRune(first, second)
}

// hexNumber reads a number of so many hexadecimal digits, or returns noChar.
func (c *cursor) hexNumber(digits int) rune {
	var value rune
	for range digits {
		char := c.read()
		switch {
		case '0' <= char && char <= '9':
			value = value*16 + (char - '0')
		case 'a' <= char && char <= 'f':
			value = value*16 + (char - 'a' + 10)
		case 'A' <= char && char <= 'F':
			value = value*16 + (char - 'A' + 10)
		default:
			return noChar
		}
	}
	return value
}

// read steps over the body's next character and returns it, or returns noChar.
// No body holds an introducer, so one that stands here can only begin an escape of the character that is wanted.
func (c *cursor) read() rune {
	c.at = skipPadding(c.text, c.at)
	if c.at == len(c.text) {
		return noChar
	}
	if char := rune(c.text[c.at]); !isIntroducer(char) {
		c.at++
		return char
	}
	if bytes.HasPrefix(c.text[c.at:], []byte(`\\`)) {
		return noChar // This is a run of backslashes, which appendReadings deals with.
	}
	for _, r := range c.readings() {
		if !isIntroducer(r.char) {
			c.at = r.next
			return r.char
		}
	}
	return noChar
}

// skipBackslash steps over a backslash, plain or escaped, and reports whether there was one.
func (c *cursor) skipBackslash() bool {
	c.at = skipPadding(c.text, c.at)
	if c.at == len(c.text) || !isIntroducer(rune(c.text[c.at])) {
		return false
	}
	// A plain backslash is taken as it is, unless it may begin \u005C, which is itself a backslash.
	if c.text[c.at] == '\\' && !bytes.HasPrefix(c.text[c.at+1:], []byte("u005")) {
		c.at++
		return true
	}
	// Each reading is longer than the one that it came from, so the last backslash is the whole of the escape.
	found := false
	for _, r := range c.readings() {
		if r.char == '\\' {
			c.at = r.next
			found = true
		}
	}
	return found
}

// readings lists what the text at the cursor can stand for. The list is valid until the next call.
func (c *cursor) readings() []reading {
	return appendReadings(c.scratch, c.text, c.at, c.layers)
}
