package approval

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// Visible reports whether r can go on a screen as it is: it cannot move the
// cursor, turn the text around or pass for nothing.
func Visible(r rune) bool {
	const brailleBlank = '\u2800'
	return unicode.IsPrint(r) &&
		(r < utf8.RuneSelf || r != brailleBlank && !unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector))
}

// Escape turns untrusted text into one line that shows all that is in it.
func Escape(text string) string {
	var out strings.Builder
	for marks := 0; text != ""; {
		r, size := utf8.DecodeRuneInString(text)
		if marks++; r < utf8.RuneSelf || !unicode.IsMark(r) {
			marks = 0
		}
		// A tall stack of accents could be drawn over the line above.
		if Visible(r) && marks <= 3 && (r != utf8.RuneError || size > 1) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteToASCII(text[:size]), `"`))
		}
		text = text[size:]
	}
	return out.String()
}

// InEnv names a preset with its environment first, where a narrow column cannot cut it off.
func InEnv(preset, env string) string { return strings.Trim(env+":"+preset, ":") }

// Line is one labelled fact about a request. Its text is not yet escaped.
type Line struct{ Label, Text string }

// Lines returns what a person must see of r, but for the body.
func (r *Question) Lines() []Line {
	lines := []Line{
		{"Client", r.Client}, {"Folder", r.Folder}, {"Preset", r.Preset}, {"Env", r.Env}, {"Host", r.Target},
		{"Call", r.Verb + " " + r.Object}, {"Effect", r.Effect},
	}
	lines = slices.DeleteFunc(lines, func(line Line) bool { return line.Text == "" })
	for _, detail := range r.Details {
		for _, value := range detail.Values {
			lines = append(lines, Line{detail.Label, value})
		}
	}
	return lines
}

// BodyLines returns the body, not yet escaped. JSON is spread over lines, which changes white space only.
func (r *Question) BodyLines() []string {
	const deepest = 2000 // indenting is quadratic in the depth
	value := jsontext.Value(r.Body)
	if strings.Count(r.Body, "[")+strings.Count(r.Body, "{") > deepest || value.Indent(jsontext.WithIndent("  ")) != nil {
		return strings.Split(r.Body, "\n")
	}
	return strings.Split(string(value), "\n")
}

// brief renders r for a place that wraps text by itself, with at most width
// characters a line. note is a line to go beneath the call, if any. whole is false if anything was left out.
func (r *Question) brief(width int, note string) (text string, whole bool) {
	var lines []Line
	for _, line := range append(r.Lines(), Line{"Body", r.Body}) {
		if last := len(lines) - 1; last >= 0 && lines[last].Label == line.Label {
			// Enough is kept to be cut, and marked, below.
			if len(lines[last].Text) <= utf8.UTFMax*width {
				lines[last].Text += ", " + line.Text
			}
		} else if line.Text != "" {
			lines = append(lines, line)
		}
	}
	whole = true
	var out strings.Builder
	for _, line := range lines {
		kept := line.Text[:min(len(line.Text), utf8.UTFMax*width+1)]
		shown := []rune(oneLine(kept))
		if len(shown) > width || len(kept) < len(line.Text) {
			shown, whole = append(shown[:min(len(shown), width)], []rune("… [more left out]")...), false
		}
		fmt.Fprintf(&out, "%s: %s\n", line.Label, string(shown))
		if line.Label == "Call" && note != "" {
			fmt.Fprintln(&out, note)
		}
	}
	return strings.TrimSuffix(out.String(), "\n"), whole
}

// oneLine escapes text and marks its padding, which could wrap an agent's words to where a label would start.
func oneLine(text string) string { return strings.ReplaceAll(Escape(text), "  ", "··") }

// popupWindowLine says what a popup's window button covers. It is empty, and
// there is no such button, if r offers no window or the words would have to be cut.
func (r *Question) popupWindowLine() string {
	const longest = 400
	covers := oneLine(r.WindowCovers())
	if !r.OffersWindow() || len(covers) > longest {
		return ""
	}
	return fmt.Sprintf("Window: %d s for %s", r.Window, covers)
}

// popupText is the title and body of a notification or dialog. The title holds
// no agent's text, and warns of cuts because a desktop may hide the last lines.
func (r *Question) popupText() (title, body string) {
	title = "Warden: approve this call?"
	body, whole := r.brief(160, r.popupWindowLine())
	if !whole {
		title = "Warden: approve this call? Shown in part; `warden approve` has the rest"
	}
	return title, body
}
