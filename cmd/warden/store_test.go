//go:build linux

package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/warden/warden/keychain/keychaintest"
)

func promptingWorld(t *testing.T) (*world, *keychaintest.PromptingKeyring) {
	t.Helper()
	w := bareWorld(t)
	keyring := w.withBus().StartPromptingKeyring()
	w.pipe(token, "secret", "add", "key")
	w.preset("api", "auto")
	return w, keyring
}

func TestACallWaitsForAPersonAtTheKeychainsPrompt(t *testing.T) {
	w, keyring := promptingWorld(t)
	keyring.Guard("secret/key")
	s := w.serve()
	reply := s.start("api GET /a")
	keyring.AwaitPrompt()
	time.Sleep(5 * time.Second) // longer than a silent keychain is given
	keyring.Allow()
	expect(t, s.text(reply), "^HTTP 200")
}

func TestALockStopsACallThatWaitsAtTheKeychainsPrompt(t *testing.T) {
	t.Parallel()
	for _, item := range []string{"secret/key", "state/root"} {
		t.Run(item, func(t *testing.T) {
			w, keyring := promptingWorld(t)
			s := w.serve()
			keyring.Guard(item)
			reply := s.start("api POST /a")
			keyring.AwaitPrompt()
			w.ok("lock")
			keyring.Allow()
			expect(t, s.text(reply), "warden: locked")
			w.expectSent(0)
		})
	}
}

func TestAKeychainThatQuitsAtItsPromptEndsTheCall(t *testing.T) {
	w, keyring := promptingWorld(t)
	keyring.Guard("secret/key")
	s := w.serve()
	reply := s.start("api GET /a")
	keyring.AwaitPrompt()
	keyring.Quit()
	expect(t, s.text(reply), "secret_unavailable: .*stopped before it answered")
}

// leavePiece stores what a write of a long value leaves if it is interrupted.
func (w *world) leavePiece(secret string) {
	w.Helper()
	keychaintest.Need(w, "secret-tool")
	sum := sha256.Sum256([]byte(w.home))
	store := w.command("secret-tool", "store", "--label", "piece",
		"service", fmt.Sprintf("warden-%x", sum[:8]), "username", "chunk/secret/"+secret+"/AAAAAAAA/1")
	store.Stdin = strings.NewReader("cGllY2U=")
	must(w, store.Run())
}

func TestNoPieceOfAnInterruptedWriteOutlivesItsSecret(t *testing.T) {
	w := bareWorld(t)
	keyring := w.withBus().StartKeyring()
	long := strings.Repeat("long", 1500)
	w.pipe(long, "secret", "add", "key")
	w.preset("api", "auto")
	items := keyring.Items()
	expectNoPieces := func(after string) {
		t.Helper()
		if got := keyring.Items(); got != items {
			t.Fatalf("%d items after %s, want %d", got, after, items)
		}
	}

	w.pipe(long, "secret", "add", "other")
	w.leavePiece("other")
	w.ok("secret", "remove", "other")
	expectNoPieces("remove")

	w.leavePiece("key")
	w.pipe(long, "secret", "rotate", "key")
	expectNoPieces("rotate")

	w.leavePiece("never-added")
	expect(t, w.fails("secret", "remove", "never-added"), "no secret")
	expectNoPieces("the removal of a secret whose add was interrupted")

	w.ok("call", "api", "GET", "/a")
	expect(t, w.last().Header.Get("Authorization"), "^Bearer (long){750}(long){750}$")
}

func TestALargeImportKeepsEveryValue(t *testing.T) {
	w := newWorld(t)
	var lines strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&lines, "KEY_%d=value-%d\n", i, i)
	}
	file := filepath.Join(w.dir, ".env")
	must(t, os.WriteFile(file, []byte(lines.String()+"key_7=another-spelling\nKEY=another-spelling\n"), 0o600))
	w.write("secrets.age.warden-draft", "left by a crash")
	expect(t, w.ok("secret", "import", file), "Imported 2000", "Skipped key_7", "Skipped KEY,")
	expect(t, w.ok("doctor"), "2001 stored")
	w.preset("api", "auto", "--auth-bearer", "KEY_1999")
	w.ok("call", "api", "GET", "/a")
	expect(t, w.last().Header.Get("Authorization"), "^Bearer value-1999$")
	if _, err := os.Stat(filepath.Join(w.home, "secrets.age.warden-draft")); err == nil {
		t.Error("a draft of the store outlived a write")
	}
}

// moveHome moves the home's folder, and returns its old path.
func (w *world) moveHome(to string) (from string) {
	from = w.home
	w.home = filepath.Join(w.dir, to)
	must(w, os.MkdirAll(filepath.Dir(w.home), 0o700))
	must(w, os.Rename(from, w.home))
	return from
}

func TestAReleasedKeychainHomeMovedIntoDotfilesLosesNothing(t *testing.T) {
	w := bareWorld(t)
	read := w.restore(os.DirFS("testdata/homes/v1-keychain"))
	from := w.moveHome("dotfiles/warden")
	must(t, os.Symlink(w.home, from))
	for _, args := range [][]string{{"secret", "list"}, {"doctor"}, {"confirm", "--yes"}, {"--home", w.home, "init"}} {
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
	must(t, os.Remove(filepath.Join(w.home, "location"))) // the first release wrote none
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

func TestEditsAreWrittenThroughLinks(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	w.ok("config", "set", "no_proxy", "first")
	for _, name := range []string{"presets/api.toml", "config.toml", "secrets.age"} {
		target := filepath.Join(w.dir, filepath.Base(name))
		must(t, os.Rename(filepath.Join(w.home, name), target))
		must(t, os.Symlink(target, filepath.Join(w.home, name)))
		t.Cleanup(func() {
			if _, err := os.Readlink(filepath.Join(w.home, name)); err != nil {
				t.Errorf("%s is no longer a link: %v", name, err)
			}
		})
	}
	w.ok("approval", "api", "deny")
	w.ok("config", "set", "no_proxy", "second")
	expect(t, w.read("../../api.toml")+w.read("../../config.toml"), `approval = "deny"`, "second")
	expect(t, w.fails("call", "api", "GET", "/a"), "approval_denied")

	w.ok("config", "unset", "no_proxy")
	must(t, os.Remove(filepath.Join(w.dir, "config.toml")))
	expect(t, w.fails("config", "set", "no_proxy", "third"), "broken link")
	expect(t, w.ok("config", "show"), "!third")
}
