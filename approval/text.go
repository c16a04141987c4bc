package approval

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// InEnv names a preset with its environment first, where a narrow column cannot cut it off.
func InEnv(preset, env string) string { return strings.Trim(env+":"+preset, ":") }

// Line is one labelled fact about a question. Its text is not yet escaped.
type Line struct{ Label, Text string }

// Lines returns all that a person must see of q, except the sentence above and the body below.
func (q *Question) Lines() []Line {
	lines := []Line{
		{"Client", q.Client},
		{"Folder", q.Folder},
		{"Preset", q.Preset},
		{"Env", q.Env},
		{"Host", q.Target},
		{"Call", q.Verb + " " + q.Object},
		{"Effect", q.Effect},
	}
	lines = slices.DeleteFunc(lines, func(line Line) bool { return line.Text == "" })
	for _, detail := range q.Details {
		for _, value := range detail.Values {
			lines = append(lines, Line{detail.Label, value})
		}
	}
	return lines
}

// BodyLines returns the body as it is shown at first, not yet escaped. That is its readable form, if it has one.
// Otherwise JSON is spread over lines, which changes white space only.
func (q *Question) BodyLines() []string {
	if q.Readable != "" {
		return strings.Split(q.Readable, "\n")
	}
	return strings.Split(indentIfJSON(q.Body), "\n")
}

// ExactLines returns the body as it will be sent, not yet escaped.
func (q *Question) ExactLines() []string { return strings.Split(q.Body, "\n") }

// readableLabel takes the place of "Body" where there is no room to say more.
const readableLabel = "Body (decoded)"

// bodyOnOneLine returns the body for a summary. A readable form loses the white space that lays it out.
func (q *Question) bodyOnOneLine() Line {
	if q.Readable == "" {
		return Line{"Body", q.Body}
	}
	var pieces []string
	for line := range strings.Lines(q.Readable) {
		if piece := strings.TrimLeft(strings.TrimSuffix(line, "\n"), " "); piece != "" {
			pieces = append(pieces, piece)
		}
	}
	return Line{readableLabel, strings.Join(pieces, " ")}
}

func indentIfJSON(text string) string {
	// Indenting is quadratic in the depth, which the number of brackets bounds.
	const maxBrackets = 2000
	if strings.Count(text, "[")+strings.Count(text, "{") > maxBrackets {
		return text
	}
	value := jsontext.Value(text)
	if err := value.Indent(jsontext.WithIndent("  ")); err != nil {
		return text
	}
	return string(value)
}

// summary renders q, escaped, for a place that wraps text by itself. Each label gets one line of at most width
// characters, and the sentence twice that. A note, if there is one, goes beneath the call.
func (q *Question) summary(width int, note string, body Line) (text string, isCut bool) {
	var shown []string
	add := func(prefix, text string, width int) {
		short, wasCut := shorten(text, width)
		isCut = isCut || wasCut
		shown = append(shown, prefix+short)
	}
	if q.Sentence != "" {
		add("", q.Sentence, 2*width)
	}
	for _, line := range joinByLabel(append(q.Lines(), body), utf8.UTFMax*width) {
		add(line.Label+": ", line.Text, width)
		if line.Label == "Call" && note != "" {
			shown = append(shown, note)
		}
	}
	return strings.Join(shown, "\n"), isCut
}

// joinByLabel joins neighbouring lines that have the same label, and leaves out empty ones.
// It stops adding to a line that is longer than maxBytes, so the caller must cut such a line and mark the cut.
func joinByLabel(lines []Line, maxBytes int) []Line {
	var joined []Line
	for _, line := range lines {
		last := len(joined) - 1
		if last >= 0 && joined[last].Label == line.Label {
			if len(joined[last].Text) <= maxBytes {
				joined[last].Text += ", " + line.Text
			}
		} else if line.Text != "" {
			joined = append(joined, line)
		}
	}
	return joined
}

// shorten escapes text, cuts it to width characters and marks any cut.
func shorten(text string, width int) (short string, isCut bool) {
	// No more bytes than these can fit, so the rest need not be escaped.
	start := text[:min(len(text), utf8.UTFMax*width+1)]
	escaped := []rune(escapeWithPadding(start))
	if len(escaped) <= width && len(start) == len(text) {
		return string(escaped), false
	}
	return string(escaped[:min(len(escaped), width)]) + "… [more left out]", true
}
