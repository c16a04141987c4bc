package audit_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/keychain/lockfile"
)

// rollingName is the name of a log that open gives small segments.
const rollingName = "rolling.jsonl"

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newPath(t testing.TB) string {
	t.Helper()
	return filepath.Join(t.TempDir(), "audit.jsonl")
}

func rollingPath(t testing.TB) string {
	t.Helper()
	return filepath.Join(t.TempDir(), rollingName)
}

// open returns a log of its own on path, as another process would have.
func open(t testing.TB, path string) *audit.Log {
	t.Helper()
	log := audit.New(path, lockfile.New)
	if filepath.Base(path) == rollingName {
		log.RollAt(20_000)
	}
	t.Cleanup(func() { _ = log.Close() })
	return log
}

// fill opens the log at path, and adds count records with the action "a".
func fill(t testing.TB, path, preset string, count int) *audit.Log {
	t.Helper()
	log := open(t, path)
	for i := range count {
		must(t, log.Note(audit.Intent{Action: "a", Preset: preset, Object: fmt.Sprint("/", i)}, audit.Outcome{}))
	}
	return log
}

func note(t testing.TB, log *audit.Log, action string) {
	t.Helper()
	must(t, log.Note(audit.Intent{Action: action}, audit.Outcome{}))
}

func read(t testing.TB, log *audit.Log, filter audit.Filter) audit.Page {
	t.Helper()
	page, err := log.Read(filter)
	must(t, err)
	return page
}

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

func segmentsOf(t testing.TB, path string) []string {
	t.Helper()
	segments, err := filepath.Glob(strings.TrimSuffix(path, ".jsonl") + "-*")
	must(t, err)
	return segments
}

// endedContext makes Follow read what is there, and then return.
func endedContext(t testing.TB) context.Context {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	return ctx
}

// memoryAnchors keeps an anchor in place of the secret store.
type memoryAnchors struct{ anchor audit.Anchor }

func (m *memoryAnchors) Load() (audit.Anchor, error) { return m.anchor, nil }

func (m *memoryAnchors) Save(anchor audit.Anchor) error {
	m.anchor = anchor
	return nil
}

// expectActions checks that the log verifies, and that its rows have the actions in want.
func expectActions(t testing.TB, log *audit.Log, anchor audit.Anchor, want ...string) {
	t.Helper()
	_, err := log.Verify(anchor, nil)
	must(t, err)
	var got []string
	for _, row := range read(t, log, audit.Filter{}).Rows {
		got = append(got, row.Action)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the actions are %q, want %q", got, want)
	}
}
