package inbox

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/warden/warden/approval"
)

const (
	minWidth  = 40
	minHeight = 16

	// These bound the rows of the list of questions, of windows and of recent calls.
	maxListed  = 3
	maxWindows = 2
	maxRecent  = 12

	titleRows = 1
	// The footer is the notice and the keys.
	footerRows = 2
	labelWidth = 8
)

func (m *model) View() tea.View {
	view := tea.NewView(m.render())
	view.AltScreen = true
	view.ReportFocus = true
	return view
}

func (m *model) isTooSmall() bool { return m.width < minWidth || m.height < minHeight }

func (m *model) render() string {
	if m.isTooSmall() {
		return fmt.Sprintf("The inbox needs %dx%d.\nq quits.", minWidth, minHeight)
	}
	if m.refusalScreen != nil {
		return m.withFooter(m.refusalLines(), m.refusalKeyHints())
	}
	lines := m.aboveBox()
	if m.hasSelection() {
		lines = append(lines, m.box()...)
		lines = append(lines, m.legend...)
	}
	return m.withFooter(append(lines, m.belowBox()...), m.keyHints())
}

// withFooter puts the footer on the last rows, so what comes before it is padded or cut.
func (m *model) withFooter(lines []string, keyHints string) string {
	rows := make([]string, m.height-footerRows, m.height)
	copy(rows, lines)
	rows = append(rows, " "+warm.Render(approval.Escape(m.notice)), keyHints)
	for i, row := range rows {
		rows[i] = truncate(row, m.width)
	}
	return strings.Join(rows, "\n")
}

func (m *model) title(screen string) string {
	state := fmt.Sprintf("%d waiting", len(m.waiting))
	if m.locked {
		state = bad.Bold(true).Reverse(true).Render(" LOCKED ")
	}
	return spread(" "+accent.Render("Warden")+" "+screen, state+" ", m.width)
}

// aboveBox returns the title, and the part of the list of questions that is around the selected one.
func (m *model) aboveBox() []string {
	lines := []string{m.title("inbox")}
	if len(m.waiting) == 0 {
		return append(lines, "", "   Nothing is waiting. Calls that need you will appear here.", "")
	}
	first := max(min(m.selectedRow()-1, len(m.waiting)-maxListed), 0)
	end := min(first+maxListed, len(m.waiting))
	for row := first; row < end; row++ {
		lines = append(lines, m.listLine(row))
	}
	return lines
}

func (m *model) listLine(row int) string {
	q := m.waiting[row]
	marker := "  "
	if q.ID == m.selected.ID {
		marker = accent.Render("▸ ")
	}
	verbStyle := good
	if !q.Read {
		verbStyle = warm.Bold(true)
	}
	client := cell(q.Client, 13)
	preset := cell(approval.InEnv(q.Preset, q.Env), 14)
	verb := verbStyle.Render(pad(approval.Escape(q.Verb), 6))
	what := approval.Escape(cmp.Or(q.Sentence, q.Object))
	text := fmt.Sprintf(" %s%-2d %s %s %s %s", marker, row+1, client, preset, verb, what)
	age := minutesAndSeconds(m.now().Sub(q.Time).Seconds())
	return spread(text, faint.Render(age)+" ", m.width)
}

// belowBox returns the open windows and the recent calls. It shows fewer while a question needs the room.
func (m *model) belowBox() []string {
	var lines []string
	for i, window := range m.windows {
		if i == maxWindows && m.hasSelection() {
			lines = append(lines, labelled("", faint.Render(fmt.Sprintf("and %d more", len(m.windows)-i))))
			break
		}
		lines = append(lines, m.windowLines(window)...)
	}
	if !m.hasSelection() {
		lines = append(lines, m.refusalSummary()...)
	}
	recent := m.recent
	if m.hasSelection() {
		room := max(m.height/6-1, 1)
		recent = recent[max(len(recent)-room, 0):]
	}
	label := "Recent"
	for _, call := range recent {
		lines = append(lines, labelled(label, describeCall(call)))
		label = ""
	}
	return lines
}

// windowLines describes an open window. It takes one line, cut if need be, while a question needs the room.
func (m *model) windowLines(window approval.Window) []string {
	timeLeft := good.Render(minutesAndSeconds(math.Ceil(window.SecondsLeft))+" left") + " "
	text := fmt.Sprintf("%s: %s by %s", approval.InEnv(window.Preset, window.Env), window.Scope, window.Client)
	parts := []string{approval.Escape(text)}
	if !m.hasSelection() {
		parts = wrap(text, m.width-labelWidth-columns(timeLeft)-2)
	}
	lines := []string{spread(labelled("Window", parts[0]), timeLeft, m.width)}
	for _, part := range parts[1:] {
		lines = append(lines, labelled("", part))
	}
	return lines
}

func describeCall(call Call) string {
	resultStyle := good
	if call.Failed {
		resultStyle = bad
	}
	when := faint.Render(call.Time.Local().Format(time.TimeOnly))
	result := resultStyle.Render(pad(approval.Escape(call.Result), 3))
	return fmt.Sprintf("%s %s %s %s", when, cell(call.Decision, 8), result, approval.Escape(call.What))
}

func labelled(label, text string) string { return " " + faint.Render(cell(label, labelWidth)) + text }

func keyHint(key, action string) string { return accent.Render(key) + " " + action }

func (m *model) keyHints() string {
	var hints []string
	add := func(key, action string) { hints = append(hints, keyHint(key, action)) }
	if m.hasSelection() {
		add("y", "approve")
		if m.selected.OffersWindow() && m.legend != nil {
			add("w", fmt.Sprintf("allow %d s", m.selected.Window))
		}
		if m.selected.OffersAlways() && m.legend != nil {
			add("a", "always")
		}
		add("n", "deny")
	}
	if len(m.waiting) > 1 {
		add("↑↓", "select")
	}
	if len(m.refusals) > 0 {
		add("r", "refusals")
	}
	add("L", "lock")
	add("q", "quit")
	return " " + strings.Join(hints, "  ")
}
