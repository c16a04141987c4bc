package inbox

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"

	"github.com/warden/warden/approval"
)

// A testInbox is a model with a clock that only the test moves.
type testInbox struct {
	model
	clock time.Time
}

func newTestInbox(width, height int) *testInbox {
	m := &testInbox{clock: time.Now()}
	m.now = func() time.Time { return m.clock }
	m.Update(tea.WindowSizeMsg{Width: width, Height: height})
	return m
}

func (m *testInbox) advance(by time.Duration) { m.clock = m.clock.Add(by) }

// takes presses a key, and reports whether that gave an answer.
func (m *testInbox) takes(key rune) bool {
	_, command := m.Update(tea.KeyPressMsg{Code: key, Text: string(key)})
	return command != nil
}

func surveyOf(ids ...string) surveyMsg {
	var survey surveyMsg
	for _, id := range ids {
		question := approval.Question{ID: id, Verb: "GET", Object: "/" + id}
		survey.Waiting = append(survey.Waiting, approval.Waiting{Question: question})
	}
	return survey
}

func TestANewQuestionTakesNoKeyMeantForAnother(t *testing.T) {
	m := newTestInbox(80, 24)
	m.Update(surveyOf("a"))
	m.advance(approval.Guard / 2)
	if m.takes('y') {
		t.Error("a question that had just appeared was answered")
	}

	m.advance(approval.Guard)
	m.Update(surveyOf("older", "a", "b"))
	if m.selected.ID != "a" || !m.takes('y') {
		t.Error("arrivals moved the selection, or held up its answer")
	}

	m.advance(approval.Guard)
	m.Update(surveyOf("older", "b"))
	for range 100 {
		m.advance(30 * time.Millisecond)
		if m.takes('y') {
			t.Fatal("a key held down answered the next question")
		}
	}
	m.advance(approval.Guard)
	if !m.takes('y') {
		t.Error("the next question never took an answer")
	}
}

func TestAQuestionThatComesIntoSightTakesNoKey(t *testing.T) {
	for _, change := range []tea.Msg{tea.WindowSizeMsg{Width: 80, Height: 24}, tea.FocusMsg{}} {
		m := newTestInbox(100, 30)
		m.Update(surveyOf("a"))
		m.advance(time.Minute)
		m.Update(change)
		if m.takes('y') {
			t.Errorf("a key was taken just after %T", change)
		}
	}
}

func TestAKeyWorksOnlyWhileItsScopeIsOnScreen(t *testing.T) {
	survey := surveyOf("a", "b", "c")
	survey.Windows = make([]approval.Window, 9)
	survey.Waiting[0].Window = 60
	survey.Waiting[0].Scope = "POST to " + strings.Repeat("/long", 40) + "/END"
	for width, fits := range map[int]bool{40: false, 80: true} {
		m := newTestInbox(width, 16)
		m.Update(survey)
		m.advance(time.Minute)
		view := m.render()
		if strings.Contains(view, "/END") != fits || m.takes('w') != fits {
			t.Error(view)
		}
	}
}

func TestViewFitsAnySize(t *testing.T) {
	survey := surveyOf("a", "b", "c", "d", "e")
	survey.Waiting[0].Client = "\n\x1b[2J"
	survey.Waiting[0].Object = strings.Repeat("日本", 300)
	survey.Windows = make([]approval.Window, 9)
	for _, size := range []struct{ width, height int }{{80, 24}, {40, 16}, {200, 60}} {
		m := newTestInbox(size.width, size.height)
		m.Update(survey)
		m.Update(make(recentMsg, maxRecent))
		view := m.render()
		width, height := lipgloss.Size(view)
		if width > size.width || height != size.height || !strings.Contains(view, "╯") {
			t.Errorf("it does not fit %v:\n%s", size, view)
		}
		if strings.Contains(view, "\x1b[2J") {
			t.Errorf("an agent's text is not escaped: %q", view)
		}
	}
}

// A blockedHome waits at a keychain's prompt until the test ends.
type blockedHome struct {
	Home
	testEnded <-chan struct{}
}

func (h blockedHome) Locked() bool {
	<-h.testEnded
	return false
}

func (h blockedHome) Refusals() []Refusal {
	<-h.testEnded
	return nil
}

func (h blockedHome) Recent(int) []Call {
	<-h.testEnded
	return nil
}

// A watcher is a screen that calls seen when text is drawn on it.
type watcher struct {
	text string
	seen func()
}

func (w watcher) Write(drawn []byte) (int, error) {
	if strings.Contains(string(drawn), w.text) {
		w.seen()
	}
	return len(drawn), nil
}

func TestQuestionsAppearWhileTheHomeIsBlocked(t *testing.T) {
	dir := approval.SocketDir(t.TempDir())
	defer os.RemoveAll(dir)
	desk := &approval.Desk{
		Dir:   dir,
		Now:   approval.Now,
		Stamp: func(_, _, _ string) approval.Stamp { return approval.Stamp{} },
		Warn:  func(err error) { t.Error(err) },
	}
	defer desk.Close()
	// The question comes after the inbox's first look, so only a refresh can find it.
	ask := time.AfterFunc(2*refreshInterval, func() {
		desk.Ask(t.Context(), approval.Question{Verb: "GET", Object: "/arrived"}, approval.Wait{})
	})
	defer ask.Stop()

	ctx, quit := context.WithTimeout(t.Context(), 30*time.Second)
	defer quit()
	home := blockedHome{testEnded: t.Context().Done()}
	screen := watcher{text: "/arrived", seen: quit}
	err := run(ctx, dir, home, tea.WithInput(nil), tea.WithOutput(screen), tea.WithWindowSize(80, 24))
	if err != nil {
		t.Fatalf("the question never appeared: %v", err)
	}
}
