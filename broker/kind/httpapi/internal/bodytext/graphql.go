package bodytext

import (
	"cmp"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/lexer"
)

// A token is one of a document's, with its text as it was written.
type token struct {
	lexer.Token
	text string
	// gap is the white space and commas before it.
	gap string
}

func tokensOf(document string) (tokens []token, ok bool) {
	source := []rune(document) // The lexer counts characters.
	reader := lexer.New(&ast.Source{Input: document})
	end := 0
	for {
		next, err := reader.ReadToken()
		if err != nil {
			return nil, false
		}
		start := next.Pos.Start
		if start < end || next.Pos.End < start || next.Pos.End > len(source) {
			return nil, false
		}
		gap := string(source[end:start])
		if strings.Trim(gap, " \t\r\n,") != "" {
			return nil, false
		}
		end = next.Pos.End
		tokens = append(tokens, token{Token: next, text: string(source[start:end]), gap: gap})
		if next.Kind == lexer.EOF {
			return tokens, end == len(source)
		}
	}
}

// addDocument makes a part of a GraphQL document, and returns its reference, or "" if it is none. It copies each token
// and changes only white space, since a printer that works from the parsed document drops and respells things.
func (f *form) addDocument(document string) string {
	tokens, ok := tokensOf(document)
	if !ok {
		return ""
	}
	reference := f.add(part{heading: "GraphQL, laid out"})
	index := len(f.parts) - 1
	var l layout
	for _, t := range tokens {
		if l.isAtFileContents(t) {
			t.text = cmp.Or(f.addFile(t.Value, siblings{}), t.text)
		}
		l.write(t)
	}
	f.parts[index].lines = strings.Split(strings.TrimSpace(l.text.String()), "\n")
	return reference
}

// A layout puts each selection on a line of its own, with its arguments.
type layout struct {
	text strings.Builder
	// depth counts the open selection sets, and parentheses the open lists of arguments.
	depth, parentheses int
	// last is the token written last, and beforeLast the one before it.
	last, beforeLast token
}

func (l *layout) isAtFileContents(t token) bool {
	return t.Kind == lexer.String && l.last.Kind == lexer.Colon && l.beforeLast.text == "contents"
}

func (l *layout) write(t token) {
	isOutsideArguments := l.parentheses == 0
	if isOutsideArguments && t.Kind == lexer.BraceR {
		l.depth = max(l.depth-1, 0)
	}
	commas := strings.Repeat(",", strings.Count(t.gap, ","))
	switch {
	case l.last.Kind == lexer.Comment:
		l.text.WriteString(newLine(l.depth) + commas)
	case isOutsideArguments && l.startsLine(t):
		l.text.WriteString(commas + newLine(l.depth))
	case t.gap != "", l.last.Kind == lexer.Colon, isOutsideArguments && t.Kind == lexer.BraceL:
		l.text.WriteString(commas + " ")
	}
	l.text.WriteString(t.text)

	switch {
	case t.Kind == lexer.ParenL:
		l.parentheses++
	case t.Kind == lexer.ParenR:
		l.parentheses--
	case t.Kind == lexer.BraceL && isOutsideArguments:
		l.depth++
	}
	l.beforeLast = l.last
	l.last = t
}

// startsLine reports whether t begins a selection or a definition, or closes a set. It is outside any arguments.
func (l *layout) startsLine(t token) bool {
	switch {
	case t.Kind == lexer.BraceR, l.last.Kind == lexer.BraceR, l.last.Kind == lexer.BraceL, t.Kind == lexer.Spread:
		return true
	case t.Kind != lexer.Name || l.depth == 0:
		return false
	case l.beforeLast.Kind == lexer.Spread && l.last.text == "on":
		return false
	default:
		return l.last.Kind == lexer.Name || l.last.Kind == lexer.ParenR
	}
}
