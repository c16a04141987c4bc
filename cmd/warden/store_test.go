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
	time.Sleep(5 * time.Second) // This is longer than a silent keychain is given.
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

// putKeychainItem stores raw text in the home's part of the keyring.
func (w *world) putKeychainItem(name, text string) {
	w.Helper()
	keychaintest.Need(w, "secret-tool")
	sum := sha256.Sum256([]byte(w.home))
	service := fmt.Sprintf("warden-%x", sum[:8])
	store := w.command("secret-tool", "store", "--label", name, "service", service, "username", name)
	store.Stdin = strings.NewReader(text)
	must(w, store.Run())
}

// leavePiece stores what a write of a long value leaves if it is interrupted.
func (w *world) leavePiece(secret string) {
	w.Helper()
	w.putKeychainItem("chunk/secret/"+secret+"/AAAAAAAA/1", "cGllY2U=")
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

func TestALinkedPresetsFolder(t *testing.T) {
	w := newWorld(t)
	folder := filepath.Join(w.dir, "dotfiles")
	must(t, os.Symlink(folder, filepath.Join(w.home, "presets")))
	refusal := w.fails("preset", "add", "api",
		"--base-url", w.api.URL, "--auth-bearer", "key", "--allowed-paths", "/a")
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
