package approval

import (
	"fmt"
	"strings"
)

const terminalLineWidth = 600

// terminalText is q as a terminal shows it at first. offersExact is set unless it has the body's exact bytes.
func (q *Question) terminalText() (text string, offersExact bool) {
	const hint = "\nType " + exactKey + " to see the body's exact bytes."
	width := terminalLineWidth
	if q.NeedsWhole {
		width = MaxShownBody
	}
	if q.Readable != "" {
		text, _ = q.summary(width, "", Line{})
		return text + "\n" + q.terminalBody(readableLabel, q.BodyLines()) + hint, true
	}
	text, _ = q.summary(width, "", Line{"Body", q.Body})
	if _, isCut := shorten(q.Body, width); isCut {
		return text + hint, true
	}
	return text, false
}

func (q *Question) terminalExactText() string {
	label := fmt.Sprintf("Body, %d bytes", q.BodyBytes)
	if q.BodyIsCut() {
		label = fmt.Sprintf("Body, only the first %d of %d bytes", MaxShownBody, q.BodyBytes)
	}
	return q.terminalBody(label, q.ExactLines())
}

// terminalBody indents lines, so that none can pass for a label. Since they can push the call off the screen, it ends
// with the call again.
func (q *Question) terminalBody(label string, lines []string) string {
	var text strings.Builder
	text.WriteString(label + ":\n")
	for _, line := range lines {
		text.WriteString("    " + escapeKeepingIndent(line) + "\n")
	}
	call, _ := shorten(q.Verb+" "+q.Object, terminalLineWidth)
	fmt.Fprintf(&text, "End of the body of %s", call)
	return text.String()
}

// escapeKeepingIndent is escapeWithPadding, but for the first columns, which no terminal wraps.
func escapeKeepingIndent(line string) string {
	const unwrapped = 32
	escaped := Escape(line)
	start := min(len(escaped), unwrapped)
	return escaped[:start] + markPadding(escaped[start:])
}
