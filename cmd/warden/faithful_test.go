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
	const format = "%s\r\nHost: x\r\nConnection: close\r\nProxy-Authorization: Basic %s\r\n\r\n%s"
	_, err = fmt.Fprintf(conn, format, head, user, body)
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

// utf16LE encodes ASCII text.
func utf16LE(text string) string { return strings.Join(strings.Split(text, ""), "\x00") + "\x00" }

func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return string(data)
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
	for name, wantField := range map[string]string{"api": "CANARY", "hiding": "!CANARY"} {
		p := w.program("--preset " + name)
		for _, contentType := range []string{"application/x-ndjson", "application/json", "text/plain"} {
			response := p.open("GET /stream", nil, "Accept: "+contentType)
			lines := bufio.NewReader(response.Body)
			line := func() string {
				text, _ := lines.ReadString('\n')
				return text
			}
			expect(t, line(), "^first\n$")
			next <- `{"client_secret":"CANARY","echo":"` + token + "\"}\n" + wrapped[:76] + "\n"
			expect(t, line(), wantField, "!canary")
			next <- wrapped[76:] + "\n"
			expect(t, line(), "^"+wrapped[:64]+`\[redacted\]\*+\n$`)
			next <- ""
			must(t, response.Body.Close())
		}
	}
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
	got := p.do("GET /stored", "Accept-Encoding: identity")
	if got.body != stored.String() || got.Header.Get("Content-Encoding") != "gzip" {
		t.Errorf("got %q", got)
	}
	expect(t, p.do("GET /stored", "Accept-Encoding: gzip").String(), "\nplain words$", "!Content-Encoding")
	expect(t, p.do("GET /echo").String(), `\na \[redacted\]\*+$`, "!Content-Encoding")
}

func TestADefaultHeaderYieldsToTheProgram(t *testing.T) {
	w := newWorld(t)
	w.ok("preset", "add", "api", "--template", "stripe-read", "--base-url", w.api.URL,
		"--auth-bearer", "key", "--approval", "auto", "--confirm-auto")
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
	for protocol, want := range map[string]string{"WebSocket": "a WebSocket is not served", "SPDY/3.1": "spdy/3.1"} {
		expect(t, p.do("GET /a", "Connection: Upgrade", "Upgrade: "+protocol).String(), "^403 ", want)
	}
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
	closed := w.program("--only-presets")
	expect(t, closed.raw("GET https://other.example.com/open HTTP/1.1", nil), "host_not_allowed")
}
