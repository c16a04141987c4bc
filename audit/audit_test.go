package audit_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/keychain/lockfile"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, path string) *audit.Log {
	t.Helper()
	log := audit.New(path, lockfile.New)
	if filepath.Base(path) == "rolling.jsonl" {
		log.RollAt(20_000)
	}
	t.Cleanup(func() { _ = log.Close() })
	return log
}

func fill(t testing.TB, path, preset string, count int) *audit.Log {
	t.Helper()
	log := open(t, path)
	for i := range count {
		must(t, log.Note(audit.Intent{Action: "a", Preset: preset, Object: fmt.Sprint("/", i)}, audit.Outcome{}))
	}
	return log
}

func newPath(t testing.TB) string {
	t.Helper()
	return filepath.Join(t.TempDir(), "audit.jsonl")
}

type kept struct{ *audit.Anchor }

func (k kept) Load() (audit.Anchor, error) { return *k.Anchor, nil }
func (k kept) Save(a audit.Anchor) error   { *k.Anchor = a; return nil }

func advance(t *testing.T, log *audit.Log, anchor *audit.Anchor) {
	t.Helper()
	must(t, log.Advance(kept{anchor}))
}

func rollingPath(t *testing.T) string {
	t.Helper()
	return filepath.Join(t.TempDir(), "rolling.jsonl")
}

func TestSegmentsAndPruning(t *testing.T) {
	path := rollingPath(t)
	var anchor audit.Anchor
	log := fill(t, path, "old", 150)
	page, _ := log.Read(audit.Filter{Last: 1})
	advance(t, log, &anchor)
	advance(t, fill(t, path, "new", 300), &anchor)
	segments, _ := filepath.Glob(strings.TrimSuffix(path, ".jsonl") + "-*")
	if anchor.Seq != 450 || len(segments) < 3 {
		t.Fatal(anchor, segments)
	}
	followed := 0
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	must(t, log.Follow(ctx, page, audit.Filter{}, func(audit.Row) error { followed++; return nil }))
	if all, _ := log.Read(audit.Filter{}); followed != 300 || len(all.Rows) != 450 {
		t.Error(followed, len(all.Rows))
	}

	by := audit.Intent{Action: "audit.prune"}
	must(t, os.Rename(segments[0], path+".away"))
	if _, err := log.Prune(time.Now().Add(time.Hour), by, kept{&anchor}); !errors.Is(err, audit.ErrBroken) {
		t.Errorf("a segment that was removed by hand: %v", err)
	}
	must(t, os.Rename(path+".away", segments[0]))
	for ago, want := range map[time.Duration]int{time.Hour: 0, -time.Hour: len(segments)} {
		if removed, err := log.Prune(time.Now().Add(-ago), by, kept{&anchor}); removed != want || err != nil {
			t.Error(removed, err)
		}
	}
	advance(t, log, &anchor)
	if tip, err := log.Verify(anchor, nil); err != nil || tip.Seq != 451 {
		t.Error(tip, err)
	}

	must(t, os.WriteFile(path, []byte("junk\n"), 0o600))
	must(t, open(t, path).PruneAll(by, kept{&anchor}))
	must(t, log.Note(audit.Intent{Action: "from a server that was running"}, audit.Outcome{}))
	advance(t, log, &anchor)
	_, err := log.Verify(anchor, nil)
	if page, _ = log.Read(audit.Filter{}); err != nil || len(page.Rows) != 2 || !strings.Contains(page.Rows[0].Detail, "altered") {
		t.Error(err, page.Rows)
	}
}

func TestWritersShareOneChain(t *testing.T) {
	path := rollingPath(t)
	var writers sync.WaitGroup
	for w := range 6 {
		log := open(t, path)
		writers.Go(func() {
			for i := range 100 {
				ref, err := log.Begin(audit.Intent{Preset: fmt.Sprint(w), BodyBytes: i + 1, Object: strings.Repeat("x", 70*i)}, false)
				if err := errors.Join(err, log.End(ref, audit.Outcome{Status: i + 1})); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	log := open(t, path)
	if tip, err := log.Verify(audit.Anchor{}, nil); err != nil || tip.Seq != 1200 {
		t.Fatal(tip, err)
	}
	page, err := log.Read(audit.Filter{Preset: "3", Last: 40})
	if err != nil || len(page.Rows) != 40 {
		t.Fatal(len(page.Rows), err)
	}
	for i, row := range page.Rows {
		if row.Status != 61+i || row.BodyBytes != row.Status || row.Unfinished {
			t.Errorf("row %d was joined to the wrong outcome: %d, %d", i, row.BodyBytes, row.Status)
		}
	}
}

func TestTamperingIsFoundAndStaysFound(t *testing.T) {
	forged := newPath(t)
	fill(t, forged, "forged", 9)
	other, _ := os.ReadFile(forged)
	for name, tamper := range map[string]func([][]byte) [][]byte{
		"edited":    func(l [][]byte) [][]byte { l[2] = bytes.Replace(l[2], []byte("real"), []byte("fake"), 1); return l },
		"last":      func(l [][]byte) [][]byte { l[4] = bytes.Replace(l[4], []byte("real"), []byte("fake"), 1); return l },
		"removed":   func(l [][]byte) [][]byte { return slices.Delete(l, 1, 2) },
		"swapped":   func(l [][]byte) [][]byte { l[1], l[2] = l[2], l[1]; return l },
		"junk":      func(l [][]byte) [][]byte { return append(l, []byte("junk\n")) },
		"cut short": func(l [][]byte) [][]byte { return l[:3] },
		"emptied":   func([][]byte) [][]byte { return nil },
		"rewritten": func([][]byte) [][]byte { return [][]byte{other} },
	} {
		t.Run(name, func(t *testing.T) {
			path := newPath(t)
			var anchor audit.Anchor
			log := fill(t, path, "real", 5)
			advance(t, log, &anchor)
			_, err := log.Verify(anchor, nil)
			must(t, err)
			data, _ := os.ReadFile(path)
			must(t, os.WriteFile(path, bytes.Join(tamper(slices.Collect(bytes.Lines(data))), nil), 0o600))
			for range 2 {
				if _, err := log.Verify(anchor, nil); !errors.Is(err, audit.ErrBroken) {
					t.Fatalf("got %v", err)
				}
				advance(t, fill(t, path, "later", 10), &anchor)
			}
		})
	}
}

func TestRecordsCutBeforeTheyWereAnchoredLeaveAGap(t *testing.T) {
	path := newPath(t)
	log := fill(t, path, "p", 3)
	// Moved first, since not every system frees the name of a file that is removed while open.
	must(t, os.Rename(path, path+".away"))
	must(t, os.Remove(path+".away"))
	must(t, log.Note(audit.Intent{Action: "after"}, audit.Outcome{}))
	if _, err := log.Verify(audit.Anchor{}, nil); !errors.Is(err, audit.ErrBroken) {
		t.Errorf("got %v", err)
	}
	if page, _ := log.Read(audit.Filter{}); len(page.Rows) != 1 {
		t.Error("the record went to the deleted file")
	}
}

func TestAnchorOnlyMovesForward(t *testing.T) {
	path := newPath(t)
	var anchor audit.Anchor
	first, second := fill(t, path, "p", 2), fill(t, path, "p", 2)
	advance(t, second, &anchor)
	advance(t, first, &anchor)
	if anchor.Seq != 4 || anchor.Break != "" {
		t.Errorf("%+v", anchor)
	}
}

func TestTornLineIsRecorded(t *testing.T) {
	for cut, want := range map[int64][]string{20: {"a", "audit.torn", "a"}, 1: {"a", "a", "a"}} {
		path := newPath(t)
		fill(t, path, "p", 2)
		info, _ := os.Stat(path)
		must(t, os.Truncate(path, info.Size()-cut))
		log := fill(t, path, "p", 1)
		_, err := log.Verify(audit.Anchor{}, nil)
		must(t, err)
		page, _ := log.Read(audit.Filter{})
		if !slices.EqualFunc(page.Rows, want, func(row audit.Row, action string) bool { return row.Action == action }) {
			t.Errorf("cut by %d: %+v", cut, page.Rows)
		}
	}
}

func TestALogThatKeepsNothingIsRefused(t *testing.T) {
	path := newPath(t)
	err := os.Symlink(os.DevNull, path)
	if _, missing := os.Lstat(path); missing != nil {
		t.Skip("no symbolic link can be made here:", err)
	}
	if _, err := open(t, path).Begin(audit.Intent{}, false); err == nil {
		t.Error("a record went to the null device")
	}
}

func TestFollow(t *testing.T) {
	log := fill(t, newPath(t), "p", 1)
	page, err := log.Read(audit.Filter{})
	must(t, err)
	ref, err := log.Begin(audit.Intent{Preset: "p", Object: "/new"}, true)
	must(t, errors.Join(err, log.Note(audit.Intent{Preset: "other"}, audit.Outcome{}), log.End(ref, audit.Outcome{Status: 201})))
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	var rows []audit.Row
	must(t, log.Follow(ctx, page, audit.Filter{Preset: "p"}, func(row audit.Row) error {
		rows = append(rows, row)
		cancel()
		return nil
	}))
	if len(rows) != 1 || rows[0].Object != "/new" || rows[0].Status != 201 {
		t.Errorf("%+v", rows)
	}
}

func FuzzReader(f *testing.F) {
	seed := newPath(f)
	fill(f, seed, "p", 3)
	data, _ := os.ReadFile(seed)
	f.Add(data)
	f.Add(append(data[:len(data)/2:len(data)/2], "\n\n{\"v\":1,\"seq\":"...))
	f.Fuzz(func(t *testing.T, data []byte) {
		path := newPath(t)
		must(t, os.WriteFile(path, data, 0o600))
		log := open(t, path)
		_, before := log.Verify(audit.Anchor{}, nil)
		must(t, log.Note(audit.Intent{Action: "mine"}, audit.Outcome{}))
		if page, err := log.Read(audit.Filter{}); err != nil || page.Rows[len(page.Rows)-1].Action != "mine" {
			t.Fatalf("the log did not go on: %v", err)
		}
		if _, after := log.Verify(audit.Anchor{}, nil); before != nil && after == nil {
			t.Fatalf("appending hid a fault: %v", before)
		}
	})
}
