//go:build linux

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warden/warden/keychain/keychaintest"
)

// moveHome moves the home's folder, and returns its old path.
func (w *world) moveHome(to string) (from string) {
	from = w.home
	w.home = filepath.Join(w.dir, to)
	must(w, os.MkdirAll(filepath.Dir(w.home), 0o700))
	must(w, os.Rename(from, w.home))
	return from
}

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

	expect(t, w.fails("call", "api", "GET", "/a"), "was moved", "warden doctor")
	expect(t, s.call("api GET /a"), "^ERROR .*was moved")
	s.stop()
	w.ok("lock")

	w.expectWholeAfterMove(from)
	expect(t, w.fails("--home", w.home, "call", "api", "GET", "/a"), "warden: locked")
	w.expectSent(2)
}

func TestALockAtTheOldPathThatCouldNotReachTheKeychainFollowsTheHome(t *testing.T) {
	w := movedWorld(t)
	from := w.moveHome("elsewhere")
	must(t, w.command("env", keychaintest.NoBus, "warden", "lock").Run())
	w.expectWholeAfterMove(from)
	expect(t, w.fails("--home", w.home, "call", "api", "GET", "/a"), "warden: locked")
}

func TestMovingAHomeBackMendsIt(t *testing.T) {
	w := movedWorld(t)
	from := w.moveHome("elsewhere")
	w.fails("call", "api", "GET", "/a")
	w.fails("confirm", "--yes")
	must(t, os.RemoveAll(from))
	must(t, os.Rename(w.home, from))
	expect(t, w.ok("doctor"), "1 usable", "1 stored", "chain whole")
	expect(t, w.ok("key", "list"), "phone")
}

func TestADeletedHomeCanStartAfreshWithItsSecrets(t *testing.T) {
	w := movedWorld(t)
	must(t, os.RemoveAll(w.home))
	expect(t, w.fails("doctor"), "warden confirm --afresh")
	expect(t, w.ok("confirm", "--afresh", "--yes"), "drops any keys")
	w.preset("api", "auto")
	w.ok("call", "api", "GET", "/a")
	expect(t, w.fails("audit", "verify"), "cut short|rewritten|altered")
	w.ok("audit", "prune", "--all", "--yes")
	w.ok("audit", "verify")
}

func TestAReleasedKeychainHomeMovedIntoDotfilesLosesNothing(t *testing.T) {
	w := bareWorld(t)
	read := w.restore(os.DirFS("testdata/homes/v1-keychain"))
	from := w.moveHome("dotfiles/warden")
	must(t, os.Symlink(w.home, from))
	commands := [][]string{{"secret", "list"}, {"doctor"}, {"confirm", "--yes"}, {"--home", w.home, "init"}}
	for _, args := range commands {
		expect(t, w.fails(args...), "moved from "+from+" to "+w.home, "warden init --moved-from "+from)
	}
	expect(t, w.serve().call("plain GET /a"), "secret_unavailable: .*was moved", "!moved-from")
	w.ok("lock")

	w.ok("init", "--moved-from", from)
	expect(t, w.ok("doctor"), "4 usable", "6 stored", "chain whole", "is locked")
	w.onTerminal("unlock").ends(0)
	w.behindTLS(w)
	expect(t, w.daemon().tool(strings.TrimSpace(read("agent.key")), "list_presets", "{}"), "plain")
	expect(t, w.serve().call("long GET /a"), "ok /a$")
	expect(t, w.last().Header.Get("Authorization"), "^Bearer (long){750}$")
}

func TestAMovedHomeSaysWhereItWasAndACopyTakesNothing(t *testing.T) {
	w := bareWorld(t)
	keyring := w.withBus().StartKeyring()
	w.home = filepath.Join(w.dir, "my home")
	w.pipe(strings.Repeat("long", 1500), "--home", w.home, "secret", "add", "key")
	items := keyring.Items()

	copied := filepath.Join(w.dir, "copy")
	must(t, os.CopyFS(copied, os.DirFS(w.home)))
	expect(t, w.fails("--home", copied, "secret", "list"), "no record of a home at this path")
	expect(t, w.fails("--home", copied, "init", "--moved-from", w.home), "still in use")

	from := w.moveHome("elsewhere")
	expect(t, w.fails("--home", w.home, "secret", "list"), "--moved-from '"+from+"'")
	expect(t, w.fails("--home", w.home, "init", "--moved-from", from+"-mistyped"), "no record")
	w.ok("--home", w.home, "init", "--moved-from", from)
	expect(t, w.ok("--home", w.home, "doctor"), "1 stored")
	if got := keyring.Items(); got != items {
		t.Errorf("%d items after the move, and %d before", got, items)
	}
}

func TestConfirmSaysWhatItDropsAndTheSecretsCanStillBeBrought(t *testing.T) {
	w := bareWorld(t)
	w.withBus().StartKeyring()
	w.home = filepath.Join(w.dir, "first")
	w.pipe(token, "--home", w.home, "secret", "add", "key")
	w.ok("--home", w.home, "key", "add", "phone", "--admin")
	must(t, os.Remove(filepath.Join(w.home, "location"))) // The first release wrote none.
	from := w.moveHome(".config/warden")
	expect(t, w.fails("doctor"), "--moved-from OLD_PATH")
	expect(t, w.fails("confirm"), `drops any keys.*"phone"`, `drops the secrets.*"key"`, "do not confirm")
	w.ok("confirm", "--yes")

	w.pipe("another", "secret", "add", "key")
	expect(t, w.fails("init", "--moved-from", from), "secret key was added again")
	w.ok("secret", "remove", "key")
	w.ok("init", "--moved-from", from)
	w.preset("api", "auto")
	w.ok("call", "api", "GET", "/a")
	if got := w.last().Header.Get("Authorization"); got != "Bearer "+token {
		t.Errorf("the API got %q", got)
	}
}
