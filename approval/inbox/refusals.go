package inbox

import (
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/warden/warden/approval"
)

const (
	refusalsInterval = time.Second
	// maxListedRefusals bounds the rows of the list, which scrolls.
	maxListedRefusals = 5
)

// Refusal is a recent call that was refused for want of a rule. The inbox escapes its text.
type Refusal struct {
	Time           time.Time
	Client, Preset string
	// Call is the verb and the object.
	Call string
	// Adds are the lines that Allow adds to the preset's file, and Covers says what they mean.
	Adds, Covers []string
	// Allow adds them. It fails if the preset has changed since they were worked out.
	Allow func() error
}

// A refusalScreen takes the place of the questions while a person looks at refusals. Its list is the one that they
// opened: no later refusal moves it, and a row that has been allowed stays where it is.
type refusalScreen struct {
	list     []Refusal
	allowed  []bool
	selected int
	// guardStart is when the selected row was last put before the person, or last took or refused a key.
	guardStart time.Time
}

type (
	refusalsMsg []Refusal
	// An allowedMsg says that a row's rule was added.
	allowedMsg struct {
		screen *refusalScreen
		row    int
	}
)

func (m *model) readRefusals() tea.Msg { return refusalsMsg(m.home.Refusals()) }

func (m *model) applyRefusals(latest refusalsMsg) tea.Cmd {
	m.refusals = latest
	return tea.Tick(refusalsInterval, func(time.Time) tea.Msg { return m.readRefusals() })
}

func (m *model) applyAllowed(done allowedMsg) {
	done.screen.allowed[done.row] = true
	m.showNotice("Added. The agent can repeat " + done.screen.list[done.row].Call)
}

func (m *model) openRefusals() {
	if len(m.refusals) == 0 {
		m.showNotice("No recent call was refused for want of a rule.")
		return
	}
	m.refusalScreen = &refusalScreen{list: slices.Clone(m.refusals), allowed: make([]bool, len(m.refusals))}
	m.restartRefusalGuard()
}

func (m *model) restartRefusalGuard() {
	if m.refusalScreen != nil {
		m.refusalScreen.guardStart = m.now()
	}
}

// pressOnRefusals handles a key while refusals are shown. None of its keys answers a question, and no key that
// answers a question adds a rule.
func (m *model) pressOnRefusals(key string) tea.Cmd {
	screen := m.refusalScreen
	switch key {
	case "r", "esc":
		m.refusalScreen = nil
		m.restartGuard()
	case "up", "k", "shift+tab":
		screen.selected = max(screen.selected-1, 0)
		m.restartRefusalGuard()
	case "down", "j", "tab":
		screen.selected = min(screen.selected+1, len(screen.list)-1)
		m.restartRefusalGuard()
	case "+":
		return m.allowRefusal()
	}
	return nil
}

func (m *model) allowRefusal() tea.Cmd {
	screen := m.refusalScreen
	row := screen.selected
	hasStoodStill := m.now().Sub(screen.guardStart) >= approval.Guard
	// Restarting the guard means that a key held down never gets through.
	m.restartRefusalGuard()
	switch {
	case screen.allowed[row]:
		m.showNotice("That rule has been added.")
	case m.isTooSmall() || !m.refusalFits():
		m.showNotice("Enlarge the terminal to see all that would be added.")
	case !hasStoodStill:
		m.showNotice("That rule has only just appeared. Read it, then press again.")
	default:
		return func() tea.Msg {
			if err := screen.list[row].Allow(); err != nil {
				return noticeMsg("Failed: " + err.Error())
			}
			return allowedMsg{screen: screen, row: row}
		}
	}
	return nil
}

// refusalSummary is what the screen of the questions says of refusals.
func (m *model) refusalSummary() []string {
	if len(m.refusals) == 0 {
		return nil
	}
	latest := m.refusals[0]
	text := labelled("Refused", approval.Escape(latest.Preset+" "+latest.Call))
	offer := keyHint("r", "to allow") + " "
	if len(m.refusals) > 1 {
		offer = fmt.Sprintf("and %d more  %s", len(m.refusals)-1, offer)
	}
	return []string{spread(text, offer, m.width)}
}

func (m *model) refusalFits() bool { return len(m.refusalLines()) <= m.height-footerRows }

// refusalLines draws the list, and beneath it all that the selected row would add.
func (m *model) refusalLines() []string {
	screen := m.refusalScreen
	lines := []string{m.title("refusals")}
	listed := min(maxListedRefusals, m.height/5)
	first := max(min(screen.selected-listed/2, len(screen.list)-listed), 0)
	for row := first; row < min(first+listed, len(screen.list)); row++ {
		lines = append(lines, m.refusalLine(row))
	}

	refusal := screen.list[screen.selected]
	inBox := m.wrapBesideLabel("Preset", refusal.Preset, bold)
	label := "Add"
	for _, line := range refusal.Adds {
		inBox = append(inBox, m.wrapBesideLabel(label, line, bold)...)
		label = ""
	}
	inBox = append(inBox, m.wrapBesideLabel("Effect", strings.Join(refusal.Covers, " "), plain)...)

	place := fmt.Sprintf(" %d of %d ", screen.selected+1, len(screen.list))
	lines = append(lines, m.boxEdge("╭", "╮", faint.Render(place)))
	for _, text := range inBox {
		lines = append(lines, m.boxRow(text))
	}
	return append(lines, m.boxEdge("╰", "╯", ""))
}

func (m *model) refusalLine(row int) string {
	screen := m.refusalScreen
	refusal := screen.list[row]
	marker := "  "
	if row == screen.selected {
		marker = accent.Render("▸ ")
	}
	state := faint.Render(refusal.Time.Local().Format(time.TimeOnly))
	if screen.allowed[row] {
		state = good.Render("added")
	}
	text := fmt.Sprintf(" %s%s %s %s", marker, cell(refusal.Client, 13), cell(refusal.Preset, 14),
		approval.Escape(refusal.Call))
	return spread(text, state+" ", m.width)
}

func (m *model) refusalKeyHints() string {
	hints := []string{keyHint("↑↓", "select"), keyHint("r", "back"), keyHint("L", "lock"), keyHint("q", "quit")}
	if m.refusalFits() && !m.refusalScreen.allowed[m.refusalScreen.selected] {
		hints = slices.Insert(hints, 0, keyHint("+", "add this rule"))
	}
	return " " + strings.Join(hints, "  ")
}
