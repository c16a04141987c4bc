// Package shell knows what a server's shell would make of a command. It holds for sh, bash, zsh, fish and csh.
package shell

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// plainMarks mean nothing to a shell, wherever they stand.
const plainMarks = "_-./:@,+"

func isPlain(r rune) bool {
	return unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r) || strings.ContainsRune(plainMarks, r)
}

// PlainCommand returns command with one space between its words. It fails unless a shell would take it for exactly
// those words: a program and its arguments.
func PlainCommand(command string) (string, error) {
	words := strings.FieldsFunc(command, func(r rune) bool { return r == ' ' })
	for i, word := range words {
		for at, r := range word {
			// In the first word "=" sets a variable. At the start of any word, some shells expand these two.
			isHarmlessHere := (r == '=' || r == '%') && i > 0 && at > 0
			if !isPlain(r) && !isHarmlessHere {
				return "", fmt.Errorf("%q is shell syntax", r)
			}
		}
	}
	return strings.Join(words, " "), nil
}

// CheckValue says whether value can be made one word that no program takes for an option.
func CheckValue(value string) error {
	switch {
	case value == "":
		return errors.New("is empty")
	case value[0] == '-' || value[0] == '+':
		return fmt.Errorf("starts with %q, so it could be taken for an option", value[:1])
	case !utf8.ValidString(value) || strings.ContainsFunc(value, unicode.IsControl):
		return errors.New("has a control character, or is not UTF-8")
	default:
		return nil
	}
}

// Within single quotes, fish still reads a backslash and csh a "!". So these go outside them.
var quoter = strings.NewReplacer(`'`, `'\''`, `\`, `'\\'`, `!`, `'\!'`)

// quote returns a value that has passed CheckValue as one word.
func quote(value string) string { return "'" + quoter.Replace(value) + "'" }
