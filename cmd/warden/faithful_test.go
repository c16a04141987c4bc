//go:build linux

package main

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/warden/warden/keychain/keychaintest"
)

// mask is what the proxy puts in the token's place.
const mask = "[redacted]*********"

// A program is a client of the proxy of a `warden run` that lasts for the test.
type program struct {
	w     *world
	proxy *url.URL
	http  *http.Client
}

func (w *world) program(flags string) *program {
	w.Helper()
	cmd := w.inProject("--no-sandbox "+flags, "echo $HTTPS_PROXY; read")
	out, _ := cmd.StdoutPipe()
	_, _ = cmd.StdinPipe()
	keychaintest.Start(w, cmd)
	line, _ := bufio.NewReader(out).ReadString('\n')
	proxy, err := url.Parse(strings.TrimSpace(line))
	must(w, err)
	transport := &http.Transport{Proxy: http.ProxyURL(proxy), DisableCompression: true}
	w.Cleanup(transport.CloseIdleConnections)
	return &program{w, proxy, &http.Client{Transport: transport}}
}

// open sends "METHOD PATH" to the local API, with "Name: value" headers.
func (p *program) open(line string, body io.Reader, headers ...string) *http.Response {
	p.w.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, _ := http.NewRequest(method, p.w.api.URL+path, body)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	response, err := p.http.Do(request)
	must(p.w, err)
	return response
}

// A received reply has been read to its end.
type received struct {
	*http.Response
	body string
	cut  bool
}

func (r received) String() string { return fmt.Sprint(r.StatusCode, " ", r.Header, "\n", r.body) }

func (p *program) send(line string, body io.Reader, headers ...string) received {
	p.w.Helper()
	response := p.open(line, body, headers...)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return received{response, string(text), err != nil}
}

func (p *program) do(line string, headers ...string) received {
	p.w.Helper()
	return p.send(line, nil, headers...)
}

// raw writes a whole request before it reads, as many programs do. head has no proxy credentials and no blank line.
func (p *program) raw(head string, body []byte) string {
	p.w.Helper()
	conn, err := net.Dial("tcp", p.proxy.Host)
	must(p.w, err)
	defer conn.Close()
	user := base64.StdEncoding.EncodeToString([]byte(p.proxy.User.String()))
	_, err = fmt.Fprintf(conn, "%s\r\nHost: x\r\nConnection: close\r\nProxy-Authorization: Basic %s\r\n\r\n%s", head, user, body)
	must(p.w, err)
	reply, _ := io.ReadAll(conn)
	return string(reply)
}

func file(content string) http.HandlerFunc {
	return func(rw http.ResponseWriter, r *http.Request) {
		rw.Header().Set("Etag", `"v1"`)
		http.ServeContent(rw, r, "", time.Time{}, strings.NewReader(content))
	}
}

func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return string(data)
}

func TestRangesAreSlicesOfTheScrubbedWhole(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	w.preset("hiding", "auto", "--hidden-fields", "client_secret")
	w.preset("streaming", "auto", "--hidden-fields", "client_secret", "--max-download-bytes", "1000")
	const field = "\n" + `{"client_secret":"0123456789ab"}` + "\n"
	content := noise(200_000) + token + field + noise(200_000)
	w.routes.Handle("/file", file(content))
	for _, name := range []string{"api", "hiding", "streaming"} {
		p := w.program("--preset " + name)
		want := strings.Replace(content, token, mask, 1)
		if name != "api" {
			want = strings.Replace(want, "0123456789ab", "[redacted]**", 1)
		}
		total := len(want)
		ranges := map[string][2]int{"0-0": {0, 0}, "100000-": {100_000, total - 1}, "-10": {total - 10, total - 1}, "5-999999": {5, total - 1}}
		for at := 199_995; at < 200_060; at += 5 {
			ranges[fmt.Sprint(at, "-", at+4)] = [2]int{at, at + 4}
		}
		for asked, span := range ranges {
			got := p.do("GET /file", "Range: bytes="+asked, `If-Range: "v1"`)
			expect(t, got.Status+got.Header.Get("Content-Range"), fmt.Sprintf("^206 .*bytes %d-%d/%d$", span[0], span[1], total))
			if got.body != want[span[0]:span[1]+1] || got.cut {
				t.Fatalf("%s: range %s is %.100q", name, asked, got.body)
			}
		}
		expect(t, p.do("GET /file", fmt.Sprint("Range: bytes=", total, "-")).String(), fmt.Sprintf(`^416 .*bytes \*/%d`, total))
		if stale := p.do("GET /file", "Range: bytes=5-9", `If-Range: "v0"`); stale.body != want || stale.ContentLength != int64(total) {
			t.Errorf("%s: a stale range gave %s with %d bytes", name, stale.Status, len(stale.body))
		}
		expect(t, p.do("HEAD /file").String(), fmt.Sprintf(`Accept-Ranges:\[bytes\] Content-Length:\[%d\]`, total))
	}

	resumed := w.sh("--preset api", "curl -s -r 0-999 -o f "+w.api.URL+"/file; curl -sS -C - -o f "+w.api.URL+"/file; wc -c <f")
	expect(t, resumed, fmt.Sprint("^", len(content), "\n\nexit status 0"))
}

func TestARangeThatCannotBeScrubbedIsRefused(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	w.preset("narrow", "auto", "--response-fields", "id")
	p := w.program("--preset api")
	for _, header := range []string{"Range: bytes=0-1,5-6", "Range: items=0-9", "Range: bytes=9-1", "X-Ms-Range: bytes=0-1"} {
		expect(t, p.do("GET /a", header).String(), "^403 ", "(?i)range")
	}
	w.expectSent(0)
	for i, head := range []string{"bytes 100000-100008/900000", "bytes 0-8/900000", "bytes 0-299999/900000", "nonsense"} {
		w.routes.Handle(fmt.Sprint("/", i), rawReply("HTTP/1.1 206 OK\r\nContent-Range: "+head+"\r\n\r\n"+token[:9]))
		expect(t, p.do(fmt.Sprint("GET /", i), "Range: bytes=0-8").String(), "^502 ", "!canary")
	}

	w.routes.Handle("/item", file(`{"private":"CANARY","id":7}`))
	narrow := w.program("--preset narrow")
	expect(t, narrow.do("GET /item", "Range: bytes=1-").String(), `^206 .*bytes 1-7/8`, `\n"id":7}$`)
	expect(t, narrow.do("GET /0").String(), "^502 ", "withheld")
}

func TestAnHTTP10ProgramCanTellACutBody(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	long := strings.Repeat("x", 300_000)
	w.routes.Handle("/sized", rawReply("HTTP/1.1 200 OK\r\nContent-Length: 900000\r\n\r\n"+long))
	w.routes.Handle("/chunked", rawReply(fmt.Sprintf("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n", len(long), long)))
	w.routes.Handle("/whole", typed("text/plain", long))
	p := w.program("")
	get := func(path string) string { return p.raw("GET "+w.api.URL+path+" HTTP/1.0", nil) }
	expect(t, get("/sized"), "Content-Length: 900000\r\n")
	expect(t, get("/chunked"), "^HTTP/1.0 502")
	expect(t, get("/whole"), "Content-Length: 300000\r\n")
}

func TestLinesArriveWhileTheUpstreamPauses(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	w.preset("hiding", "auto", "--hidden-fields", "client_secret")
	next := make(chan string)
	w.routes.HandleFunc("/stream", func(rw http.ResponseWriter, r *http.Request) {
		rw.Header().Set("Content-Type", r.Header.Get("Accept"))
		for text := "first\n"; text != ""; text = <-next {
			_, _ = io.WriteString(rw, text)
			_ = http.NewResponseController(rw).Flush()
		}
	})
	wrapped := base64.StdEncoding.EncodeToString([]byte(strings.Repeat("x", 48) + token))
	for _, name := range []string{"api", "hiding"} {
		p := w.program("--preset " + name)
		for _, contentType := range []string{"application/x-ndjson", "application/json", "text/plain"} {
			response := p.open("GET /stream", nil, "Accept: "+contentType)
			lines := bufio.NewReader(response.Body)
			line := func() string { text, _ := lines.ReadString('\n'); return text }
			expect(t, line(), "^first\n$")
			next <- `{"client_secret":"CANARY","echo":"` + token + "\"}\n" + wrapped[:76] + "\n"
			expect(t, line(), map[string]string{"api": "CANARY", "hiding": "!CANARY"}[name], "!canary")
			next <- wrapped[76:] + "\n"
			expect(t, line(), "^"+wrapped[:64]+`\[redacted\]\*+\n$`)
			next <- ""
			must(t, response.Body.Close())
		}
	}
}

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
		if got := p.do("GET " + path); got.body != body || got.cut || got.Header.Get("Content-Type") != contentType {
			t.Errorf("%s became %.300s", contentType, got)
		}
	}
}

func TestHiddenFieldsFailClosedAtEveryDoor(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto", "--hidden-fields", "client_secret")
	const asJSON = "application/json"
	s, p, d, key := w.serve(), w.program(""), w.daemon(), w.key("ci", "--all-presets")
	count := 0
	for body, contentType := range map[string]string{
		`{"client_secret":"CANARY"}`:                        asJSON,
		`{"score":NaN,"client_secret":"CANARY"}`:            asJSON,
		"{\"note\":\"a\tb\",\"client_secret\":\"CANARY\"}":  asJSON,
		`{"note":"it\'s","client_secret":"CANARY"}`:         asJSON,
		"<b>Notice</b>: x\n" + `{"client_secret":"CANARY"}`: asJSON,
		")]}'\n" + `{"client_secret":"CANARY"}`:             asJSON,
		`{"client\u005fsecret":"CANARY"}`:                   asJSON,
		`{"payload": "{\"client_secret\":\"CANARY\"}"}`:     asJSON,
		`{"client_secret":"CANARY"}` + "\x00":               asJSON,
		`data: {"client_secret":"CANARY"}` + "\n\n":         "text/event-stream",
		`<r><client_secret>CANARY</client_secret></r>`:      "application/xml",
	} {
		for _, handler := range []http.HandlerFunc{
			typed(contentType, body),
			typed(contentType, strings.Join(strings.Split(body, ""), "\x00")+"\x00"),
			typed("application/octet-stream", body),
			typed(contentType, strings.Repeat("[", 10_001)+body+strings.Repeat("]", 10_001)),
		} {
			count++
			path := fmt.Sprint("/", count)
			w.routes.Handle(path, handler)
			for _, got := range []string{
				s.call("api GET " + path), p.do("GET " + path).body, d.tool(key, "proxy_http", `{"preset":"api","path":"`+path+`"}`),
			} {
				expect(t, strings.ReplaceAll(got, "\x00", ""), "!CANARY", `\[redac|is withheld: .*hidden_fields|binary body`)
			}
		}
	}
	w.routes.Handle("/xml", typed("text/xml", "<client_secret>CANARY</client_secret>"))
	expect(t, w.ok("call", "api", "GET", "/xml"), "!CANARY", "is withheld")
}

func TestACompressedFileArrivesAsItIsStored(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	var stored bytes.Buffer
	zip := gzip.NewWriter(&stored)
	_, _ = io.WriteString(zip, "plain words")
	must(t, zip.Close())
	w.routes.Handle("/stored", gzipped("plain words"))
	w.routes.Handle("/echo", gzipped("a "+token))
	p := w.program("")
	if got := p.do("GET /stored", "Accept-Encoding: identity"); got.body != stored.String() || got.Header.Get("Content-Encoding") != "gzip" {
		t.Errorf("got %q", got)
	}
	expect(t, p.do("GET /stored", "Accept-Encoding: gzip").String(), "\nplain words$", "!Content-Encoding")
	expect(t, p.do("GET /echo").String(), `\na \[redacted\]\*+$`, "!Content-Encoding")
}

func TestADefaultHeaderYieldsToTheProgram(t *testing.T) {
	w := newWorld(t)
	w.ok("preset", "add", "api", "--template", "stripe-read", "--base-url", w.api.URL, "--auth-bearer", "key", "--approval", "auto", "--confirm-auto")
	p := w.program("")
	p.do("GET /v1/balance")
	expect(t, w.last().Header.Get("Stripe-Version"), `^20\d\d-`)
	p.do("GET /v1/balance", "Stripe-Version: the-sdks")
	expect(t, fmt.Sprint(w.last().Header["Stripe-Version"]), `^\[the-sdks\]$`)
}

func TestWhatTheProxyCannotPassIsRefusedByName(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	p := w.program("")
	expect(t, p.do("GET /a", "Connection: Upgrade", "Upgrade: WebSocket").String(), "^403 ", "a WebSocket is not served")
	expect(t, p.do("GET /a", "Connection: Upgrade", "Upgrade: SPDY/3.1").String(), "^403 ", "spdy/3.1")
	post := "POST " + w.api.URL + "/a HTTP/1.1\r\nTransfer-Encoding: chunked\r\nContent-Type: application/json"
	for _, announced := range []string{"", "\r\nTrailer: X-Sum"} {
		expect(t, p.raw(post+announced, []byte("2\r\n{}\r\n0\r\nX-Sum: 1\r\n\r\n")), "403", "trailers")
	}
	w.expectSent(0)
	expect(t, p.do("GET /a", "Connection: Upgrade", "Upgrade: h2c", "Http2-Settings: AAMA").body, "^ok /a$")
}

func TestTrailersAndMetadataArrive(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	w.routes.Handle("/trailed", rawReply("HTTP/1.1 200 OK\r\nx-amz-meta-mtime: 1\r\nTransfer-Encoding: chunked\r\n\r\n"+
		"2\r\nok\r\n0\r\nGrpc-Status: 13\r\nX-Echo: "+token+"\r\nSet-Cookie: a=b\r\n\r\n"))
	reply := w.program("").raw("GET "+w.api.URL+"/trailed HTTP/1.1", nil)
	expect(t, reply, "x-amz-meta-mtime: 1\r\n", "\r\n0\r\nGrpc-Status: 13\r\nX-Echo: .redacted.\r\n\r\n$")
}

func TestAnAbsoluteHTTPSURLNeedsNoConnect(t *testing.T) {
	w := newWorld(t)
	w.behindTLS(w)
	w.preset("api", "auto", "--base-url", "https://example.com")
	p := w.program("")
	expect(t, p.raw("GET https://example.com/covered HTTP/1.1", nil), "ok /covered")
	expect(t, w.last().Header.Get("Authorization"), "^Bearer canary")
	expect(t, p.raw("GET https://other.example.com/open HTTP/1.1", nil), "ok /open")
	expect(t, w.last().Header.Get("Authorization"), "^$")
	expect(t, w.program("--only-presets").raw("GET https://other.example.com/open HTTP/1.1", nil), "host_not_allowed")
}
