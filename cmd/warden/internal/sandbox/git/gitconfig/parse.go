package gitconfig

import (
	"errors"
	"fmt"
	"strings"
)

const byteOrderMark = "\xef\xbb\xbf"

// Parse reads a config file. It accepts what git accepts, but for a NUL byte, at which git cuts a name or value short.
// An error gives the line and none of its content, which may be a token.
func Parse(data []byte) (*File, error) {
	text, hasMark := strings.CutPrefix(string(data), byteOrderMark)
	if strings.Contains(text, "\x00") {
		return nil, errors.New("a git config cannot have a NUL byte")
	}
	file := &File{hasMark: hasMark}
	s := &scanner{text: text}
	for s.offset < len(text) {
		start := s.offset
		next, ok := s.piece()
		if !ok {
			line := 1 + strings.Count(text[:s.offset-1], "\n")
			return nil, fmt.Errorf("line %d is not valid in a git config", line)
		}
		next.text = text[start:s.offset]
		next.isCutOff = s.ended
		file.pieces = append(file.pieces, next)
	}
	return file, nil
}

// A scanner reads a file as git does.
type scanner struct {
	text   string
	offset int
	// ended is set once next has been called at the end of the text.
	ended bool
	// section is the name in the last header, with its subsection and a final dot.
	section string
}

// next returns the next byte. CRLF is one line end, and so is the end of the text.
func (s *scanner) next() byte {
	if s.offset == len(s.text) {
		s.ended = true
		return '\n'
	}
	if strings.HasPrefix(s.text[s.offset:], "\r\n") {
		s.offset++
	}
	s.offset++
	return s.text[s.offset-1]
}

// piece reads a header, an entry or the blank rest of a line.
func (s *scanner) piece() (piece, bool) {
	c := s.next()
	for isBlank(c) {
		c = s.next()
	}
	switch {
	case c == '\n':
		return piece{}, true
	case c == '#' || c == ';':
		s.skipLine()
		return piece{kind: commentPiece}, true
	case c == '[':
		name, ok := s.header()
		s.section = name + "."
		return piece{kind: headerPiece, entry: Entry{Key: Key(s.section)}}, ok && name != ""
	case isLetter(c):
		entry, ok := s.entry(c)
		return piece{kind: entryPiece, entry: entry}, ok
	default:
		return piece{}, false
	}
}

func (s *scanner) skipLine() {
	c := s.next()
	for c != '\n' {
		c = s.next()
	}
}

// header reads what follows an opening bracket.
func (s *scanner) header() (string, bool) {
	var name []byte
	c := s.next()
	for isNameByte(c) || c == '.' {
		name = append(name, c)
		c = s.next()
	}
	section := strings.ToLower(string(name))
	if !isBlank(c) {
		return section, c == ']'
	}
	for isBlank(c) {
		c = s.next()
	}
	if c != '"' {
		return "", false
	}
	subsection, ok := s.subsection()
	return section + "." + subsection, ok && s.next() == ']'
}

// subsection reads what follows the opening quote in a header.
func (s *scanner) subsection() (string, bool) {
	var name []byte
	for c := s.next(); c != '"'; c = s.next() {
		if c == '\\' {
			c = s.next()
		}
		if c == '\n' {
			return "", false
		}
		name = append(name, c)
	}
	return string(name), true
}

// entry reads a name that starts with c, and its value.
func (s *scanner) entry(c byte) (Entry, bool) {
	var name []byte
	for isNameByte(c) {
		name = append(name, c)
		c = s.next()
	}
	for c == ' ' || c == '\t' {
		c = s.next()
	}
	key := Key(s.section + strings.ToLower(string(name)))
	if c != '=' {
		return Entry{Key: key, NoValue: true}, c == '\n'
	}
	value, ok := s.value()
	return Entry{Key: key, Value: value}, ok
}

// escapes has what each byte means after a backslash in a value. A line end there continues the line.
var escapes = map[byte]string{'\n': "", 't': "\t", 'b': "\b", 'n': "\n", '\\': `\`, '"': `"`}

// value reads what follows an equals sign. Blanks within a value stay as they are; older gits make spaces of them.
func (s *scanner) value() (string, bool) {
	var value, blanks []byte
	isQuoted := false
	for c := s.next(); c != '\n'; c = s.next() {
		if !isQuoted && (c == '#' || c == ';') {
			s.skipLine()
			break
		}
		if !isQuoted && isBlank(c) {
			blanks = append(blanks, c)
			continue
		}
		if len(value) > 0 {
			value = append(value, blanks...)
		}
		blanks = nil
		switch c {
		case '"':
			isQuoted = !isQuoted
		case '\\':
			meaning, isKnown := escapes[s.next()]
			if !isKnown {
				return "", false
			}
			value = append(value, meaning...)
		default:
			value = append(value, c)
		}
	}
	return string(value), !isQuoted
}

func isBlank(c byte) bool { return c == ' ' || c == '\t' || c == '\r' }

func isLetter(c byte) bool { return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' }

func isNameByte(c byte) bool { return isLetter(c) || '0' <= c && c <= '9' || c == '-' }
