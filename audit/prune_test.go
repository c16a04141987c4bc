package audit_test

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warden/warden/audit"
)

var pruning = audit.Intent{Action: "audit.prune"}

func TestReadingGoesAcrossSegments(t *testing.T) {
	path := rollingPath(t)
	anchors := &memoryAnchors{}
	log := fill(t, path, "old", 150)
	page := read(t, log, audit.Filter{Last: 1})
	must(t, log.Advance(anchors))
	must(t, fill(t, path, "new", 300).Advance(anchors))
	segments := segmentsOf(t, path)
	if anchors.anchor.Seq != 450 || len(segments) < 3 {
		t.Fatalf("the anchor is %+v, and the segments are %q", anchors.anchor, segments)
	}

	followed := 0
	must(t, log.Follow(endedContext(t), page, audit.Filter{}, func(audit.Row) error {
		followed++
		return nil
	}))
	rows := read(t, log, audit.Filter{}).Rows
	if followed != 300 || len(rows) != 450 {
		t.Errorf("followed %d rows, and read %d", followed, len(rows))
	}
}

func TestPruning(t *testing.T) {
	path := rollingPath(t)
	anchors := &memoryAnchors{}
	log := fill(t, path, "p", 450)
	must(t, log.Advance(anchors))
	segments := segmentsOf(t, path)
	anHourAgo := time.Now().Add(-time.Hour)
	inAnHour := time.Now().Add(time.Hour)

	must(t, os.Rename(segments[0], path+".away"))
	if _, err := log.Prune(inAnHour, pruning, anchors); !errors.Is(err, audit.ErrBroken) {
		t.Errorf("a segment that was removed by hand: %v", err)
	}
	must(t, os.Rename(path+".away", segments[0]))

	removed, err := log.Prune(anHourAgo, pruning, anchors)
	if removed != 0 || err != nil {
		t.Errorf("removed %d segments that are too new: %v", removed, err)
	}
	removed, err = log.Prune(inAnHour, pruning, anchors)
	if removed != len(segments) || err != nil {
		t.Errorf("removed %d of %d segments: %v", removed, len(segments), err)
	}
	if left := segmentsOf(t, path); len(left) > 0 {
		t.Errorf("files are left: %q", left)
	}
	must(t, log.Advance(anchors))
	tip, err := log.Verify(anchors.anchor, nil)
	if err != nil || tip.Seq != 451 {
		t.Errorf("verified up to record %d: %v", tip.Seq, err)
	}

	// Only pruning everything gets past a broken log, and it leaves the fault on the record.
	must(t, os.WriteFile(path, []byte("junk\n"), 0o600))
	must(t, open(t, path).PruneAll(pruning, anchors))
	note(t, log, "from a running server")
	must(t, log.Advance(anchors))
	expectActions(t, log, anchors.anchor, "audit.prune", "from a running server")
	if detail := read(t, log, audit.Filter{}).Rows[0].Detail; !strings.Contains(detail, "altered") {
		t.Errorf("the first record says %q", detail)
	}
}

func TestPruneAllWhileOthersHaveTheLogOpen(t *testing.T) {
	path := newPath(t)
	anchors := &memoryAnchors{}
	server := fill(t, path, "p", 3)
	must(t, server.Advance(anchors))

	// The pruning comes while a follower is in the middle of the file.
	pruned := false
	must(t, open(t, path).Follow(endedContext(t), audit.Page{}, audit.Filter{}, func(audit.Row) error {
		if pruned {
			return nil
		}
		pruned = true
		return open(t, path).PruneAll(pruning, anchors)
	}))
	expectActions(t, open(t, path), anchors.anchor, "audit.prune")

	note(t, server, "later")
	must(t, server.Advance(anchors))
	expectActions(t, open(t, path), anchors.anchor, "audit.prune", "later")
	if left := segmentsOf(t, path); len(left) > 0 {
		t.Errorf("files are left: %q", left)
	}
}

func TestTheLogRollsWhileOthersHaveItOpen(t *testing.T) {
	path := rollingPath(t)
	idle := fill(t, path, "idle", 1)
	fill(t, path, "busy", 300)
	note(t, idle, "a")
	if segments := segmentsOf(t, path); len(segments) < 2 {
		t.Errorf("the segments are %q", segments)
	}
	expectActions(t, idle, audit.Anchor{}, slices.Repeat([]string{"a"}, 302)...)
}

func TestPruneAllThatCannotSetTheLogAsideChangesNothing(t *testing.T) {
	path := newPath(t)
	anchors := &memoryAnchors{}
	log := fill(t, path, "p", 2)
	must(t, log.Advance(anchors))
	inTheWay := strings.TrimSuffix(path, ".jsonl") + "-000000000003.jsonl"
	must(t, os.WriteFile(inTheWay, nil, 0o600))
	err := log.PruneAll(pruning, anchors)
	if err == nil || !strings.Contains(err.Error(), "nothing was removed") {
		t.Errorf("got %v", err)
	}
	expectActions(t, log, anchors.anchor, "a", "a")
}

func TestASegmentThatOutlivedItsPruningDoesNotBreakTheNext(t *testing.T) {
	path := rollingPath(t)
	anchors := &memoryAnchors{}
	log := fill(t, path, "p", 300)
	oldest := segmentsOf(t, path)[0]
	records := readFile(t, oldest)
	must(t, log.PruneAll(pruning, anchors))
	must(t, os.WriteFile(oldest, records, 0o600))

	_, err := log.Prune(time.Now().Add(time.Hour), pruning, anchors)
	must(t, err)
	expectActions(t, log, anchors.anchor, "audit.prune")
}
