package bodytext

import (
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/warden/warden/broker/kind"
)

// A part is a value that is shown on lines of its own.
type part struct {
	// heading says what was done to the value. It is Warden's own text, but for what has gone through kind.Mention.
	heading string
	lines   []string
	// numbered is set if the lines are the value's own, so that their numbers mean something.
	numbered bool
}

func (p part) writeLines(text *strings.Builder) {
	width := len(strconv.Itoa(len(p.lines)))
	for i, line := range p.lines {
		text.WriteString("\n")
		if p.numbered {
			fmt.Fprintf(text, "%*d ", width, i+1)
		}
		text.WriteString("│ " + line)
	}
}

func textPart(what, text string) part {
	if text == "" {
		return part{heading: what + ", empty"}
	}
	withoutEnd, hasEnd := strings.CutSuffix(text, "\n")
	lines := strings.Split(withoutEnd, "\n")
	heading := fmt.Sprintf("%s, %d lines", what, len(lines))
	if len(lines) == 1 {
		heading = what + ", 1 line"
	}
	if !hasEnd {
		heading += ", no final line end"
	}
	return part{heading: heading, lines: lines, numbered: true}
}

// filePart shows a file that came in base64. path may be empty.
func filePart(content, path string) part {
	what := "decoded from base64"
	if path != "" {
		what = kind.Mention(path) + ", " + what
	}
	if isBinary(content) {
		const format = "%s, is binary and not shown: %d bytes with SHA-256 %x"
		return part{heading: fmt.Sprintf(format, what, len(content), sha256.Sum256([]byte(content)))}
	}
	return textPart(what, content)
}

// isBinary does not go by one stray byte, with which an agent could keep a script from being shown.
func isBinary(content string) bool {
	odd := 0
	for _, r := range content {
		if r == utf8.RuneError || unicode.IsControl(r) && !unicode.IsSpace(r) {
			odd++
		}
	}
	const aFew = 16
	return odd > aFew && odd > len(content)/5
}
