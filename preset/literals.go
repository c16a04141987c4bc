package preset

import (
	"regexp/syntax"
	"strings"
	"unicode"
)

// certainLiterals returns, in lower case, the pieces of plain ASCII text that every match of re has.
func certainLiterals(re *syntax.Regexp) []string {
	var literals []string
	switch re.Op {
	case syntax.OpLiteral:
		if text := string(re.Rune); isASCII(text) {
			literals = append(literals, strings.ToLower(text))
		}
	case syntax.OpConcat, syntax.OpCapture:
		for _, sub := range re.Sub {
			literals = append(literals, certainLiterals(sub)...)
		}
	default:
	}
	return literals
}

// lacksLiteral reports whether text is sure not to match, in any letter case. A template has dozens of patterns, and
// this spares most of them from being compiled and run.
func (p Pattern) lacksLiteral(text string) bool {
	// Some other letters, such as the Kelvin sign, match an ASCII one when case is ignored.
	if len(p.literals) == 0 || !isASCII(text) {
		return false
	}
	text = strings.ToLower(text)
	for _, literal := range p.literals {
		if !strings.Contains(text, literal) {
			return true
		}
	}
	return false
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII })
}
