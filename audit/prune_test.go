package audit_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warden/warden/audit"
)

var pruning = audit.Intent{Action: "audit.prune"}

func expectActions(t *testing.T, log *audit.Log, anchor audit.Anchor, want ...string) {
	t.Helper()
	_, err := log.Verify(anchor, nil)
	must(t, err)
	page, err := log.Read(audit.Filter{})
	must(t, err)
	if !slices.EqualFunc(page.Rows, want, func(row audit.Row, action string) bool { return row.Action == action }) {
		t.Fatalf("want %q, got %+v", want, page.Rows)
	}
}

func segmentsOf(t *testing.T, path string) []string {
	t.Helper()
	segments, err := filepath.Glob(strings.TrimSuffix(path, ".jsonl") + "-*")
	must(t, err)
	return segments
}

func TestPruneAllWhileOthersHaveTheLogOpen(t *testing.T) {
	path := newPath(t)
	var anchor audit.Anchor
	server := fill(t, path, "p", 3)
	advance(t, server, &anchor)

	// The pruning comes while a follower is in the middle of the file.
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	pruned := false
	must(t, open(t, path).Follow(ctx, audit.Page{}, audit.Filter{}, func(audit.Row) error {
		if pruned {
			return nil
		}
		pruned = true
		return open(t, path).PruneAll(pruning, kept{&anchor})
	}))
	expectActions(t, open(t, path), anchor, "audit.prune")

	must(t, server.Note(audit.Intent{Action: "later"}, audit.Outcome{}))
	advance(t, server, &anchor)
	expectActions(t, open(t, path), anchor, "audit.prune", "later")
	if left := segmentsOf(t, path); len(left) > 0 {
		t.Errorf("files are left: %q", left)
	}
}

func TestTheLogRollsWhileOthersHaveItOpen(t *testing.T) {
	path := rollingPath(t)
	idle := fill(t, path, "idle", 1)
	fill(t, path, "busy", 300)
	must(t, idle.Note(audit.Intent{Action: "a"}, audit.Outcome{}))
	if segments := segmentsOf(t, path); len(segments) < 2 {
		t.Errorf("the segments are %q", segments)
	}
	expectActions(t, idle, audit.Anchor{}, slices.Repeat([]string{"a"}, 302)...)
}

func TestPruneAllThatCannotSetTheLogAsideChangesNothing(t *testing.T) {
	path := newPath(t)
	var anchor audit.Anchor
	log := fill(t, path, "p", 2)
	advance(t, log, &anchor)
	inTheWay := strings.TrimSuffix(path, ".jsonl") + "-000000000003.jsonl"
	must(t, os.WriteFile(inTheWay, nil, 0o600))
	if err := log.PruneAll(pruning, kept{&anchor}); err == nil || !strings.Contains(err.Error(), "nothing was removed") {
		t.Errorf("got %v", err)
	}
	expectActions(t, log, anchor, "a", "a")
}

func TestASegmentThatOutlivedItsPruningDoesNotBreakTheNext(t *testing.T) {
	path := rollingPath(t)
	var anchor audit.Anchor
	log := fill(t, path, "p", 300)
	oldest := segmentsOf(t, path)[0]
	records, err := os.ReadFile(oldest)
	must(t, err)
	must(t, log.PruneAll(pruning, kept{&anchor}))
	must(t, os.WriteFile(oldest, records, 0o600))

	_, err = log.Prune(time.Now().Add(time.Hour), pruning, kept{&anchor})
	must(t, err)
	expectActions(t, log, anchor, "audit.prune")
}
