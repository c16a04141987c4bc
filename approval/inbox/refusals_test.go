package inbox

import (
	"slices"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"

	"github.com/warden/warden/approval"
)

// refusalsOf returns refusals that note their path in allowed when their rule is added.
func refusalsOf(allowed *[]string, paths ...string) refusalsMsg {
	var all refusalsMsg
	for _, path := range paths {
		all = append(all, Refusal{Call: "GET " + path, Adds: []string{"path = " + path}, Allow: func() error {
			*allowed = append(*allowed, path)
			return nil
		}})
	}
	return all
}

func TestARuleIsAddedOnlyForTheRefusalThatWasRead(t *testing.T) {
	var allowed []string
	m := newTestInbox(80, 24)
	m.Update(refusalsOf(&allowed, "/a", "/b"))
	m.advance(time.Minute)
	if m.takes('+') {
		t.Error("a rule was added that had not been shown")
	}
	m.takes('r')
	for range 100 {
		m.advance(30 * time.Millisecond)
		if m.takes('+') {
			t.Fatal("a key held down added a rule")
		}
	}
	for _, change := range []tea.Msg{
		tea.KeyPressMsg{Code: tea.KeyDown}, tea.FocusMsg{}, tea.WindowSizeMsg{Width: 80, Height: 24},
	} {
		m.advance(time.Minute)
		m.Update(change)
		if m.takes('+') {
			t.Errorf("a key was taken just after %T", change)
		}
	}

	m.advance(approval.Guard)
	m.Update(refusalsOf(&allowed, "/newer", "/newest", "/a", "/b"))
	m.Update(surveyOf())
	_, add := m.Update(tea.KeyPressMsg{Code: '+', Text: "+"})
	m.Update(add())
	m.advance(time.Minute)
	if !slices.Equal(allowed, []string{"/b"}) || m.takes('+') {
		t.Errorf("allowed %q, want /b once", allowed)
	}
}

func TestAQuestionBehindTheRefusalsTakesNoKey(t *testing.T) {
	m := newTestInbox(80, 24)
	m.Update(refusalsOf(nil, "/a"))
	m.takes('r')
	m.Update(surveyOf("q"))
	m.advance(time.Minute)
	if m.takes('y') || !strings.Contains(m.render(), "1 waiting") {
		t.Error(m.render())
	}
	m.takes('r')
	if m.takes('y') {
		t.Error("a question was answered as it came into sight")
	}
}

func TestARuleIsAddedOnlyIfAllOfItIsOnScreen(t *testing.T) {
	path := "/\x1b[2J\n" + strings.Repeat("日本", 100) + "/END"
	for width, fits := range map[int]bool{40: false, 80: true} {
		m := newTestInbox(width, 16)
		m.Update(refusalsOf(nil, path))
		summary := m.render()
		m.takes('r')
		m.advance(time.Minute)
		view := m.render()
		if m.takes('+') != fits || fits && !strings.Contains(view, "END") {
			t.Error(view)
		}
		if lipgloss.Width(view) > width || lipgloss.Height(view) != 16 || strings.Contains(summary+view, "\x1b[2J") {
			t.Errorf("%q", view)
		}
	}
}
