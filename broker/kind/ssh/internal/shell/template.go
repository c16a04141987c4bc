package shell

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/warden/warden/preset"
)

// Template is a user's command, which may have shell syntax, with places for values.
type Template struct {
	// texts has one more entry than names. Each name stands between two of them.
	texts, names []string
}

var (
	placeholder = preset.LazyRegexp(`\{\w+\}`)
	// hardSyntax finds the syntax after which Warden cannot tell how a shell would read a quoted value. In a
	// subscript, as in a[…], bash and zsh run what is in quotes too.
	hardSyntax = preset.LazyRegexp("[`#\n\r]|\\$[({['\"]|\\(\\(|[[\\w]\\[|<<")
)

// ParseTemplate finds each "{name}" in source whose name is one of params. It fails if one stands where quoting would
// not keep its value from being run.
func ParseTemplate(source string, params []string) (Template, error) {
	var t Template
	done := 0
	for _, at := range placeholder().FindAllStringIndex(source, -1) {
		before := source[:at[0]]
		name := source[at[0]+1 : at[1]-1]
		isBare := !isQuotedAfter(before) && !strings.HasSuffix(before, "$")
		if !slices.Contains(params, name) {
			if isBare {
				return Template{}, fmt.Errorf("{%s} is not in params", name)
			}
			continue // It is the shell's or a program's own, as in awk '{print}'.
		}
		if !isBare {
			return Template{}, fmt.Errorf(
				`{%s} must not be in quotes, or follow "$" or a backslash; Warden quotes its value`, name)
		}
		if syntax := hardSyntax().FindString(before); syntax != "" {
			return Template{}, fmt.Errorf(
				"after %q, Warden cannot be sure that {%s} is one word; put that part in a script", syntax, name)
		}
		t.texts = append(t.texts, source[done:at[0]])
		t.names = append(t.names, name)
		done = at[1]
	}
	t.texts = append(t.texts, source[done:])
	return t, t.check(source, params)
}

func (t Template) check(source string, params []string) error {
	for _, name := range params {
		if !slices.Contains(t.names, name) {
			return fmt.Errorf("has no {%s}", name)
		}
	}
	if len(params) > 0 && isQuotedAfter(source) {
		return errors.New("has a quote that is not closed")
	}
	return nil
}

// isQuotedAfter reports whether the character after text is in quotes or escaped, in any shell.
func isQuotedAfter(text string) bool {
	// open is the quote that has yet to be closed, or 0.
	var open byte
	for i := 0; i < len(text); i++ {
		c := text[i]
		rest := text[i+1:]
		switch {
		case c == '\\' && rest == "":
			return true
		case c == '\\' && open != 0 && rest[0] == open:
			return true // Shells disagree on whether this closes the quote.
		case c == '\\' && open != '\'':
			i++
		case open == 0 && (c == '\'' || c == '"'):
			open = c
		case c == open:
			open = 0
		}
	}
	return open != 0
}

// needsQuotes is true of all but ASCII, since a server in another locale may read such a letter as a space or a quote.
func needsQuotes(r rune) bool { return r > unicode.MaxASCII || !isPlain(r) }

// Fill returns the command with values, each of which must have passed CheckValue. A value is left bare only if it is
// a plain word of its own.
func (t Template) Fill(values map[string]string) (command string, hasQuotes bool) {
	var b strings.Builder
	b.WriteString(t.texts[0])
	for i, name := range t.names {
		value := values[name]
		after := t.texts[i+1]
		endsWord := strings.HasPrefix(after, " ") || after == "" && i == len(t.names)-1
		isOwnWord := strings.HasSuffix(t.texts[i], " ") && endsWord
		if !isOwnWord || strings.ContainsFunc(value, needsQuotes) {
			value = quote(value)
			hasQuotes = true
		}
		b.WriteString(value)
		b.WriteString(after)
	}
	return b.String(), hasQuotes
}
