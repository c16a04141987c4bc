//go:build linux

package main

import (
	"compress/gzip"
	"encoding/base64"
	"encoding/hex"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestEveryBrokenStepSendsNothing(t *testing.T) {
	for name, c := range map[string]struct {
		approval, code string
		sabotage       func(*world)
	}{
		"lock":           {"auto", "locked", func(w *world) { w.ok("lock") }},
		"check: removed": {"auto", "unknown_preset", func(w *world) { w.ok("preset", "remove", "api") }},
		"check: edited": {"auto", "preset_unconfirmed", func(w *world) {
			w.write("presets/api.toml", w.read("presets/api.toml")+"timeout=9")
		}},
		"check: garbled": {"auto", "preset_unconfirmed", func(w *world) { w.write("presets/api.toml", "[") }},
		"check: no copy": {"auto", "preset_unconfirmed", func(w *world) {
			must(w, os.Remove(w.home+"/manifest.json"))
		}},
		"check: denied":  {"deny", "approval_denied", func(*world) {}},
		"approve: alone": {"prompt", "approval_pending", func(*world) {}},
		"approve: no":    {"prompt", "approval_denied", func(w *world) { w.approveBy("exit 1") }},
		"approve: crash": {"prompt", "approval_pending", func(w *world) { w.approveBy("kill -9 $$") }},
		"check again":    {"prompt", "locked", func(w *world) { w.approveBy("warden lock") }},
		"audit intent": {"auto", "audit_unavailable", func(w *world) {
			must(w, os.Remove(w.home+"/audit.jsonl"))
			must(w, os.Mkdir(w.home+"/audit.jsonl", 0o700))
		}},
		"read secret: removed": {"auto", "secret_unavailable", func(w *world) { w.ok("secret", "remove", "key") }},
		"read secret: no key": {"auto", "secret_unavailable", func(w *world) {
			must(w, os.RemoveAll(w.dir+"/.local"))
		}},
		"read secret: unfit": {"auto", "secret_unavailable", func(w *world) {
			w.pipe("a\nb", "secret", "rotate", "key")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.preset("api", c.approval)
			s := w.serve()
			c.sabotage(w)
			expect(t, s.call("api POST /a"), "^ERROR warden: "+c.code+": ",
				"!warden (confirm|unlock|approv|secret rotate|preset add)")
			w.expectSent(0)
		})
	}
}

// rawReply writes text to the connection as it is, and hangs up.
func rawReply(text string) http.HandlerFunc {
	return func(rw http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(rw).Hijack()
		_, _ = io.WriteString(conn, text)
		_ = conn.Close()
	}
}

func typed(contentType, body string) http.HandlerFunc {
	return func(rw http.ResponseWriter, _ *http.Request) {
		rw.Header().Set("Content-Type", contentType)
		_, _ = io.WriteString(rw, body)
	}
}

func gzipped(body string) http.HandlerFunc {
	return func(rw http.ResponseWriter, _ *http.Request) {
		rw.Header().Set("Content-Encoding", "gzip")
		zip := gzip.NewWriter(rw)
		_, _ = io.WriteString(zip, body)
		_ = zip.Close()
	}
}

func TestTheSecretIsInNoOutputErrorOrFile(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	w.preset("short", "auto", "--max-response-bytes", "12")
	forms := []string{
		token,
		url.QueryEscape(token),
		hex.EncodeToString([]byte(token)),
		base64.RawStdEncoding.EncodeToString([]byte(token)),
	}
	echoes := map[string]http.HandlerFunc{
		"/body":   typed("text/plain", strings.Join(forms, " ")),
		"/gzip":   gzipped(token),
		"/utf16":  typed("text/plain; charset=utf-16le", utf16LE(token)),
		"/binary": typed(token, "\x00"+token),
		"/status": rawReply("HTTP/1.1 401 " + token + "\r\nWww-Authenticate: " + token +
			"\r\nConnection: close\r\n\r\n"),
		"/redirect": http.RedirectHandler("/elsewhere?t="+url.QueryEscape(token), http.StatusFound).ServeHTTP,
		"/garbage":  rawReply("HTTP/1.1 200 OK\r\n" + token + "\r\n\r\n"),
	}
	w.routes.Handle("/stray", rawReply("HTTP/1.1 204 No Content\r\n\r\n"+token))
	w.routes.Handle("/mislabelled", typed("text/plain; charset=utf-16be", token))
	s := w.serve()
	for path, echo := range echoes {
		w.routes.Handle(path, echo)
		expect(t, s.call("api GET "+path), `\[redacted\]`)
		s.call("short GET " + path)
		out, _ := w.command("warden", "call", "api", "GET", path).CombinedOutput()
		_, _ = w.Write(out)
	}
	expect(t, s.call("api GET /mislabelled"), "!\u6361\u6e61") // This is "cana", read as UTF-16.
	bigEndian := "\x00" + strings.TrimSuffix(utf16LE("<"+token+">"), "\x00")
	w.routes.Handle("/utf16be", typed("text/plain; charset=utf-16be", bigEndian))
	expect(t, s.call("api GET /utf16be"), `\n<\[redacted\]>$`)
	s.call("api GET /stray")
	s.tool("list_presets", "{}")
	s.stop()
	for _, line := range []string{
		"audit", "audit --json", "secret list", "secret list --json", "preset show api", "preset list --json",
	} {
		w.ok(strings.Fields(line)...)
	}
	w.exit(2, "", "secret", "add", "other", token)

	must(t, filepath.WalkDir(w.dir, func(path string, _ fs.DirEntry, _ error) error {
		data, _ := os.ReadFile(path)
		_, err := w.Write(data)
		return err
	}))
	for _, form := range forms {
		expect(t, w.transcript.String(), "!(?i)"+regexp.QuoteMeta(form[:len(form)/3]))
	}
}

func TestWhatIsSent(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	s := w.serve()
	for _, c := range []struct{ arguments, moreQuery, contentType, body string }{
		{
			arguments: `"query":{"b":[1,"x y"],"a":9007199254740993,"n":null,"b":true}`,
			moreQuery: "&b=1&b=x%20y&a=9007199254740993&b=true",
		},
		{arguments: `"query":"{\"a\":\"&\"}","headers":"{}"`, moreQuery: "&a=%26"},
		{
			arguments:   `"body":{"id": 9007199254740993,"f":1.10}`,
			contentType: "application/json", body: `{"id": 9007199254740993,"f":1.10}`,
		},
		{
			arguments:   `"body":"{\"id\":9007199254740993}"`,
			contentType: "application/json", body: `{"id":9007199254740993}`,
		},
		{arguments: `"body":"é\n"`, contentType: "text/plain; charset=utf-8", body: "é\n"},
		{arguments: `"body":"a,b","headers":{"content-type":"text/csv"}`, contentType: "text/csv", body: "a,b"},
	} {
		expect(t, s.call("api post /a%2Fb?z=0", c.arguments), "^HTTP 200 OK\n")
		r := w.last()
		got := []string{r.RequestURI, r.Header.Get("Authorization"), r.Header.Get("Content-Type"), r.body}
		want := []string{"/a%2Fb?z=0" + c.moreQuery, "Bearer " + token, c.contentType, c.body}
		if !slices.Equal(got, want) {
			t.Errorf("%s was sent as %q", c.arguments, got)
		}
		if r.RemoteAddr != w.requests()[0].RemoteAddr {
			t.Error("the connection was not reused")
		}
	}
	sent := len(w.requests())
	tooLong := `"body":"` + strings.Repeat("x", 10<<20+1) + `"`
	for arguments, want := range map[string]string{
		`"url":"x"`:                       `invalid_request: there is no argument "url"`,
		`"path":"/b"`:                     "path is given twice",
		`"query":{"a":{"b":1}}`:           "query.a must be",
		`"query":7`:                       "query must be an object",
		`"body":"\ud800"`:                 "body is not valid",
		`"headers":{"Authorization":"x"}`: "is not allowed",
		tooLong:                           "too_large",
	} {
		expect(t, s.call("api POST /a", arguments), "^ERROR warden: ", want)
	}
	w.expectSent(sent)
	expect(t, w.ok("audit", "--json"), `"query":\[{"name":"z","bytes":1}`, "!9007199254740993", "!a,b")
}

func TestWhatComesBack(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto", "--max-response-bytes", "9", "--max-download-bytes", "1000", "--timeout", "1")
	s := w.serve()
	for path, c := range map[string]struct {
		handler http.HandlerFunc
		want    string
	}{
		"/headers": {
			rawReply("HTTP/1.1 404 Gone Fishing\r\nSet-Cookie: a=b\r\nServer: x\r\nLink: <a>\r\nLink: <b>\r\n" +
				"ETag: e\r\nX-RateLimit-Remaining: 9\r\nX-Total-Count: 3\r\nRetry-After: 1\r\n\r\nno"),
			"^ERROR HTTP 404 Not Found\netag: e\nlink: <a>, <b>\nretry-after: 1\n" +
				"x-ratelimit-remaining: 9\nx-total-count: 3\n\nno$",
		},
		"/redirect": {
			http.RedirectHandler("https://elsewhere.invalid/", http.StatusFound).ServeHTTP,
			"^HTTP 302 Found\n.*\nlocation: https://elsewhere.invalid/\n",
		},
		"/gzip":   {gzipped("zipped"), "\n\nzipped$"},
		"/latin1": {typed("text/plain; charset=ISO-8859-1", "caf\xe9"), "\n\ncafé$"},
		"/cut":    {typed("text/plain", "éééééé"), `\n\néééé\n\[warden: cut at 8 of 12 bytes`},
		"/binary": {
			typed("application/zip", "PK\x03\x04\x00"),
			`\n\n\[warden: binary body, 5 bytes of application/zip, not shown\]$`,
		},
		"/bomb": {
			gzipped(strings.Repeat("0", 1<<20)),
			"^ERROR warden: too_large: .*max_download_bytes.*its status was 200",
		},
		"/broken": {
			rawReply("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf"),
			"^ERROR warden: upstream_failed: .*broke off",
		},
		"/stalled": {
			func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
			"^ERROR warden: upstream_failed: .*within 1s",
		},
	} {
		w.routes.Handle(path, c.handler)
		expect(t, s.call("api GET "+path), c.want)
	}
}

func TestAWriteIsNeverRetried(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	w.routes.Handle("/hang-up", rawReply(""))
	s := w.serve()
	s.call("api GET /warm") // net/http retries only on a connection that it has used before.
	expect(t, s.call("api DELETE /hang-up", `"headers":{"Idempotency-Key":"k"}`),
		"upstream_failed: .*may have been carried out")
	w.expectSent(2)
	expect(t, w.last().Header.Get("Idempotency-Key"), "^k$")
}

func TestARunningServerSeesEachChange(t *testing.T) {
	w := newWorld(t)
	s := w.serve()
	expect(t, s.tool("list_presets", "{}"), `^\[\]$`)
	w.preset("api", "auto")
	w.write("presets/bad.toml", "nonsense")
	expect(t, s.tool("list_presets", "{}"),
		`"name":"api"`, `"denied_paths":\["/admin"\]`, `"approval":"auto"`, "!bad", "!key")
	expect(t, s.call("api GET /a"), "^HTTP 200")
	w.pipe("second\r\n", "secret", "rotate", "key")
	s.call("api GET /a")
	expect(t, w.last().Header.Get("Authorization"), "^Bearer second$")
	w.ok("approval", "api", "deny")
	expect(t, s.call("api GET /a"), "approval_denied")
	w.ok("approval", "api", "auto", "--confirm-auto")
	expect(t, w.ok("secret", "remove", "key"), "will not work .*: api")
	expect(t, s.call("api GET /a"), "secret_unavailable: secret key is not in the store")
	w.expectSent(2)
}

func TestCAFileAndProxy(t *testing.T) {
	w := newWorld(t)
	w.behindTLS(w)
	w.ok("config", "unset", "ca_file")
	w.preset("api", "auto", "--base-url", "https://example.com")
	s := w.serve()
	expect(t, s.call("api GET /a"), "upstream_failed: .*certificate.*nothing was sent")

	w.ok("config", "set", "ca_file", filepath.Join(w.home, "ca.pem"))
	expect(t, s.call("api GET /a"), "^HTTP 200")
	w.write("ca.pem", w.read("ca.pem")+"# another authority")
	expect(t, w.fails("confirm"), "config.toml has changed", `\+# SHA-256 of ca_file`)
	expect(t, w.fails("config", "set", "no_proxy", "x"), "outside Warden")
}
