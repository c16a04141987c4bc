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

// chunked sends body with no length.
func chunked(contentType, body string) http.HandlerFunc {
	return func(rw http.ResponseWriter, _ *http.Request) {
		rw.Header().Set("Content-Type", contentType)
		_, _ = io.WriteString(rw, body)
		_ = http.NewResponseController(rw).Flush()
	}
}

// cutShort sends body as one chunk, and hangs up before the last.
func cutShort(contentType, body string) http.HandlerFunc {
	const format = "HTTP/1.1 200 OK\r\nContent-Type: %s\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n"
	return rawReply(fmt.Sprintf(format, contentType, len(body), body))
}

func TestAnHTTP10ProgramCanTellACutBody(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	long := strings.Repeat("x", 300_000)
	const events = "data: 1\n\ndata: " + token + "\n\n"
	w.routes.Handle("/sized", rawReply("HTTP/1.1 200 OK\r\nContent-Length: 900000\r\n\r\n"+long))
	w.routes.Handle("/cut", cutShort("text/plain", long))
	w.routes.Handle("/whole", chunked("text/plain", long))
	w.routes.Handle("/events/cut", cutShort("text/event-stream", events))
	w.routes.Handle("/events/whole", chunked("text/event-stream", events))
	p := w.program("")
	get := func(path string) string { return p.raw("GET "+w.api.URL+path+" HTTP/1.0", nil) }

	expect(t, get("/sized"), "Content-Length: 900000\r\n")
	expect(t, get("/cut"), "^HTTP/1.0 502")
	expect(t, get("/whole"), "Content-Length: 300000\r\n")
	expect(t, get("/events/cut"), "^HTTP/1.0 502", "broke off", "!data:")
	expect(t, get("/events/whole"),
		fmt.Sprintf("Content-Length: %d\r\n", len(events)), `data: 1\n\ndata: \[redacted\]\*+\n\n$`)
}

func TestTheWaitForMemoryIsNotIdleTime(t *testing.T) {
	w := newWorld(t)
	// A reply of this size takes a whole lane of the budget, so the second must wait for the first.
	const size = 17 << 20
	w.preset("api", "auto", "--timeout", "2", "--response-fields", "id", "--max-download-bytes", fmt.Sprint(size))
	body := `{"id":7}` + strings.Repeat(" ", size-len(`{"id":7}`))
	hasRoom := make(chan struct{})
	w.routes.HandleFunc("/slow", func(rw http.ResponseWriter, _ *http.Request) {
		const trickled = 30
		rw.Header().Set("Content-Length", fmt.Sprint(size))
		_, _ = io.WriteString(rw, body[:size-trickled]) // This is more than the sockets hold, so Warden is reading.
		close(hasRoom)
		for range trickled {
			time.Sleep(100 * time.Millisecond)
			_, _ = io.WriteString(rw, " ")
			_ = http.NewResponseController(rw).Flush()
		}
	})
	w.routes.Handle("/waiting", file(body))
	w.routes.HandleFunc("/stalled", func(rw http.ResponseWriter, r *http.Request) {
		chunked("application/json", "{")(rw, r)
		<-r.Context().Done()
	})
	p := w.program("")
	slow := make(chan string, 1)
	stalled := make(chan string, 1)
	go func() { slow <- p.raw("GET "+w.api.URL+"/slow HTTP/1.1", nil) }()
	go func() { stalled <- p.raw("GET "+w.api.URL+"/stalled HTTP/1.1", nil) }()
	<-hasRoom

	expect(t, p.do("GET /waiting").String(), "^200 ", `\{"id":7\}$`)
	expect(t, <-slow, "^HTTP/1.1 200 ", `\{"id":7\}$`)
	expect(t, <-stalled, "^HTTP/1.1 502 ", "nothing moved for 2s")
}

func TestTheLogHasNoWordsThatAPeerChose(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	w.routes.Handle("/echo", rawReply("HTTP/1.1 200 OK\r\nPRIVATE\r\n\r\n"))
	p := w.program("")
	post := "POST " + w.api.URL + "/a HTTP/1.1\r\nTransfer-Encoding: chunked\r\nContent-Type: application/json"

	expect(t, p.do("GET /echo?q=PRIVATE").body, "upstream_failed: .*malformed.*PRIVATE")
	expect(t, p.raw(post, []byte("2\r\n{}\r\n0\r\nPRIVATE\r\n\r\n")), "not received whole")
	expect(t, p.do("GET /a", "Connection: Upgrade", "Upgrade: PRIVATE").String(), "^403 ")
	expect(t, w.ok("audit", "--json"), "malformed", "not received whole", "header upgrade", "!(?i)private")
}
