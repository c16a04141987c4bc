package inbox

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/warden/warden/approval"
)

// The terminal's own sixteen colours suit both light and dark themes.
var (
	plain  = lipgloss.NewStyle()
	faint  = plain.Faint(true)
	bold   = plain.Bold(true)
	accent = bold.Foreground(lipgloss.Cyan)
	good   = plain.Foreground(lipgloss.Green)
	warm   = plain.Foreground(lipgloss.Yellow)
	bad    = plain.Foreground(lipgloss.Red)
)

// columns returns how many columns text can take. Terminals differ on
// characters that combine, such as an emoji and its skin tone, so this is the larger measure.
func columns(text string) int { return max(ansi.StringWidth(text), ansi.StringWidthWc(text)) }

// wrap escapes text and breaks it into lines of at most width columns. It measures each character
// alone, or else an agent could use ones that combine to push its words off the edge of the screen.
func wrap(text string, width int) []string {
	text = approval.Escape(text)
	var lines []string
	start := 0
	used := 0
	for i, r := range text {
		needed := 1
		if r >= utf8.RuneSelf {
			needed = columns(string(r))
		}
		if used > 0 && used+needed > width {
			lines = append(lines, text[start:i])
			start = i
			used = 0
		}
		used += needed
	}
	return append(lines, text[start:])
}

// wrapWords is wrap for a short text in words. It ends a line after a space where it can, and drops no character.
func wrapWords(text string, width int) []string {
	var lines []string
	for {
		parts := wrap(text, width)
		if len(parts) == 1 {
			return append(lines, parts[0])
		}
		line := parts[0]
		if space := strings.LastIndex(line, " "); space > len(line)/2 {
			line = line[:space+1]
		}
		lines = append(lines, line)
		text = strings.Join(parts, "")[len(line):]
	}
}

// truncate cuts text to width columns by either measure, and marks the cut.
func truncate(text string, width int) string {
	return ansi.TruncateWc(ansi.Truncate(text, width, "…"), width, "…")
}

func pad(text string, width int) string {
	return text + strings.Repeat(" ", max(width-columns(text), 0))
}

// cell escapes text, and cuts or pads it to width columns.
func cell(text string, width int) string { return pad(truncate(approval.Escape(text), width), width) }

// spread puts right at the end of a line of width columns, and cuts left to fit.
func spread(left, right string, width int) string {
	room := width - columns(right)
	return pad(truncate(left, room-1), room) + right
}

func minutesAndSeconds(seconds float64) string {
	whole := max(int(seconds), 0)
	return fmt.Sprintf("%d:%02d", whole/60, whole%60)
}
