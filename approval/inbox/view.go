package inbox

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"

	"github.com/warden/warden/approval"
)

const (
	maxListed  = 3
	maxWindows = 2
	maxRecent  = 12
	labelWidth = 8
	minPage    = 3
)

// The terminal's own sixteen colours suit both light and dark themes.
var (
	faint  = lipgloss.NewStyle().Faint(true)
	bold   = lipgloss.NewStyle().Bold(true)
	accent = bold.Foreground(lipgloss.Color("6"))
	good   = lipgloss.NewStyle().Foreground(lipgloss.Color("2"))
	warm   = lipgloss.NewStyle().Foreground(lipgloss.Color("3"))
	bad    = lipgloss.NewStyle().Foreground(lipgloss.Color("1"))
)

func (m *model) cramped() bool { return m.width < 40 || m.height < 16 }

func (m *model) View() string {
	if m.cramped() {
		return "The inbox needs 40x16.\nq quits."
	}
	lines := m.above()
	if m.selected.ID != "" {
		lines = append(lines, m.box()...)
		lines = append(lines, m.legend...)
	}
	lines = append(lines, m.below()...)
	for len(lines) < m.height-2 {
		lines = append(lines, "")
	}
	lines = append(lines[:m.height-2], " "+warm.Render(approval.Escape(m.notice)), m.keys())
	for i, line := range lines {
		lines[i] = ansi.Truncate(line, m.width, "…")
	}
	return strings.Join(lines, "\n")
}

// The rows that the box's edges take, and those of the notice and the keys.
const borders, footer = 2, 2

// pageHeight is how many lines of the selected request fit. Windows and recent calls give way to it.
func (m *model) pageHeight() int {
	return max(m.height-len(m.above())-len(m.legend)-len(m.below())-borders-footer, minPage)
}

func (m *model) above() []string {
	state := fmt.Sprintf("%d waiting", len(m.Waiting))
	if m.locked {
		state = bad.Bold(true).Reverse(true).Render(" LOCKED ")
	}
	lines := []string{m.spread(" "+accent.Render("Warden")+" inbox", state+" ")}
	if len(m.Waiting) == 0 {
		return append(lines, "", "   Nothing is waiting. Calls that need you will appear here.", "")
	}
	first := max(min(m.row()-1, len(m.Waiting)-maxListed), 0)
	for i := first; i < min(first+maxListed, len(m.Waiting)); i++ {
		w := m.Waiting[i]
		marker, method := "  ", good
		if w.ID == m.selected.ID {
			marker = accent.Render("▸ ")
		}
		if !w.Read {
			method = warm.Bold(true)
		}
		lines = append(lines, m.spread(
			fmt.Sprintf(" %s%-2d %s %s %s %s", marker, i+1, cell(w.Client, 13), cell(approval.InEnv(w.Preset, w.Env), 14), method.Render(cell(w.Verb, max(6, len(w.Verb)))), approval.Escape(w.Object)),
			faint.Render(clock(m.now().Sub(w.Time).Seconds()))+" "))
	}
	return lines
}

func (m *model) below() []string {
	var lines []string
	for i, w := range m.Windows {
		if i == maxWindows && m.selected.ID != "" {
			lines = append(lines, faint.Render(fmt.Sprintf(" %s and %d more", heading("", true), len(m.Windows)-i)))
			break
		}
		lines = append(lines, m.windowLines(w)...)
	}
	recent := m.recent
	if m.selected.ID != "" {
		recent = recent[max(len(recent)-max(m.height/6-1, 1), 0):]
	}
	for i, call := range recent {
		style := good
		if call.Failed {
			style = bad
		}
		lines = append(lines, fmt.Sprintf(" %s %s %s %s", faint.Render(heading("Recent", i == 0)+" "+call.Time.Local().Format(time.TimeOnly)),
			cell(call.Decision, 8), style.Render(cell(call.Result, max(3, len(call.Result)))), approval.Escape(call.What)))
	}
	return lines
}

// windowLines describes an open window. It takes one line, cut if need be, while a request needs the room.
func (m *model) windowLines(w approval.Window) []string {
	left := good.Render(clock(math.Ceil(w.SecondsLeft))+" left") + " "
	text := approval.Escape(fmt.Sprintf("%s: %s by %s", approval.InEnv(w.Preset, w.Env), w.Scope, w.Client))
	if m.selected.ID == "" {
		text = ansi.Hardwrap(text, m.width-labelWidth-lipgloss.Width(left)-2, true)
	}
	var lines []string
	for line := range strings.SplitSeq(text, "\n") {
		lines = append(lines, m.spread(" "+faint.Render(heading("Window", lines == nil))+" "+line, left))
		left = ""
	}
	return lines
}

func heading(text string, shown bool) string {
	if !shown {
		text = ""
	}
	return cell(text, labelWidth-1)
}

// box frames the selected request. Its lower edge says how much is out of sight.
func (m *model) box() []string {
	height := m.pageHeight()
	first := max(min(m.scroll, len(m.detail)-height), 0)
	edge := func(left, right, text string) string {
		return faint.Render(left+strings.Repeat("─", max(m.width-4-lipgloss.Width(text), 0))) + text + faint.Render("──"+right)
	}
	more := func(count int, format string) string {
		if count <= 0 {
			return ""
		}
		return warm.Bold(true).Render(fmt.Sprintf(format, count))
	}
	lines := []string{edge("╭", "╮", more(first, " ↑ %d more lines (b) "))}
	for i := first; i < first+height; i++ {
		text := ""
		if i < len(m.detail) {
			text = m.detail[i]
		}
		lines = append(lines, faint.Render("│ ")+text+strings.Repeat(" ", max(m.width-4-lipgloss.Width(text), 0))+faint.Render(" │"))
	}
	return append(lines, edge("╰", "╯", more(len(m.detail)-first-height, " ↓ %d more lines (space) ")))
}

// layOut wraps the selected request beside a column of labels that no agent's text can reach.
// The person has yet to read the result, so it restarts the guard.
func (m *model) layOut() {
	m.shownAt = m.now()
	m.legend = m.describeKeys()
	m.detail = nil
	add := func(label, text string, style lipgloss.Style) {
		for line := range strings.SplitSeq(ansi.Hardwrap(approval.Escape(text), max(m.width-4-labelWidth, 1), true), "\n") {
			m.detail = append(m.detail, faint.Render(cell(label, labelWidth))+style.Render(line))
			label = ""
		}
	}
	r := m.selected
	for _, line := range r.Lines() {
		add(line.Label, line.Text, lipgloss.NewStyle().Bold(line.Label == "Call" || line.Label == "Env"))
	}
	if r.BodyBytes == 0 || !m.loaded {
		return
	}
	if r.BodyIsCut() {
		warning := fmt.Sprintf("Only the first %d of %d bytes are shown.", approval.MaxShownBody, r.BodyBytes)
		add("Body", warning, bad.Bold(true))
	}
	label := "Body"
	for _, line := range r.BodyLines() {
		add(label, line, lipgloss.NewStyle())
		label = ""
	}
}

// describeKeys says what w and a would cover, in lines that do not scroll away. It returns nil if they do not fit.
func (m *model) describeKeys() []string {
	var lines []string
	add := func(key, text string) {
		for line := range strings.SplitSeq(ansi.Hardwrap(approval.Escape(text), max(m.width-4, 1), true), "\n") {
			lines = append(lines, " "+accent.Render(key)+" "+line)
			key = " "
		}
	}
	r := m.selected
	if r.OffersWindow() {
		add("w", fmt.Sprintf("allows for %d s %s", r.Window, r.WindowCovers()))
	}
	if r.OffersAlways() {
		add("a", "always allows "+r.AlwaysCovers())
	}
	const list = 1 + maxListed
	if len(lines) > m.height-list-borders-minPage-footer {
		return nil
	}
	return lines
}

func (m *model) keys() string {
	var hints []string
	hint := func(key, action string, shown bool) {
		if shown {
			hints = append(hints, accent.Render(key)+" "+action)
		}
	}
	r, open := m.selected, m.selected.ID != ""
	hint("y", "approve", open)
	hint("w", fmt.Sprintf("allow %d s", r.Window), r.OffersWindow() && m.legend != nil)
	hint("a", "always", r.OffersAlways() && m.legend != nil)
	hint("n", "deny", open)
	hint("↑↓", "select", len(m.Waiting) > 1)
	hint("L", "lock", true)
	hint("q", "quit", true)
	return " " + strings.Join(hints, "  ")
}

// spread puts right at the screen's edge, and cuts left to fit.
func (m *model) spread(left, right string) string {
	room := m.width - lipgloss.Width(right)
	left = ansi.Truncate(left, room-1, "…")
	return left + strings.Repeat(" ", max(room-lipgloss.Width(left), 0)) + right
}

func cell(text string, width int) string {
	text = ansi.Truncate(approval.Escape(text), width, "…")
	return text + strings.Repeat(" ", max(width-lipgloss.Width(text), 0))
}

func clock(seconds float64) string {
	whole := max(int(seconds), 0)
	return fmt.Sprintf("%d:%02d", whole/60, whole%60)
}
