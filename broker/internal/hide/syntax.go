package hide

import "strings"

// syntax follows JSON's strings and brackets through a text that need not be JSON. It judges each outermost value by
// itself, so that a line of NDJSON, an event, or JSON within a log is read like a whole body.
type syntax struct {
	depth             int
	inString, escaped bool
	// broken is set if the current outermost value is not JSON.
	broken bool
	// reliedOn is set if a name in the current outermost value was let through for being within a string.
	reliedOn bool
	// misled is set for good once both of those have been.
	misled bool
}

// betweenStrings is all that JSON has outside strings, but for brackets.
const betweenStrings = " \t\r\n,:0123456789+-.eE" + "true" + "false" + "null"

func (s *syntax) advance(text []byte) {
	for _, b := range text {
		if s.inString {
			s.advanceInString(b)
			continue
		}
		switch {
		case b == '{' || b == '[':
			s.depth++
		case s.depth == 0:
		case b == '}' || b == ']':
			s.closeBracket()
		case b == '"':
			s.inString = true
		case !s.broken && strings.IndexByte(betweenStrings, b) < 0:
			s.markBroken()
		}
	}
}

func (s *syntax) advanceInString(b byte) {
	switch {
	case b == '\n':
		s.inString = false
		s.escaped = false
		s.markBroken()
	case s.escaped:
		s.escaped = false
	case b == '\\':
		s.escaped = true
	case b == '"':
		s.inString = false
	}
}

func (s *syntax) closeBracket() {
	s.depth--
	if s.depth == 0 {
		s.broken = false
		s.reliedOn = false
	}
}

func (s *syntax) markBroken() {
	s.broken = true
	s.misled = s.misled || s.reliedOn
}

// relyOnString reports whether this place is within a JSON string. If the value later turns out not to be JSON,
// misled is set.
func (s *syntax) relyOnString() bool {
	s.reliedOn = s.inString && !s.broken
	return s.reliedOn
}
