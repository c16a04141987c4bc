//go:build linux

package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/warden/warden/keychain/keychaintest"
)

// withOAuth adds the preset "api", whose access tokens come from an issuer of its own.
func (w *world) withOAuth(flags ...string) {
	w.Helper()
	w.ok(append([]string{
		"preset", "add", "api", "--base-url", w.api.URL, "--allowed-paths", "/.*", "--approval", "auto",
		"--confirm-auto", "--oauth-client-id", "app", "--oauth-client-secret", "key",
		"--oauth-token-url", w.withIssuer(3600).URL,
	}, flags...)...)
}

// unauthorizedAfter calls before, and then answers 401.
func unauthorizedAfter(before func()) http.HandlerFunc {
	return func(rw http.ResponseWriter, _ *http.Request) {
		before()
		rw.WriteHeader(http.StatusUnauthorized)
	}
}

func TestARetryMindsTheLock(t *testing.T) {
	w := newWorld(t)
	w.withOAuth()
	w.routes.Handle("/a", unauthorizedAfter(func() { w.ok("lock") }))
	expect(t, w.serve().call("api GET /a"), "^ERROR warden: locked")
	w.expectSent(1)
}

func TestARetryMindsTheRateLimit(t *testing.T) {
	w := newWorld(t)
	w.withOAuth("--rate-limit", "1")
	w.routes.Handle("/a", unauthorizedAfter(func() {}))
	expect(t, w.serve().call("api GET /a"), "^ERROR warden: rate_limited")
	w.expectSent(1)
}

func TestADownloadMindsExpiryAndTheRateLimit(t *testing.T) {
	w := newWorld(t)
	var downloads atomic.Int32
	storage := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { downloads.Add(1) }))
	defer storage.Close()
	w.preset("limited", "auto", "--download-hosts", storage.URL, "--rate-limit", "1")
	w.preset("expiring", "auto", "--download-hosts", storage.URL)
	var expires time.Time
	w.routes.HandleFunc("/file", func(rw http.ResponseWriter, r *http.Request) {
		time.Sleep(time.Until(expires))
		http.Redirect(rw, r, storage.URL, http.StatusFound)
	})
	s := w.serve()
	expect(t, s.call("limited GET /file"), "^ERROR warden: rate_limited")

	w.ok("preset", "grant", "expiring", "--for", "2s")
	expires = time.Now().Add(2600 * time.Millisecond) // An expiry is rounded to a second.
	expect(t, s.call("expiring GET /file"), "^ERROR warden: preset_expired")
	if downloads.Load() > 0 {
		t.Error("a download went out")
	}
}

func TestTheProxyDropsARevokedToken(t *testing.T) {
	w := newWorld(t)
	w.withOAuth("--allowed-methods", "GET,POST")
	var revoked atomic.Value
	w.routes.HandleFunc("/a", func(rw http.ResponseWriter, r *http.Request) {
		if revoked.Load() == r.Header.Get("Authorization") {
			rw.WriteHeader(http.StatusUnauthorized)
		}
	})
	p := w.program("")
	// statuses revokes the token that was last used, and then makes requests.
	statuses := func(lines ...string) (all []int) {
		revoked.Store(w.last().Header.Get("Authorization"))
		for _, line := range lines {
			all = append(all, p.do(line).StatusCode)
		}
		return all
	}
	p.do("GET /a")
	// A read is tried again at once. A write is not, but the next one has a new token.
	expect(t, fmt.Sprint(statuses("GET /a", "GET /a")), `^\[200 200\]$`)
	expect(t, fmt.Sprint(statuses("POST /a", "POST /a")), `^\[401 200\]$`)
}

// endless is a body that goes on until its reader fails.
type endless struct{}

func (endless) Read(p []byte) (int, error) {
	time.Sleep(10 * time.Millisecond)
	return copy(p, strings.Repeat("a line\n", 1000)), nil
}

func TestWhatEndsAStream(t *testing.T) {
	t.Parallel()
	commands := map[string][]string{
		"locked":             {"lock"},
		"preset_changed":     {"approval", "api", "auto", "--confirm-auto", "--window", "1"},
		"unknown_preset":     {"preset", "remove", "api"},
		"secret_unavailable": {"secret", "remove", "key"},
	}
	for code, end := range commands {
		t.Run(code, func(t *testing.T) {
			w := newWorld(t)
			var begun atomic.Int32
			w.api = httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
				begun.Add(1)
				_, _ = io.Copy(io.Discard, r.Body)
				_, _ = io.Copy(rw, endless{})
			}))
			t.Cleanup(w.api.Close)
			w.preset("api", "auto")
			p := w.program("")
			ended := make(chan received, 3)
			go func() { ended <- p.do("GET /download") }()
			go func() { ended <- p.do("POST /completion") }()
			go func() { ended <- p.send("POST /upload", endless{}, "Content-Type: application/zip") }()
			eventually(t, "the streams", func() bool { return begun.Load() == 3 })
			w.ok(end...)
			eventually(t, "the streams to end", func() bool { return len(ended) == 3 })
			for range 3 {
				if got := <-ended; !got.cut && got.StatusCode != http.StatusForbidden {
					t.Errorf("a stream ended as if it were whole: %.200s", got)
				}
			}
			expect(t, w.ok("audit", "--json"), `(?s)("code":"`+code+`".*){3}`)
		})
	}
}

func TestALockEndsATunnel(t *testing.T) {
	w := newWorld(t)
	w.routes.HandleFunc("/endless", func(rw http.ResponseWriter, _ *http.Request) { _, _ = io.Copy(rw, endless{}) })
	cmd := w.inProject("--allow-host "+w.api.Listener.Addr().String(), "curl -s "+w.api.URL+"/endless")
	out, _ := cmd.StdoutPipe()
	keychaintest.Start(t, cmd)
	line, _ := bufio.NewReader(out).ReadString('\n')
	expect(t, line, "a line")
	go func() { _, _ = io.Copy(io.Discard, out) }()
	w.ok("lock")
	eventually(t, "the tunnel to end", func() bool {
		return strings.Contains(w.ok("audit", "--json"), `"code":"locked"`)
	})
}

func TestAWriteThatHasGoneOutWholeIsLeftToFinish(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	w.routes.HandleFunc("/slow", func(rw http.ResponseWriter, _ *http.Request) {
		w.ok("lock")
		time.Sleep(time.Second) // This is time enough for the server to notice.
		fmt.Fprint(rw, "made")
	})
	expect(t, w.serve().call("api POST /slow"), "^HTTP 200", "made$")
}

// spoilLog makes the log unwritable, as a full disk would.
func (w *world) spoilLog() {
	log := w.home + "/audit.jsonl"
	if err := errors.Join(os.Rename(log, log+".aside"), os.Mkdir(log, 0o700)); err != nil {
		w.Error(err)
	}
}

// mendLog undoes spoilLog.
func (w *world) mendLog() {
	w.Helper()
	log := w.home + "/audit.jsonl"
	must(w, os.Remove(log))
	must(w, os.Rename(log+".aside", log))
}

func TestGetSecretSaysThatItsOutcomeWasNotLogged(t *testing.T) {
	w := newWorld(t)
	spoil := "cd " + w.home + "; mv audit.jsonl aside; mkdir audit.jsonl; echo shown-value"
	w.ok("secret", "add", "open", "--revealable", "--from-command", "--", "sh", "-c", spoil)
	w.ok("config", "set", "mcp.secret_tools", "true")
	w.approveBy("true")
	expect(t, w.serve().tool("get_secret", `{"name":"open"}`), "^shown-value\n.*could not be logged")
}

func TestATunnelSaysThatItsOutcomeWasNotLogged(t *testing.T) {
	w := newWorld(t)
	w.routes.HandleFunc("/a", func(http.ResponseWriter, *http.Request) { w.spoilLog() })
	expect(t, w.sh("--allow-host "+w.api.Listener.Addr().String(), "curl -s "+w.api.URL+"/a"), "could not be logged")
}

func TestARefusalIsLoggedWithItsReasonAndNoValue(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto", "--graphql-path", "/graphql")
	w.preset("asks", "prompt")
	w.approveBy("exit 1")
	s := w.serve()
	cases := []struct{ call, arguments, reason string }{
		{"api GET /a", `"headers":{"X-Trace":"PRIVATE"}`, `header "X-Trace" is not allowed`},
		{"api GET /admin", `"query":{"q":"PRIVATE"}`, "denied_paths entry /admin"},
		{"api POST /graphql", `"body":{"query":"{ a \"PRIVATE\" }"}`, "does not parse"},
		{"api GET /a", `"result":"x","offset":"PRIVATE"`, "offset has the wrong type"},
		{"asks POST /a", `"body":"PRIVATE"`, "denied by the user, via command"},
	}
	for _, c := range cases {
		s.call(c.call, c.arguments)
		expect(t, w.ok("audit", "--last", "1"), c.reason)
	}
	key := w.key("ci", "--preset", "asks")
	expect(t, w.daemon().tool(key, "proxy_http", `{"preset":"api","path":"/a"}`), "unknown_preset", "!outside")
	expect(t, w.ok("audit", "--last", "1"), "preset api is outside this key's scope")
	expect(t, w.read("audit.jsonl"), "!PRIVATE")
}
