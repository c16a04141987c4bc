package inbox

import (
	"fmt"

	tea "charm.land/bubbletea/v2"

	"github.com/warden/warden/approval"
)

const legendDoesNotFit = "Enlarge the terminal to see what that key covers."

// press handles a key. It returns the work that the key starts, or nil.
func (m *model) press(key string) tea.Cmd {
	switch {
	case key == "q" || key == "ctrl+c":
		return tea.Quit
	case key == "L":
		return runSteps("Locked. `warden unlock` lifts it.", m.home.Lock)
	case m.refusalScreen != nil:
		return m.pressOnRefusals(key)
	default:
		return m.pressOnQuestions(key)
	}
}

func (m *model) pressOnQuestions(key string) tea.Cmd {
	switch key {
	case "esc":
		return tea.Quit
	case "r":
		m.openRefusals()
	case "up", "k", "shift+tab":
		m.moveSelection(-1)
	case "down", "j", "tab":
		m.moveSelection(1)
	case "pgup", "b":
		m.scrollBy(-m.boxHeight())
	case "pgdown", "space":
		m.scrollBy(m.boxHeight())
	case "home", "g":
		m.scrollBy(-len(m.boxLines))
	case "end", "G":
		m.scrollBy(len(m.boxLines))
	case "x":
		m.toggleExact()
	case "y":
		return m.guarded(m.approve)
	case "n":
		return m.guarded(m.deny)
	case "w":
		return m.guarded(m.approveWindow)
	case "a":
		return m.guarded(m.allowAlways)
	}
	return nil
}

func (m *model) moveSelection(rows int) {
	from := m.selectedRow()
	to := from + rows
	if from >= 0 && to >= 0 && to < len(m.waiting) {
		m.selectQuestion(m.waiting[to])
	}
}

func (m *model) scrollBy(lines int) { m.scroll = m.clampScroll(m.scroll + lines) }

func (m *model) clampScroll(scroll int) int {
	return max(min(scroll, len(m.boxLines)-m.boxHeight()), 0)
}

// guarded gives an answer only if the selected question has stood still on the screen for the guard's time.
func (m *model) guarded(answer func() tea.Cmd) tea.Cmd {
	if !m.hasSelection() || m.isTooSmall() {
		return nil
	}
	if !m.hasBody || m.now().Sub(m.guardStart) < approval.Guard {
		// Restarting the guard means that a key held down never gets through.
		m.restartGuard()
		m.showNotice("That request has only just appeared. Read it, then press again.")
		return nil
	}
	command := answer()
	if command != nil {
		m.restartGuard()
	}
	return command
}

func (m *model) approve() tea.Cmd {
	return runSteps("Approved "+m.selectedCall(), m.answerStep(approval.Approve))
}

func (m *model) deny() tea.Cmd {
	return runSteps("Denied "+m.selectedCall(), m.answerStep(approval.Deny))
}

func (m *model) approveWindow() tea.Cmd {
	q := m.selected
	switch {
	case !q.OffersWindow() && q.Preset == "":
		m.showNotice("No window covers a secret.")
	case !q.OffersWindow():
		m.showNotice("No window covers this call. Its preset has none (warden approval --help), or its rule bars one.")
	case m.legend == nil:
		m.showNotice(legendDoesNotFit)
	default:
		success := fmt.Sprintf("Approved, and allowing for %d s: %s", q.Window, q.ShownScope())
		return runSteps(success, m.answerStep(approval.ApproveWindow))
	}
	return nil
}

func (m *model) allowAlways() tea.Cmd {
	q := m.selected
	switch {
	case !q.OffersAlways():
		m.showNotice("Only a read that is shown whole can be always allowed.")
	case m.legend == nil:
		m.showNotice(legendDoesNotFit)
	default:
		success := "Always allowing, for all agents, this exact " + m.selectedCall()
		store := func() error { return m.home.AllowAlways(q.Question) }
		return runSteps(success, m.answerStep(approval.Approve), store)
	}
	return nil
}

func (m *model) selectedCall() string { return m.selected.Verb + " " + m.selected.Object }

// answerStep returns a step that answers the question which is selected now, even if the selection then moves.
func (m *model) answerStep(answer approval.Answer) func() error {
	q := m.selected
	return func() error { return q.Answer(answer, "inbox") }
}

// runSteps runs steps off the screen's goroutine until one fails, and tells the person how they went.
func runSteps(success string, steps ...func() error) tea.Cmd {
	return func() tea.Msg {
		for _, step := range steps {
			if err := step(); err != nil {
				return noticeMsg("Failed: " + err.Error())
			}
		}
		return noticeMsg(success)
	}
}
