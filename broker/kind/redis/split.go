package redis

import (
	"encoding/hex"
	"slices"
	"strconv"
	"strings"

	"github.com/warden/warden/broker/kind/db"
	"github.com/warden/warden/preset"
)

const (
	spaces = " \t\v\f\r\n"
	digits = "0123456789"
	// maxCommandBytes bounds what a query that repeats its parameters can grow to.
	maxCommandBytes = 1 << 20
)

// A splitter cuts a query into words by redis-cli's rules. Its refusals quote nothing, since they are logged.
type splitter struct {
	rest   string
	params []db.Param
	// isPlaced says of each parameter whether the query has named it.
	isPlaced    []bool
	placedBytes int

	word []byte
	// hasParam is set if word has a parameter in it.
	hasParam bool
}

// split returns a statement's words, and how many of them come before the first with a parameter in it.
//
// If there are parameters, $1 outside quotes stands for the first. If the query names none, they follow its words.
// A parameter is never split or unquoted.
func split(statement db.Statement) (words []string, literal int, _ *preset.Refusal) {
	if slices.ContainsFunc(statement.Params, func(p db.Param) bool { return p.Type == db.Null }) {
		return nil, 0, preset.InvalidRequest.Refuse("Redis has no null, so params cannot hold one")
	}
	s := &splitter{
		rest: strings.Trim(statement.Text, spaces), params: statement.Params,
		isPlaced: make([]bool, len(statement.Params)),
	}
	for s.rest != "" {
		if refusal := s.readWord(); refusal != nil {
			return nil, 0, refusal
		}
		if !s.hasParam && literal == len(words) {
			literal++
		}
		words = append(words, string(s.word))
		// A second line was meant as a second command, and DEL would take its words for keys.
		if strings.ContainsAny(s.take(spaces), "\r\n") {
			return nil, 0, preset.InvalidRequest.Refuse("a query is one command, on one line")
		}
	}
	if !slices.Contains(s.isPlaced, true) {
		for _, param := range s.params {
			words = append(words, param.Text)
		}
	} else if unused := slices.Index(s.isPlaced, false); unused >= 0 {
		return nil, 0, preset.InvalidRequest.Refuse("the query has no $%v", preset.Loggable(unused+1))
	}
	return words, literal, nil
}

// take removes and returns the run of bytes from set that the rest begins with.
func (s *splitter) take(set string) string {
	after := strings.TrimLeft(s.rest, set)
	taken := s.rest[:len(s.rest)-len(after)]
	s.rest = after
	return taken
}

func (s *splitter) next() byte {
	first := s.rest[0]
	s.rest = s.rest[1:]
	return first
}

func (s *splitter) startsWithAny(set string) bool {
	return s.rest != "" && strings.IndexByte(set, s.rest[0]) >= 0
}

func (s *splitter) atWordEnd() bool { return s.rest == "" || s.startsWithAny(" \t\r\n") }

func (s *splitter) readWord() *preset.Refusal {
	s.word = s.word[:0]
	s.hasParam = false
	for !s.atWordEnd() {
		switch b := s.next(); {
		case b == '"' || b == '\'':
			return s.readQuoted(b)
		case b == '$' && len(s.params) > 0 && s.startsWithAny(digits):
			if refusal := s.placeParam(); refusal != nil {
				return refusal
			}
		default:
			s.word = append(s.word, b)
		}
	}
	return nil
}

func (s *splitter) placeParam() *preset.Refusal {
	number, err := strconv.Atoi(s.take(digits))
	if err != nil || number < 1 || number > len(s.params) {
		return preset.InvalidRequest.Refuse("the query names a parameter that params does not have")
	}
	text := s.params[number-1].Text
	s.placedBytes += len(text)
	if s.placedBytes > maxCommandBytes {
		return preset.TooLarge.Refuse("with its parameters, the command is past the limit of 1 MiB")
	}
	s.word = append(s.word, text...)
	s.isPlaced[number-1] = true
	s.hasParam = true
	return nil
}

// readQuoted reads up to the closing quote, which must end the word.
func (s *splitter) readQuoted(quote byte) *preset.Refusal {
	for s.rest != "" {
		switch b := s.next(); {
		case b == quote && s.atWordEnd():
			return nil
		case b == quote:
			return preset.InvalidRequest.Refuse("a space must follow a closing quote; put such a value in params")
		case b == '\\' && quote == '"' && s.rest != "":
			s.word = append(s.word, s.readEscape())
		case b == '\\' && s.startsWithAny("'"):
			s.word = append(s.word, s.next())
		default:
			s.word = append(s.word, b)
		}
	}
	return preset.InvalidRequest.Refuse("a quote is not closed; put such a value in params")
}

// readEscape reads what follows a backslash in double quotes.
func (s *splitter) readEscape() byte {
	b := s.next()
	if b == 'x' && len(s.rest) >= 2 {
		if decoded, err := hex.DecodeString(s.rest[:2]); err == nil {
			s.rest = s.rest[2:]
			return decoded[0]
		}
	}
	if i := strings.IndexByte("nrtba", b); i >= 0 {
		return "\n\r\t\b\a"[i]
	}
	return b
}
