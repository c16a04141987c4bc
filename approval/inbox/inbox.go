// Package inbox is the terminal screen on which a person answers all of a home's servers.
package inbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/warden/warden/approval"
)

const (
	refresh    = 200 * time.Millisecond
	noticeLife = 5 * time.Second
)

// Call is a line of the log.
type Call struct {
	Time                   time.Time
	Decision, Result, What string
	Failed                 bool
}

// Home is what the inbox needs beside the servers.
type Home interface {
	Recent(count int) []Call
	Locked() bool
	Lock() error
	// AllowAlways stops the preset from asking about the exact read in r.
	AllowAlways(r approval.Question) error
}

// Run shows the inbox for the servers that use dir, until the person quits.
func Run(ctx context.Context, dir string, home Home) error {
	presence, err := approval.Attend(dir)
	if err != nil {
		return err
	}
	defer presence.Close()
	m := &model{dir: dir, home: home, now: time.Now}
	_, err = tea.NewProgram(m, tea.WithAltScreen(), tea.WithReportFocus(), tea.WithContext(ctx)).Run()
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

type model struct {
	dir  string
	home Home
	now  func() time.Time

	width, height int
	snapshot
	notice   string
	noticeAt time.Time

	// The selection follows a request, not a row, so arrivals do not move it.
	selected approval.Waiting
	loaded   bool      // whether selected has its body
	shownAt  time.Time // when it was put before the person, or last refused a key
	detail   []string
	legend   []string // what its w and a keys cover; nil if that does not fit
	scroll   int
}

type snapshot struct {
	approval.Survey
	withBody string
	recent   []Call
	locked   bool
}

type (
	tick   struct{}
	notice string
)

func (m *model) Init() tea.Cmd { return m.look() }

func (m *model) look() tea.Cmd {
	withBody := m.selected.ID
	if m.loaded {
		withBody = ""
	}
	return func() tea.Msg {
		return snapshot{approval.Look(m.dir, withBody), withBody, m.home.Recent(maxRecent), m.home.Locked()}
	}
}

func (m *model) Update(message tea.Msg) (tea.Model, tea.Cmd) {
	switch message := message.(type) {
	case tea.WindowSizeMsg:
		m.width, m.height = message.Width, message.Height
		m.layOut()
	case tea.FocusMsg: // the terminal may have been out of sight
		m.shownAt = m.now()
	case tick:
		return m, m.look()
	case snapshot:
		m.take(message)
		if m.selected.ID != "" && !m.loaded {
			return m, m.look()
		}
		return m, tea.Tick(refresh, func(time.Time) tea.Msg { return tick{} })
	case notice:
		m.tell(string(message))
	case tea.KeyMsg:
		return m, m.press(message.String())
	}
	return m, nil
}

func (m *model) tell(text string) { m.notice, m.noticeAt = text, m.now() }

func (m *model) row() int {
	return slices.IndexFunc(m.Waiting, func(w approval.Waiting) bool { return w.ID == m.selected.ID })
}

func (m *model) take(s snapshot) {
	m.snapshot = s
	if m.now().Sub(m.noticeAt) > noticeLife {
		m.notice = ""
	}
	switch row := m.row(); {
	case row < 0 && len(m.Waiting) == 0:
		m.choose(approval.Waiting{})
	case row < 0:
		m.choose(m.Waiting[0])
	case s.withBody == m.selected.ID:
		m.selected = m.Waiting[row]
		m.loaded = true
		m.layOut()
	}
}

func (m *model) choose(w approval.Waiting) {
	m.selected = w
	m.loaded = w.BodyBytes == 0
	m.scroll = 0
	m.layOut()
}

func (m *model) press(key string) tea.Cmd {
	switch key {
	case "q", "ctrl+c", "esc":
		return tea.Quit
	case "L":
		return act("Locked. `warden unlock` lifts it.", m.home.Lock)
	case "up", "k", "shift+tab":
		m.move(-1)
	case "down", "j", "tab":
		m.move(1)
	case "pgup", "b":
		m.scrollBy(-m.pageHeight())
	case "pgdown", " ":
		m.scrollBy(m.pageHeight())
	case "home", "g":
		m.scrollBy(-len(m.detail))
	case "end", "G":
		m.scrollBy(len(m.detail))
	case "y", "w", "a", "n":
		return m.answer(key)
	}
	return nil
}

func (m *model) move(by int) {
	if row := m.row() + by; m.row() >= 0 && row >= 0 && row < len(m.Waiting) {
		m.choose(m.Waiting[row])
	}
}

func (m *model) scrollBy(lines int) {
	m.scroll = max(min(m.scroll+lines, len(m.detail)-m.pageHeight()), 0)
}

func (m *model) answer(key string) tea.Cmd {
	w := m.selected
	if w.ID == "" || m.cramped() {
		return nil
	}
	// Restarting the guard means that a key held down never gets through.
	early := !m.loaded || m.now().Sub(m.shownAt) < approval.Guard
	if early {
		m.shownAt = m.now()
		m.tell("That request has only just appeared. Read it, then press again.")
		return nil
	}
	say := func(answer approval.Answer) func() error {
		m.shownAt = m.now()
		return func() error { return w.Answer(answer, "inbox") }
	}
	call := w.Verb + " " + w.Object
	switch {
	case key == "y":
		return act("Approved "+call, say(approval.Approve))
	case key == "n":
		return act("Denied "+call, say(approval.Deny))
	case key == "w" && w.OffersWindow() && m.legend == nil, key == "a" && w.OffersAlways() && m.legend == nil:
		m.tell("Enlarge the terminal to see what that key covers.")
	case key == "w" && w.OffersWindow():
		return act(fmt.Sprintf("Approved, and allowing for %d s: %s", w.Window, w.Scope), say(approval.ApproveWindow))
	case key == "w" && w.Preset == "":
		m.tell("No window covers a secret.")
	case key == "w":
		m.tell("This preset has no window: warden approval " + w.Preset + " prompt --window 60")
	case w.OffersAlways():
		allow := func() error { return m.home.AllowAlways(w.Question) }
		return act("Always allowing, for all agents, this exact "+call, say(approval.Approve), allow)
	default:
		m.tell("Only a read that is shown whole can be always allowed.")
	}
	return nil
}

// act runs steps off the screen's goroutine, and reports how they went.
func act(success string, steps ...func() error) tea.Cmd {
	return func() tea.Msg {
		for _, step := range steps {
			if err := step(); err != nil {
				return notice("Failed: " + err.Error())
			}
		}
		return notice(success)
	}
}
