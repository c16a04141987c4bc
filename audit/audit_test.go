package audit_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/warden/warden/audit"
)

func TestWritersShareOneChain(t *testing.T) {
	path := rollingPath(t)
	var writers sync.WaitGroup
	for writer := range 6 {
		log := open(t, path)
		writers.Go(func() {
			for i := range 100 {
				// The same number is in the intent and in its outcome, so a wrong join shows.
				intent := audit.Intent{Preset: fmt.Sprint(writer), BodyBytes: i + 1, Object: strings.Repeat("x", 70*i)}
				ref, err := log.Begin(intent, false)
				if err == nil {
					err = log.End(ref, audit.Outcome{Status: i + 1})
				}
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()

	log := open(t, path)
	tip, err := log.Verify(audit.Anchor{}, nil)
	if err != nil || tip.Seq != 1200 {
		t.Fatalf("verified up to record %d: %v", tip.Seq, err)
	}
	rows := read(t, log, audit.Filter{Preset: "3", Last: 40}).Rows
	if len(rows) != 40 {
		t.Fatalf("read %d rows", len(rows))
	}
	for i, row := range rows {
		if row.Status != 61+i || row.BodyBytes != row.Status || row.Unfinished {
			t.Errorf("row %d was joined to the wrong outcome: %d, %d", i, row.BodyBytes, row.Status)
		}
	}
}

func TestTamperingIsFoundAndStaysFound(t *testing.T) {
	forgedPath := newPath(t)
	fill(t, forgedPath, "forged", 9)
	forged := readFile(t, forgedPath)

	type tampering func(lines [][]byte) [][]byte
	edit := func(i int) tampering {
		return func(lines [][]byte) [][]byte {
			lines[i] = bytes.Replace(lines[i], []byte("real"), []byte("fake"), 1)
			return lines
		}
	}
	for name, tamper := range map[string]tampering{
		"edited":      edit(2),
		"last edited": edit(4),
		"removed":     func(lines [][]byte) [][]byte { return slices.Delete(lines, 1, 2) },
		"junk":        func(lines [][]byte) [][]byte { return append(lines, []byte("junk\n")) },
		"cut short":   func(lines [][]byte) [][]byte { return lines[:3] },
		"emptied":     func([][]byte) [][]byte { return nil },
		"rewritten":   func([][]byte) [][]byte { return [][]byte{forged} },
		"swapped": func(lines [][]byte) [][]byte {
			lines[1], lines[2] = lines[2], lines[1]
			return lines
		},
	} {
		t.Run(name, func(t *testing.T) {
			path := newPath(t)
			anchors := &memoryAnchors{}
			log := fill(t, path, "real", 5)
			must(t, log.Advance(anchors))
			_, err := log.Verify(anchors.anchor, nil)
			must(t, err)

			lines := slices.Collect(bytes.Lines(readFile(t, path)))
			must(t, os.WriteFile(path, bytes.Join(tamper(lines), nil), 0o600))
			// The second round comes after another process has written and anchored more.
			for range 2 {
				if _, err := log.Verify(anchors.anchor, nil); !errors.Is(err, audit.ErrBroken) {
					t.Fatalf("got %v", err)
				}
				must(t, fill(t, path, "later", 10).Advance(anchors))
			}
		})
	}
}

func TestRecordsCutBeforeTheyWereAnchoredLeaveAGap(t *testing.T) {
	path := newPath(t)
	log := fill(t, path, "p", 3)
	// It is moved first, since not every system frees the name of a file that is removed while open.
	must(t, os.Rename(path, path+".away"))
	must(t, os.Remove(path+".away"))
	note(t, log, "after")
	if _, err := log.Verify(audit.Anchor{}, nil); !errors.Is(err, audit.ErrBroken) {
		t.Errorf("got %v", err)
	}
	if len(read(t, log, audit.Filter{}).Rows) != 1 {
		t.Error("the record went to the deleted file")
	}
}

func TestAnchorOnlyMovesForward(t *testing.T) {
	path := newPath(t)
	anchors := &memoryAnchors{}
	first := fill(t, path, "p", 2)
	second := fill(t, path, "p", 2)
	must(t, second.Advance(anchors))
	must(t, first.Advance(anchors))
	if anchors.anchor.Seq != 4 || anchors.anchor.Break != "" {
		t.Errorf("the anchor is %+v", anchors.anchor)
	}
}

func TestTornLineIsRecorded(t *testing.T) {
	for bytesLost, want := range map[int][]string{
		20: {"a", "audit.torn", "a"},
		1:  {"a", "a", "a"},
	} {
		path := newPath(t)
		fill(t, path, "p", 2)
		must(t, os.Truncate(path, int64(len(readFile(t, path))-bytesLost)))
		expectActions(t, fill(t, path, "p", 1), audit.Anchor{}, want...)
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
	page := read(t, log, audit.Filter{})
	ref, err := log.Begin(audit.Intent{Preset: "p", Object: "/new"}, true)
	must(t, err)
	must(t, log.Note(audit.Intent{Preset: "other"}, audit.Outcome{}))
	must(t, log.End(ref, audit.Outcome{Status: 201}))

	var rows []audit.Row
	must(t, log.Follow(endedContext(t), page, audit.Filter{Preset: "p"}, func(row audit.Row) error {
		rows = append(rows, row)
		return nil
	}))
	if len(rows) != 1 || rows[0].Object != "/new" || rows[0].Status != 201 {
		t.Errorf("followed %+v", rows)
	}
}

// FuzzReader checks that the log goes on from any content, and that going on never hides a fault.
func FuzzReader(f *testing.F) {
	seedPath := newPath(f)
	fill(f, seedPath, "p", 3)
	seed := readFile(f, seedPath)
	f.Add(seed)
	f.Add(slices.Concat(seed[:len(seed)/2], []byte("\n\n{\"v\":1,\"seq\":")))
	f.Fuzz(func(t *testing.T, data []byte) {
		path := newPath(t)
		must(t, os.WriteFile(path, data, 0o600))
		log := open(t, path)
		_, faultBefore := log.Verify(audit.Anchor{}, nil)
		note(t, log, "mine")
		rows := read(t, log, audit.Filter{}).Rows
		if len(rows) == 0 || rows[len(rows)-1].Action != "mine" {
			t.Fatal("the log did not go on")
		}
		_, faultAfter := log.Verify(audit.Anchor{}, nil)
		if faultBefore != nil && faultAfter == nil {
			t.Fatalf("appending hid a fault: %v", faultBefore)
		}
	})
}
