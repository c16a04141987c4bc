// Package inbox is the terminal screen on which a person answers the questions of all of a home's servers.
package inbox

import (
	"context"
	"errors"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/warden/warden/approval"
)

const (
	refreshInterval = 200 * time.Millisecond
	noticeLifetime  = 5 * time.Second
)

// Call is a row of the log. The inbox escapes its text.
type Call struct {
	Time     time.Time
	Decision string
	Result   string
	What     string
	Failed   bool
}

// Home is what the inbox needs beside the servers. Its methods are called
// concurrently, and any of them may block, as at a keychain's prompt.
type Home interface {
	// Recent returns at most count of the latest calls, oldest first.
	Recent(count int) []Call
	// Refusals returns the recent calls that a rule could still allow, newest first.
	Refusals() []Refusal
	// Locked reports whether a person has stopped all calls.
	Locked() bool
	// Lock stops all calls. The inbox shows its error.
	Lock() error
	// AllowAlways stops the preset from asking about the exact read in q. The inbox shows its error.
	AllowAlways(q approval.Question) error
}

// Run shows the inbox for the servers that use dir, until the person quits or ctx is cancelled.
func Run(ctx context.Context, dir string, home Home) error {
	return run(ctx, dir, home)
}

func run(ctx context.Context, dir string, home Home, options ...tea.ProgramOption) error {
	presence, err := approval.Attend(dir)
	if err != nil {
		return err
	}
	defer presence.Close()
	m := &model{dir: dir, home: home, now: time.Now}
	_, err = tea.NewProgram(m, append(options, tea.WithContext(ctx))...).Run()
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

	waiting []approval.Waiting
	windows []approval.Window
	recent  []Call
	locked  bool

	refusals []Refusal
	// refusalScreen is nil while the questions are shown.
	refusalScreen *refusalScreen

	notice   string
	noticeAt time.Time

	// selected follows a question, not a row, so arrivals do not move it. Its ID is empty if nothing waits.
	selected approval.Waiting
	// hasBody is false until the body of selected has been fetched.
	hasBody bool
	// showsExact is set while the box has the body's exact bytes.
	showsExact bool
	// guardStart is when selected was last put before the person, or last took or refused a key.
	guardStart time.Time
	// boxLines is selected, wrapped for its box. The first scroll of them are out of sight.
	boxLines []string
	scroll   int
	// legend says what the w and a keys would cover. It is nil if that does not fit.
	legend []string
}

// The servers, the log and the lock are each polled by a loop of their own, so one that blocks stops no other.
// Each loop's message starts its next round.
type (
	surveyMsg struct {
		approval.Survey
		// withBody names the question whose body was asked for.
		withBody string
	}
	surveyDueMsg struct{}
	recentMsg    []Call
	lockedMsg    bool
)

// A noticeMsg tells the person how a key's action went.
type noticeMsg string

func (m *model) Init() tea.Cmd {
	return tea.Batch(m.surveyServers(), m.readRecent, m.readRefusals, m.readLocked)
}

func (m *model) Update(message tea.Msg) (tea.Model, tea.Cmd) {
	switch message := message.(type) {
	case tea.WindowSizeMsg:
		m.width = message.Width
		m.height = message.Height
		m.layOut()
		m.restartRefusalGuard()
	case tea.FocusMsg:
		// The terminal may have been out of sight.
		m.restartGuard()
		m.restartRefusalGuard()
	case tea.KeyPressMsg:
		return m, m.press(message.String())
	case surveyDueMsg:
		return m, m.surveyServers()
	case surveyMsg:
		m.applySurvey(message)
		if m.needsBody() {
			return m, m.surveyServers()
		}
		return m, afterRefreshInterval(func() tea.Msg { return surveyDueMsg{} })
	case recentMsg:
		m.recent = message
		return m, afterRefreshInterval(m.readRecent)
	case refusalsMsg:
		return m, m.applyRefusals(message)
	case allowedMsg:
		m.applyAllowed(message)
	case lockedMsg:
		m.locked = bool(message)
		return m, afterRefreshInterval(m.readLocked)
	case noticeMsg:
		m.showNotice(string(message))
	}
	return m, nil
}

func afterRefreshInterval(command tea.Cmd) tea.Cmd {
	return tea.Tick(refreshInterval, func(time.Time) tea.Msg { return command() })
}

func (m *model) readRecent() tea.Msg { return recentMsg(m.home.Recent(maxRecent)) }

func (m *model) readLocked() tea.Msg { return lockedMsg(m.home.Locked()) }

func (m *model) surveyServers() tea.Cmd {
	withBody := ""
	if m.needsBody() {
		withBody = m.selected.ID
	}
	return func() tea.Msg { return surveyMsg{Survey: approval.Look(m.dir, withBody), withBody: withBody} }
}

func (m *model) applySurvey(survey surveyMsg) {
	m.waiting = survey.Waiting
	m.windows = survey.Windows
	if m.now().Sub(m.noticeAt) > noticeLifetime {
		m.notice = ""
	}
	row := m.selectedRow()
	switch {
	case len(m.waiting) == 0:
		m.selectQuestion(approval.Waiting{})
	case row < 0:
		m.selectQuestion(m.waiting[0])
	case survey.withBody == m.selected.ID:
		m.selected = m.waiting[row]
		m.hasBody = true
		m.layOut()
	}
}

func (m *model) selectQuestion(question approval.Waiting) {
	m.selected = question
	m.hasBody = question.BodyBytes == 0
	m.showsExact = false
	m.scroll = 0
	m.layOut()
}

// selectedRow returns the place of the selected question in the list, or -1.
func (m *model) selectedRow() int {
	return slices.IndexFunc(m.waiting, func(w approval.Waiting) bool { return w.ID == m.selected.ID })
}

func (m *model) hasSelection() bool { return m.selected.ID != "" }

func (m *model) needsBody() bool { return m.hasSelection() && !m.hasBody }

func (m *model) restartGuard() { m.guardStart = m.now() }

func (m *model) showNotice(text string) {
	m.notice = text
	m.noticeAt = m.now()
}
