//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gofrs/flock"
)

// snapshot copies the home's files, and returns what puts that copy in their place.
func (w *world) snapshot() (restore func()) {
	copied := filepath.Join(w.TempDir(), "home")
	must(w, os.CopyFS(copied, os.DirFS(w.home)))
	return func() {
		must(w, os.RemoveAll(w.home))
		must(w, os.CopyFS(w.home, os.DirFS(copied)))
	}
}

// keyringWorld has a keychain home with the secret "key".
func keyringWorld(t *testing.T) *world {
	t.Helper()
	w := bareWorld(t)
	w.withBus().StartKeyring()
	w.pipe(token, "secret", "add", "key")
	return w
}

// spoilLockFile puts a folder where a lock file is, so that no process can take the lock.
func (w *world) spoilLockFile(name string) {
	w.Helper()
	path := filepath.Join(w.home, name)
	must(w, os.Remove(path))
	must(w, os.Mkdir(path, 0o700))
}

func TestRestoringEveryFileWidensNothing(t *testing.T) {
	w := keyringWorld(t)
	w.preset("api", "auto")
	restore := w.snapshot()
	w.ok("approval", "api", "deny")
	s := w.serve()
	restore()
	expect(t, s.call("api GET /a"), "preset_unconfirmed")
	expect(t, w.fails("audit", "verify"), "cut short|rewritten")
	expect(t, w.fails("approval", "api", "prompt"), "warden confirm")

	// With the manifest gone, the binding still holds: it is kept with the value.
	w.write("presets/evil.toml", "base_url = 'https://evil.invalid'\nauth_bearer = 'key'")
	expect(t, w.fails("confirm", "--yes"),
		"everything is shown as new", `"evil" cannot be confirmed: secret key is bound to`, "Confirmed api.")
	expect(t, s.call("api GET /a"), "^HTTP 200")
	expect(t, w.fails("audit", "verify"), "altered")
}

func TestNoFileSwitchesAKeychainHomeToAnotherStore(t *testing.T) {
	w := keyringWorld(t)
	w.preset("api", "prompt")
	expect(t, w.fails("init", "--store", "file"), "another store")
	other := filepath.Join(w.dir, "other")
	w.ok("--home", other, "init", "--store", "file")
	expect(t, w.ok("--home", other, "secret", "list"), "No secrets")
	for _, name := range []string{"store.toml", "secrets.age"} {
		must(t, os.Rename(filepath.Join(other, name), filepath.Join(w.home, name)))
	}
	expect(t, w.pipe("v", "secret", "add", "second"), "in the OS keychain")
}

func TestALockStopsEveryCallAndOutlastsAnyFile(t *testing.T) {
	w := keyringWorld(t)
	w.preset("api", "auto")
	w.preset("asks", "prompt")
	w.approveBy("sleep 60")
	restore := w.snapshot()
	s := w.serve()
	expect(t, s.call("api GET /a"), "^HTTP 200")
	waiting := s.start("asks GET /a")
	w.awaitPending(1)

	w.ok("lock")
	const locked = "^ERROR warden: locked: [^:]*$"
	expect(t, s.call("api GET /a"), locked)
	expect(t, s.text(waiting), locked)
	expect(t, s.tool("list_presets", "{}"), locked)
	expect(t, w.fails("unlock"), "needs a person")
	w.onTerminal("unlock").ends(0)
	expect(t, s.call("api GET /a"), "^HTTP 200")

	w.spoilLockFile("policy.lock")
	w.ok("lock")
	expect(t, s.call("api GET /a"), "warden: locked")
	restore()
	expect(t, s.call("api GET /a"), "warden: locked")
	w.ok("confirm", "--yes")
	expect(t, s.call("api GET /a"), "warden: locked")
	w.expectSent(2)
}

func TestSpoiltLockFilesStopNeitherTheAnchorNorTheKillSwitch(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	before := w.read("audit.jsonl")
	w.spoilLockFile("audit.jsonl.anchor.lock")
	w.ok("call", "api", "DELETE", "/a")
	w.write("audit.jsonl", before)
	expect(t, w.fails("audit", "verify"), "cut short")

	stuck := flock.New(w.home + "/policy.lock")
	must(t, stuck.Lock())
	defer stuck.Close()
	w.ok("lock")
	expect(t, w.fails("call", "api", "GET", "/a"), "locked")
}

func TestUnconfirmedSettingsAreNotInForce(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "prompt")
	w.approveBy("exit 1")
	w.write("config.toml", "# mine\napproval.command = '/bin/true'\n")
	expect(t, w.fails("call", "api", "GET", "/a"), "approval_denied")
	expect(t, w.fails("config", "set", "no_proxy", "x"), "warden confirm")
	w.preset("other", "prompt")
	expect(t, w.fails("call", "api", "GET", "/a"), "approval_denied")
	expect(t, w.ok("confirm", "--yes"), `\+command = \["/bin/true"\]`)
	w.ok("config", "set", "no_proxy", "x")
	expect(t, w.read("config.toml"), "^# mine\n")
	w.ok("call", "api", "GET", "/a")
}

func TestRateLimitIsSharedAndOutlivesItsFile(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto", "--rate-limit", "2")
	s := w.serve()
	expect(t, s.call("api GET /admin"), "path_not_allowed")
	w.ok("call", "api", "GET", "/a")
	expect(t, s.call("api GET /a"), "^HTTP 200")
	expect(t, w.fails("call", "api", "GET", "/a"),
		`rate_limited: preset api allows 2 calls a minute; try again in \d+ s`)
	must(t, os.RemoveAll(w.home+"/rates"))
	expect(t, s.call("api GET /a"), "rate_limited")
	w.expectSent(2)
}

func TestGrantExpires(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	s := w.serve()
	w.ok("preset", "grant", "api", "--for", "1h")
	expect(t, s.tool("list_presets", "{}"), `"expires":"20`)
	w.ok("preset", "grant", "api", "--for", "1ms")
	eventually(t, "the expiry", func() bool { return strings.Contains(s.call("api GET /a"), "preset_expired") })
	expect(t, s.tool("list_presets", "{}"), `^\[\]$`)
	w.ok("preset", "grant", "api", "--forever")
	expect(t, s.call("api GET /a"), "^HTTP 200")
}

func TestChangesFromManyProcessesAllLandAndNeverDisturbACall(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	s := w.serve()
	var writers sync.WaitGroup
	for i := range 6 {
		writers.Go(func() {
			w.preset(fmt.Sprint("p", i), "prompt")
			w.ok("approval", "api", "auto", "--confirm-auto", "--window", fmt.Sprint(i+1))
		})
	}
	var allWritten atomic.Bool
	go func() {
		writers.Wait()
		allWritten.Store(true)
	}()
	for !allWritten.Load() {
		expect(t, s.call("api GET /a"), "^HTTP 200")
	}
	expect(t, w.ok("preset", "list"), `(?s)(p\d +ok.*){6}`)
	expect(t, w.ok("audit", "verify"), "^ok")
}

func TestACrashBetweenTheTwoWrites(t *testing.T) {
	w := keyringWorld(t)
	w.preset("api", "auto")
	files := []string{"manifest.json", "presets/api.toml"}
	before := []string{w.read(files[0]), w.read(files[1])}
	w.ok("approval", "api", "deny")

	// The root was written, and the files are still staged: the new state.
	for i, name := range files {
		w.write("staged/"+name, w.read(name))
		w.write(name, before[i])
	}
	expect(t, w.fails("call", "api", "GET", "/a"), "approval_denied")

	// The files were staged, and the root was not written: the old state.
	for i, name := range files {
		w.write("staged/"+name, before[i])
	}
	w.pipe("v", "secret", "add", "other")
	expect(t, w.fails("call", "api", "GET", "/a"), "approval_denied")
}
