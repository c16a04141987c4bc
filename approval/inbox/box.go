package inbox

import (
	"fmt"
	"strings"

	"charm.land/lipgloss/v2"

	"github.com/warden/warden/approval"
)

// The box frames the selected question, and the legend is the lines beneath it.
const (
	borderRows    = 2
	borderColumns = 4
	minBoxHeight  = 3
)

// layOut wraps the selected question for the present size of the screen.
// The person has yet to read the result, so it restarts the guard.
func (m *model) layOut() {
	m.restartGuard()
	m.legend = m.wrapLegend()
	m.boxLines = m.wrapQuestion()
}

func (m *model) wrapQuestion() []string {
	q := m.selected
	var lines []string
	if q.Sentence != "" {
		for _, part := range wrapWords(q.Sentence, m.width-borderColumns) {
			lines = append(lines, accent.Render(part))
		}
	}
	for _, line := range q.Lines() {
		style := plain
		if line.Label == "Call" || line.Label == "Env" {
			style = bold
		}
		lines = append(lines, m.wrapBesideLabel(line.Label, line.Text, style)...)
	}
	if q.BodyBytes == 0 || !m.hasBody {
		return lines
	}
	return append(lines, m.wrapBody()...)
}

func (m *model) wrapBody() []string {
	q := m.selected
	var lines []string
	label := "Body"
	add := func(text string, style lipgloss.Style) {
		lines = append(lines, m.wrapBesideLabel(label, text, style)...)
		label = ""
	}
	body := q.BodyLines()
	isDecoded := q.Readable != "" && !m.showsExact
	switch {
	case m.showsExact:
		add(fmt.Sprintf("The exact %d bytes (x goes back):", q.BodyBytes), warm)
		body = q.ExactLines()
	case isDecoded:
		add("Decoded for reading (x shows the exact bytes):", warm)
	}
	if q.BodyIsCut() && !isDecoded {
		add(fmt.Sprintf("Only the first %d of %d bytes are shown.", approval.MaxShownBody, q.BodyBytes), bad.Bold(true))
	}
	for _, line := range body {
		add(line, plain)
	}
	return lines
}

// toggleExact switches between the body's readable form and its exact bytes.
func (m *model) toggleExact() {
	if m.selected.BodyBytes == 0 || !m.hasBody {
		return
	}
	m.showsExact = !m.showsExact
	m.layOut()
	// Both forms are read from their start, which may be far down on a small screen.
	m.scroll = m.clampScroll(len(m.boxLines) - len(m.wrapBody()))
}

// wrapBesideLabel keeps text out of the column of labels, so that an agent cannot fake a line.
func (m *model) wrapBesideLabel(label, text string, style lipgloss.Style) []string {
	var lines []string
	for _, part := range wrap(text, m.width-borderColumns-labelWidth) {
		lines = append(lines, faint.Render(cell(label, labelWidth))+style.Render(part))
		label = ""
	}
	return lines
}

// wrapLegend says what w and a would cover, in lines that do not scroll away. It returns nil if they do not fit.
func (m *model) wrapLegend() []string {
	q := m.selected
	var lines []string
	if q.OffersWindow() {
		covers := fmt.Sprintf("allows for %d s %s", q.Window, q.WindowCovers())
		lines = append(lines, m.wrapBesideKey("w", covers)...)
	}
	if q.OffersAlways() {
		lines = append(lines, m.wrapBesideKey("a", "always allows "+q.AlwaysCovers())...)
	}
	room := m.height - titleRows - maxListed - borderRows - minBoxHeight - footerRows
	if len(lines) > room {
		return nil
	}
	return lines
}

func (m *model) wrapBesideKey(key, text string) []string {
	var lines []string
	for _, part := range wrapWords(text, m.width-borderColumns) {
		lines = append(lines, " "+accent.Render(key)+" "+part)
		key = " "
	}
	return lines
}

// boxHeight is how many lines of the selected question fit. Windows and recent calls give way to the first few.
func (m *model) boxHeight() int {
	others := len(m.aboveBox()) + borderRows + len(m.legend) + len(m.belowBox()) + footerRows
	return max(m.height-others, minBoxHeight)
}

// box draws the part of the question that is scrolled into sight. Its edges say how much is not.
func (m *model) box() []string {
	first := m.clampScroll(m.scroll)
	inSight := make([]string, m.boxHeight())
	copy(inSight, m.boxLines[first:])
	below := len(m.boxLines) - first - len(inSight)

	lines := []string{m.boxEdge("╭", "╮", moreLines("↑", first, "b"))}
	for _, text := range inSight {
		lines = append(lines, m.boxRow(text))
	}
	return append(lines, m.boxEdge("╰", "╯", moreLines("↓", below, "space")))
}

func (m *model) boxRow(text string) string {
	return faint.Render("│ ") + pad(text, m.width-borderColumns) + faint.Render(" │")
}

func (m *model) boxEdge(leftCorner, rightCorner, note string) string {
	rule := strings.Repeat("─", max(m.width-borderColumns-columns(note), 0))
	return faint.Render(leftCorner+rule) + note + faint.Render("──"+rightCorner)
}

func moreLines(arrow string, count int, key string) string {
	if count <= 0 {
		return ""
	}
	return warm.Bold(true).Render(fmt.Sprintf(" %s %d more lines (%s) ", arrow, count, key))
}
