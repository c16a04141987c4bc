//go:build linux

package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"
)

// stallUploads fills the room for large requests with senders that never finish, until the result is called.
func (d *served) stallUploads(key string) (giveUp func()) {
	var conns []net.Conn
	for range 4 {
		conn, err := net.Dial("tcp", strings.TrimPrefix(d.url, "http://"))
		must(d.w, err)
		d.w.Cleanup(func() { _ = conn.Close() })
		fmt.Fprintf(conn, "POST /mcp HTTP/1.1\r\nHost: localhost\r\nX-Api-Key: %s\r\n", key)
		fmt.Fprintf(conn, "Expect: 100-continue\r\nContent-Length: %d\r\n\r\n", 12<<20)
		_, err = conn.Read(make([]byte, 100)) // The daemon asks for the body once it has the room.
		must(d.w, err)
		conns = append(conns, conn)
	}
	return func() {
		for _, conn := range conns {
			_ = conn.Close()
		}
	}
}

// uploadOf returns the argument for a body of size bytes.
func uploadOf(size int) string { return `"body":"` + strings.Repeat("x", size) + `"` }

func TestSmallCallsAndCancellationsPassSlowSenders(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	key := w.key("ci", "--preset", "api")
	d := w.daemon()
	giveUp := d.stallUploads(key)

	// The daemon asks for a body of unknown length before it waits, so the call has arrived when a write returns.
	body, sender := io.Pipe()
	request, _ := http.NewRequest(http.MethodPost, d.url+"/mcp", body)
	request.Header.Set("X-Api-Key", key)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	request.Header.Set("Expect", "100-continue")
	const lateID = 99
	arguments := `{"preset":"api","method":"POST","path":"/late",` + uploadOf(2<<20) + `}`
	arrived := make(chan struct{})
	go func() {
		defer sender.Close()
		fmt.Fprint(sender, " ")
		close(arrived)
		_, _ = io.Copy(sender, callMessage(lateID, arguments))
	}()
	late := make(chan string, 1)
	go func() {
		patient := &http.Client{Transport: &http.Transport{ExpectContinueTimeout: time.Minute}}
		var text []byte
		if response, err := patient.Do(request); err == nil {
			text, _ = io.ReadAll(response.Body)
			_ = response.Body.Close()
		}
		late <- string(text)
	}()
	<-arrived

	medium := `{"preset":"api","method":"POST","path":"/medium",` + uploadOf(200<<10) + `}`
	expect(t, d.tool(key, "proxy_http", medium), "ok /medium")
	expect(t, d.do("POST /mcp "+cancellation(lateID), "X-Api-Key: "+key), "^202")
	giveUp()
	expect(t, <-late, "cancelled.*nothing was sent")
	w.expectSent(1)
}

func TestUploadsThatWaitForAPersonMakeWay(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	w.preset("asks", "prompt")
	w.approveBy("until test -e yes; do sleep 0.1; done")
	s := w.serve()
	madeWay := make(chan string, 5)
	for i := range cap(madeWay) {
		path := fmt.Sprint("/", i)
		reply := s.start("asks POST "+path, uploadOf(tenMiB))
		go func() { madeWay <- path + " " + <-reply }()
	}
	expect(t, s.call("api GET /small"), "ok /small")
	path, reply, _ := strings.Cut(s.await(madeWay), " ")
	expect(t, reply, "approval_pending.*repeat")
	w.awaitPending(5)
	w.write("yes", "")
	w.awaitPending(0)
	expect(t, s.call("asks POST "+path, uploadOf(tenMiB)), "ok "+path)
}

func TestWaitingForRoomIsNoPartOfTheTimeout(t *testing.T) {
	w := newWorld(t)
	w.preset("wide", "auto", "--max-download-bytes", strconv.Itoa(16<<20))
	w.preset("hasty", "auto", "--timeout", "2")
	stalled := make(chan string, 2)
	finish := make(chan struct{})
	w.routes.HandleFunc("/stall", func(rw http.ResponseWriter, _ *http.Request) {
		rw.Header().Set("Content-Length", strconv.Itoa(16<<20))
		_, _ = rw.Write(make([]byte, 15<<20)) // No socket holds so much, so Warden has taken the room.
		stalled <- ""
		<-finish
	})
	w.routes.HandleFunc("/large", func(rw http.ResponseWriter, _ *http.Request) {
		time.AfterFunc(2500*time.Millisecond, func() { close(finish) })
		_, _ = rw.Write(make([]byte, 1<<20+1))
	})
	s := w.serve()
	for range 2 {
		s.start("wide GET /stall")
		s.await(stalled)
	}
	large := s.start("hasty GET /large")
	expect(t, s.call("hasty GET /small"), "ok /small")
	expect(t, s.text(large), "^HTTP 200", "1048577 bytes")
}

// An SDK sends the parts of a large file at once, and takes a refusal of any as final.
func TestAProgramsUploadsWaitForAPersonAndHoldUpNoOther(t *testing.T) {
	w := newWorld(t)
	w.api = httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		size, _ := io.Copy(io.Discard, r.Body)
		fmt.Fprint(rw, size)
	}))
	t.Cleanup(w.api.Close)
	w.preset("asks", "prompt", "--base-url", w.api.URL+"/part")
	w.preset("api", "auto", "--base-url", w.api.URL+"/free")
	w.approveBy("until test -e yes; do sleep 0.1; done")
	p := w.program("")
	const size = 9 << 20 // Five of these fill the room for large requests.
	body := `"` + strings.Repeat("x", size-2) + `"`
	upload := func(path string) string {
		return p.send("POST "+path, strings.NewReader(body), "Content-Type: application/json").body
	}
	arrivedWhole := fmt.Sprintf("^%d$", size)

	parts := make(chan string, 6)
	for i := range cap(parts) {
		go func() { parts <- upload(fmt.Sprint("/part/", i)) }()
	}
	eventually(t, "the questions", func() bool { return strings.Count(w.ok("pending", "--json"), "\n") >= 3 })
	expect(t, upload("/free/a"), arrivedWhole)
	w.write("yes", "")
	for range cap(parts) {
		expect(t, <-parts, arrivedWhole)
	}
}
