//go:build linux

package main

import (
	"os"
	"path/filepath"
	"testing"
)

// movedWorld has a keychain home with a preset, a key to the daemon and a logged call.
// The caller moves it with moveHome, after which a command with no --home runs at the old path.
func movedWorld(t *testing.T) *world {
	t.Helper()
	w := keyringWorld(t)
	w.preset("api", "auto")
	w.ok("key", "add", "phone", "--admin")
	w.ok("call", "api", "GET", "/a")
	return w
}

// expectWholeAfterMove finishes the move from the old path, and checks that the home has all that movedWorld gave it.
func (w *world) expectWholeAfterMove(from string) {
	w.Helper()
	w.ok("--home", w.home, "init", "--moved-from", from)
	expect(w, w.ok("--home", w.home, "doctor"), "1 usable", "1 stored", "chain whole")
	expect(w, w.ok("--home", w.home, "key", "list"), "phone")
}

func TestTheAdviceAtAMovedHomesOldPathLosesNothing(t *testing.T) {
	w := movedWorld(t)
	from := w.moveHome("elsewhere")
	for _, args := range [][]string{
		{"confirm", "--yes"}, {"doctor"}, {"secret", "list"}, {"init"}, {"config", "set", "no_proxy", "x"},
		{"audit", "verify"}, {"audit", "prune", "--all", "--yes"}, {"audit", "prune", "--before", "1h"},
	} {
		expect(t, w.fails(args...), "warden --home NEW_PATH init --moved-from "+from, "!`warden confirm`")
	}
	w.expectWholeAfterMove(from)
}

func TestACallOrALockAtTheOldPathLeavesAMovedHomesLogWhole(t *testing.T) {
	w := movedWorld(t)
	s := w.serve()
	expect(t, s.call("api GET /a"), "^HTTP 200")
	from := w.moveHome("elsewhere")

	w.fails("call", "api", "GET", "/a")
	expect(t, s.call("api GET /a"), "^ERROR")
	s.stop()
	w.ok("lock")

	w.expectWholeAfterMove(from)
	expect(t, w.fails("--home", w.home, "call", "api", "GET", "/a"), "warden: locked")
	w.expectSent(2)
}

func TestADeletedHomeCanStartAfreshWithItsSecrets(t *testing.T) {
	w := movedWorld(t)
	must(t, os.RemoveAll(w.home))
	expect(t, w.fails("doctor"), "warden confirm --afresh")
	expect(t, w.ok("confirm", "--afresh", "--yes"), "drops any keys")
	w.preset("api", "auto")
	w.ok("call", "api", "GET", "/a")
	expect(t, w.fails("audit", "verify"), "cut short|rewritten|altered")
}

func TestALinkedPresetsFolder(t *testing.T) {
	w := newWorld(t)
	folder := filepath.Join(w.dir, "dotfiles")
	must(t, os.Symlink(folder, filepath.Join(w.home, "presets")))
	refusal := w.fails("preset", "add", "api", "--base-url", w.api.URL, "--auth-bearer", "key", "--allowed-paths", "/a")
	expect(t, refusal, "broken link")
	expect(t, w.ok("secret", "list"), "key")

	must(t, os.Mkdir(folder, 0o700))
	w.preset("api", "auto")
	w.preset("linked", "auto")
	target := filepath.Join(w.dir, "linked.toml")
	must(t, os.Rename(filepath.Join(folder, "linked.toml"), target))
	must(t, os.Symlink(target, filepath.Join(folder, "linked.toml")))

	w.ok("preset", "remove", "api")
	w.ok("preset", "remove", "linked")
	if left, err := os.ReadDir(folder); err != nil || len(left) > 0 {
		t.Errorf("the linked folder holds %v (%v), want it empty", left, err)
	}
	if _, err := os.Stat(target); err != nil {
		t.Errorf("the file that a preset linked to is gone: %v", err)
	}
}
