package approval

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Visible reports whether r can go on a screen as it is: it cannot move the
// cursor, turn the text around or pass for nothing.
func Visible(r rune) bool {
	const brailleBlank = '\u2800'
	if !unicode.IsPrint(r) {
		return false
	}
	if r < utf8.RuneSelf {
		return true
	}
	return r != brailleBlank && !unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

// Escape turns untrusted text into one line that shows all that is in it.
func Escape(text string) string {
	// A taller stack of accents could be drawn over the line above.
	const maxMarks = 3
	var out strings.Builder
	marks := 0
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if r >= utf8.RuneSelf && unicode.IsMark(r) {
			marks++
		} else {
			marks = 0
		}
		isInvalid := r == utf8.RuneError && size == 1
		if Visible(r) && marks <= maxMarks && !isInvalid {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteToASCII(text[:size]), `"`))
		}
		text = text[size:]
	}
	return out.String()
}

// escapeWithPadding escapes text and marks its runs of spaces. Where text wraps by
// itself, padding could push an agent's words to the place where a label would start.
func escapeWithPadding(text string) string { return markPadding(Escape(text)) }

func markPadding(text string) string { return strings.ReplaceAll(text, "  ", "··") }
