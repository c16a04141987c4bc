//go:build linux

package main

import (
	"os"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"

	"github.com/warden/warden/keychain/keychaintest"
)

// An outage gives a bare world its store. It returns what puts the policy out of reach, and what mends that.
type outage func(w *world) (begin, mend func())

var outages = map[string]outage{
	"locked keyring": func(w *world) (begin, mend func()) {
		bus := w.withBus()
		keyring := bus.StartKeyring()
		mend = func() {
			keyring.Stop()
			bus.StartKeyring()
		}
		return keyring.Lock, mend
	},
	"silent keyring": func(w *world) (begin, mend func()) {
		keyring := w.withBus().StartKeyring()
		begin = func() { must(w, keyring.Process.Signal(syscall.SIGSTOP)) }
		mend = func() { must(w, keyring.Process.Signal(syscall.SIGCONT)) }
		return begin, mend
	},
	"missing key file": func(w *world) (begin, mend func()) {
		key := filepath.Join(w.dir, "store.key")
		w.ok("init", "--store", "file", "--key-file", key)
		begin = func() { must(w, os.Rename(key, key+".away")) }
		mend = func() { must(w, os.Rename(key+".away", key)) }
		return begin, mend
	},
	"spoilt manifest": func(w *world) (begin, mend func()) {
		w.ok("init", "--store", "file")
		var whole string
		begin = func() {
			whole = w.read("manifest.json")
			w.write("manifest.json", "spoilt")
		}
		mend = func() { w.write("manifest.json", whole) }
		return begin, mend
	},
}

func forEachOutage(t *testing.T, test func(w *world, begin, mend func())) {
	t.Parallel()
	for name, setUp := range outages {
		t.Run(name, func(t *testing.T) {
			w := bareWorld(t)
			begin, mend := setUp(w)
			w.pipe(token, "secret", "add", "key")
			w.preset("api", "auto")
			test(w, begin, mend)
		})
	}
}

func (w *world) deleteLockMarker() { must(w, os.RemoveAll(filepath.Join(w.home, "locked"))) }

func TestLockTakesEffectDuringAnOutage(t *testing.T) {
	forEachOutage(t, func(w *world, begin, mend func()) {
		s := w.serve()
		expect(w, s.call("api GET /a"), "^HTTP 200")
		begin()
		expect(w, w.ok("lock"), "^Locked[^\n]*\n$")
		expect(w, s.call("api GET /a"), "warden: locked")
		mend()

		// The first process to reach the store puts the lock there, out of any file's reach.
		expect(w, w.fails("call", "api", "GET", "/a"), "warden: locked")
		w.deleteLockMarker()
		expect(w, w.fails("call", "api", "GET", "/a"), "warden: locked")
		expect(w, w.ok("audit", "--json"), `"action":"lock"`)

		w.onTerminal("unlock").ends(0)
		expect(w, s.call("api GET /a"), "^HTTP 200")
		w.expectSent(2)
	})
}

func TestAServerKeepsALockWhoseMarkerIsDeleted(t *testing.T) {
	w := bareWorld(t)
	begin, mend := outages["missing key file"](w)
	w.pipe(token, "secret", "add", "key")
	w.preset("api", "auto")
	s := w.serve()
	begin()
	w.ok("lock")
	expect(t, s.call("api GET /a"), "warden: locked")
	w.onTerminal("unlock").ends(1)
	w.deleteLockMarker()
	mend()
	expect(t, s.call("api GET /a"), "warden: locked")
	expect(t, w.fails("call", "api", "GET", "/a"), "warden: locked")
}

func TestALockFromAShellWithNoKeychainEndsApprovals(t *testing.T) {
	w := keyringWorld(t)
	w.preset("asks", "prompt")
	w.approveBy("sleep 60")
	s := w.serve()
	waiting := s.start("asks GET /a")
	w.awaitPending(1)
	lock := w.command("env", keychaintest.NoBus, "warden", "lock")
	must(t, lock.Run())
	expect(t, s.text(waiting), "warden: locked")
	w.expectSent(0)
}

func TestALockFromAShellWithAnotherKeychainTakesEffect(t *testing.T) {
	w := keyringWorld(t)
	w.preset("api", "auto")
	other := keychaintest.NewBus(t)
	other.StartKeyring()
	must(t, w.command("env", "DBUS_SESSION_BUS_ADDRESS="+other.Address, "warden", "lock").Run())
	expect(t, w.fails("call", "api", "GET", "/a"), "warden: locked")
}

func TestTheInboxLocksDuringAnOutage(t *testing.T) {
	w := bareWorld(t)
	begin, mend := outages["locked keyring"](w)
	w.pipe(token, "secret", "add", "key")
	w.preset("api", "auto")
	begin()
	inbox := w.onScreen("approve")
	inbox.shows("Nothing is waiting")
	inbox.tmux("send-keys", "L")
	inbox.shows("LOCKED")
	mend()
	expect(t, w.fails("call", "api", "GET", "/a"), "warden: locked")
}

func TestThePageLocksDuringAnOutageForAnAdminAlone(t *testing.T) {
	forEachOutage(t, func(w *world, begin, mend func()) {
		agent := w.key("ci", "--all-presets")
		admin := w.key("me", "--admin")
		removed := w.key("old", "--admin")
		w.ok("key", "remove", "old")
		d := w.daemon()
		login := d.do("POST /login key=" + admin)
		cookie := "Cookie: " + regexp.MustCompile(`warden_\w+=\w+`).FindString(login)
		pageToken := "X-Warden-Token: " + regexp.MustCompile(`"token":"(\w+)`).FindStringSubmatch(login)[1]
		begin()

		strangers := [][]string{
			nil, {cookie}, {pageToken}, {"X-Api-Key: wrong"}, {"X-Api-Key: " + agent}, {"X-Api-Key: " + removed},
		}
		replies := make(chan string)
		for _, headers := range strangers {
			go func() { replies <- d.do("POST /api/lock", headers...) }()
		}
		for range strangers {
			expect(w, <-replies, "^(401|403|503)")
		}
		expect(w, w.read("audit.jsonl"), `!"action":"lock"`)

		expect(w, d.do("GET /", cookie), "^200", `id="lock"`)
		expect(w, d.do("POST /api/lock", cookie, pageToken), "^200")
		expect(w, d.do("GET /api/view/approvals", cookie, pageToken), "^503", "Warden is locked")
		mend()
		expect(w, w.fails("call", "api", "GET", "/a"), "warden: locked")
		expect(w, w.ok("audit", "--json"), `"action":"lock"[^\n]*"client":"me"|"client":"me"[^\n]*"action":"lock"`)
	})
}

func TestAdminKeysThatChangedJustBeforeAnOutage(t *testing.T) {
	w := bareWorld(t)
	begin, _ := outages["missing key file"](w)
	removed := w.key("old", "--admin")
	d := w.daemon()
	w.ok("key", "remove", "old")
	added := w.key("new", "--admin")
	begin()
	expect(t, d.do("POST /api/lock", "X-Api-Key: "+removed), "^503")
	expect(t, d.do("POST /api/lock", "X-Api-Key: "+added), "^200")
	expect(t, d.do("GET /api/audit", "X-Api-Key: "+added), "^503")
}
