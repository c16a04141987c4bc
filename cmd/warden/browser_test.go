//go:build linux

package main

import (
	"os/exec"
	"testing"

	"github.com/warden/warden/keychain/keychaintest"
)

// needBrowser returns a function that runs a script on a daemon's page, in Chromium and as the admin "me".
func needBrowser(w *world) (run func(script string, d *served)) {
	w.Helper()
	scripts := needNode(w.T)
	keychaintest.Need(w, "chromium")
	chromium, err := exec.LookPath("chromium")
	must(w, err)
	return func(script string, d *served) {
		w.Helper()
		expect(w, w.succeeds("node", scripts+"/"+script, chromium, d.url, w.key("me", "--admin")), "^done\n$")
	}
}

func TestNoButtonOnThePageMovesWithoutItsGuard(t *testing.T) {
	keychaintest.Stress(t)
	w := newWorld(t)
	browse := needBrowser(w)
	w.preset("api", "prompt", "--window", "60")
	s := w.serve()
	for _, path := range []string{"/first", "/second", "/third", "/fourth"} {
		expect(t, s.call("api DELETE "+path), "approval_pending")
	}
	browse("guard.js", w.daemon())
	expect(t, w.ok("pending"), "/fourth", "!/first|/second|/third")
	expect(t, s.call("api DELETE /second"), "approval_denied")
	expect(t, s.call("api DELETE /third"), "approval_denied")
	w.expectSent(0)
}

func TestThePageInABrowser(t *testing.T) {
	w := newWorld(t)
	browse := needBrowser(w)
	// With the default timeout, an approval after 25 s would be too late, and a busy machine's browser takes that long.
	w.preset("api", "prompt", "--window", "60", "--timeout", "10")
	w.approveBy("sleep 60")
	d := w.daemon()
	s := w.serve()
	const withMarkup = `{"preset":"api","method":"POST","path":"/<img src=x onerror=alert(1)>\u202e",` +
		`"body":{"note":"<script>alert(1)"}}`
	write := d.start(w.key("ci", "--all-presets"), withMarkup)
	read := s.start("api GET /from-another-server")
	w.awaitPending(2)
	browse("browser.js", d)
	expect(t, <-write, "HTTP 200")
	expect(t, s.text(read), "^HTTP 200")
	expect(t, w.read("presets/api.toml"), `\[\[always\]\]`)
	expect(t, w.ok("audit", "--last", "2"), "me +lock")
}
