//go:build linux

package main

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"
)

func TestHiddenFieldsLeaveOtherBodiesAlone(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto", "--hidden-fields", "client_secret")
	p := w.program("")
	for contentType, body := range map[string]string{
		"application/pdf":              "%PDF-1.7\n" + noise(12<<20),
		"text/plain":                   strings.Repeat("[2027-01-02 10:00:00] a line of a log\n", 300_000),
		"text/csv; charset=iso-8859-1": "name\ncaf\xe9\n",
		"text/csv":                     "name\ncaf\xe9\n",
	} {
		path := fmt.Sprint("/", len(contentType))
		w.routes.Handle(path, typed(contentType, body))
		got := p.do("GET " + path)
		if got.body != body || got.cut || got.Header.Get("Content-Type") != contentType {
			t.Errorf("%s became %.300s", contentType, got)
		}
	}
}

// hidingBodies maps bodies in which CANARY is the value of client_secret to their types.
var hidingBodies = map[string]string{
	`{"client_secret":"CANARY"}`:                        "application/json",
	`{"score":NaN,"client_secret":"CANARY"}`:            "application/json",
	"{\"note\":\"a\tb\",\"client_secret\":\"CANARY\"}":  "application/json",
	`{"note":"it\'s","client_secret":"CANARY"}`:         "application/json",
	"<b>Notice</b>: x\n" + `{"client_secret":"CANARY"}`: "application/json",
	")]}'\n" + `{"client_secret":"CANARY"}`:             "application/json",
	`{"client\u005fsecret":"CANARY"}`:                   "application/json",
	`{"payload": "{\"client_secret\":\"CANARY\"}"}`:     "application/json",
	`{"client_secret":"CANARY"}` + "\x00":               "application/json",
	`data: {"client_secret":"CANARY"}` + "\n\n":         "text/event-stream",
	`<r><client_secret>CANARY</client_secret></r>`:      "application/xml",
}

func TestHiddenFieldsFailClosedAtEveryDoor(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto", "--hidden-fields", "client_secret")
	s := w.serve()
	p := w.program("")
	d := w.daemon()
	key := w.key("ci", "--all-presets")
	var handlers []http.HandlerFunc
	for body, contentType := range hidingBodies {
		handlers = append(handlers,
			typed(contentType, body),
			typed(contentType, utf16LE(body)),
			typed("application/octet-stream", body),
			typed(contentType, strings.Repeat("[", 10_001)+body+strings.Repeat("]", 10_001)),
		)
	}
	for i, handler := range handlers {
		path := fmt.Sprint("/", i)
		w.routes.Handle(path, handler)
		for _, got := range []string{
			s.call("api GET " + path),
			p.do("GET " + path).body,
			d.tool(key, "proxy_http", `{"preset":"api","path":"`+path+`"}`),
		} {
			expect(t, strings.ReplaceAll(got, "\x00", ""),
				"!CANARY", `\[redac|is withheld: .*hidden_fields|binary body`)
		}
	}
	w.routes.Handle("/xml", typed("text/xml", "<client_secret>CANARY</client_secret>"))
	expect(t, w.ok("call", "api", "GET", "/xml"), "!CANARY", "is withheld")
}

func TestHiddenFieldsAreFoundBehindColourCodesAndMarkup(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto", "--hidden-fields", "client_secret")
	s := w.serve()
	p := w.program("")
	for i, body := range []string{
		"\x1b[36mclient_secret\x1b[0m=CANARY\n",
		"\x1b[2Kclient_secret=CANARY\n",
		"\x1b[38:5:208mclient_secret\x1b[m=CANARY\n",
		"\x1b(Bclient_secret=CANARY\n",
		"\x1b[34;1m\"client_secret\"\x1b[0m: \x1b[32m\"CANARY\"\x1b[0m\n",
		"<td><b>client_secret</b></td><td>CANARY</td>",
		`{"log":"\u001b[36mclient_secret\u001b[0m=CANARY"}`,
		`{"log":"\u001b[01;31m\u001b[Kclient_secret\u001b[m\u001b[K=CANARY"}`,
		`{"log":"\u001b[34;1m\"client_secret\"\u001b[0m: \"CANARY\""}`,
		`{"html":"<b>client_secret</b>: CANARY"}`,
		`{"html":"\u003ctd\u003eclient_secret\u003c/td\u003e\u003ctd\u003eCANARY"}`,
		`{"html":"&lt;td&gt;client_secret&lt;/td&gt;&lt;td&gt;CANARY"}`,
		`{"html":"<input name=\"client_secret\" value=\"CANARY\">"}`,
		`{"xml":"<client_secret type=\"string\">CANARY</client_secret>"}`,
		`{"xml":"<app:client_secret type=\"string\">CANARY</app:client_secret>"}`,
		`{"markdown":"**client_secret**: CANARY"}`,
		"{\"markdown\":\"`client_secret` = CANARY\"}",
	} {
		path := fmt.Sprint("/", i)
		w.routes.Handle(path, typed("text/plain", body))
		for _, got := range []string{s.call("api GET " + path), p.do("GET " + path).body} {
			if strings.Contains(got, "CANARY") {
				t.Errorf("%q became %q", body, got)
				continue
			}
			expect(t, got, `\[redac|is withheld: .*hidden_fields`)
		}
	}
}

func TestAShortReplyWithHiddenFieldsIsHeldSoThatItsRefusalHasAReason(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto", "--hidden-fields", "client_secret")
	const longestHeld = 512 << 10
	const unreadable = "<client_secret>CANARY</client_secret>"
	// Each reply pauses after its first line, at which a stream would begin.
	pausing := func(size int, resume func()) http.HandlerFunc {
		return func(rw http.ResponseWriter, _ *http.Request) {
			rw.Header().Set("Content-Length", fmt.Sprint(size))
			_, _ = io.WriteString(rw, "first\n")
			_ = http.NewResponseController(rw).Flush()
			resume()
			_, _ = fmt.Fprintf(rw, "%*s", size-len("first\n"), unreadable)
		}
	}
	begun := make(chan struct{})
	w.routes.Handle("/held", pausing(longestHeld, func() { time.Sleep(200 * time.Millisecond) }))
	w.routes.Handle("/streamed", pausing(longestHeld+1, func() { <-begun }))
	p := w.program("")

	expect(t, p.do("GET /held").String(), "^502 ", "is withheld: .*hidden_fields", "!first")

	response := p.open("GET /streamed", nil)
	defer response.Body.Close()
	close(begun)
	body, err := io.ReadAll(response.Body)
	expect(t, fmt.Sprint(err), "unexpected EOF")
	expect(t, string(body), "^first\n", "!CANARY")
	expect(t, w.ok("audit", "--json", "--last", "1"), "/streamed", "is withheld")
}
