package inbox

import (
	"fmt"
	"strings"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/lipgloss"

	"github.com/warden/warden/approval"
)

func holding(ids ...string) (s snapshot) {
	for _, id := range ids {
		s.Waiting = append(s.Waiting, approval.Waiting{Question: approval.Question{ID: id, Verb: "GET", Object: "/" + id}})
	}
	return s
}

func TestANewRequestTakesNoKeyMeantForAnother(t *testing.T) {
	now := time.Now()
	m := &model{now: func() time.Time { return now }, width: 80, height: 24}
	answers := func(after time.Duration) bool { now = now.Add(after); return m.press("y") != nil }
	m.take(holding("a"))
	if answers(approval.Guard / 2) {
		t.Error("a request that had just appeared was answered")
	}
	now = now.Add(approval.Guard)
	if m.take(holding("older", "a", "b")); m.selected.ID != "a" || !answers(0) {
		t.Error("arrivals moved the selection, or held up its answer")
	}
	now = now.Add(approval.Guard)
	m.take(holding("older", "b"))
	for range 100 {
		if answers(30 * time.Millisecond) {
			t.Fatal("a key held down answered the next request")
		}
	}
	if !answers(approval.Guard) {
		t.Error("the next request never took an answer")
	}
}

func TestARequestThatComesIntoSightTakesNoKey(t *testing.T) {
	for _, change := range []tea.Msg{tea.WindowSizeMsg{Width: 80, Height: 24}, tea.FocusMsg{}} {
		now := time.Now()
		m := &model{now: func() time.Time { return now }, width: 100, height: 30}
		m.take(holding("a"))
		now = now.Add(time.Minute)
		m.Update(change)
		if m.press("y") != nil {
			t.Errorf("a key was taken just after %T", change)
		}
	}
}

func TestAKeyWorksOnlyWhileItsScopeIsOnScreen(t *testing.T) {
	s := holding("a", "b", "c")
	s.Windows = make([]approval.Window, 9)
	s.Waiting[0].Window = 60
	s.Waiting[0].Scope = "POST to " + strings.Repeat("/long", 40) + "/END"
	for width, fits := range map[int]bool{40: false, 80: true} {
		now := time.Now()
		m := &model{now: func() time.Time { return now }, width: width, height: 16}
		m.take(s)
		now = now.Add(time.Minute)
		if strings.Contains(m.View(), "/END") != fits || (m.press("w") != nil) != fits {
			t.Error(m.View())
		}
	}
}

func TestViewFitsAnySize(t *testing.T) {
	s := holding("a", "b", "c", "d", "e")
	s.Waiting[0].Client, s.Waiting[0].Object = "\n\x1b[2J", strings.Repeat("日本", 300)
	s.Windows, s.recent = make([]approval.Window, 9), make([]Call, maxRecent)
	for _, size := range []tea.WindowSizeMsg{{Width: 80, Height: 24}, {Width: 40, Height: 16}, {Width: 200, Height: 60}} {
		m := &model{now: time.Now}
		m.Update(size)
		m.take(s)
		view := m.View()
		if width, height := lipgloss.Size(view); width > size.Width || height != size.Height || !strings.Contains(view, "╯") || strings.Contains(view, "\x1b[2J") {
			t.Error(fmt.Sprint(size, "\n", view))
		}
	}
}
