//go:build linux

package main

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/warden/warden/keychain/keychaintest"
)

var loadCalls = flag.Int("load", 0, "how many large calls the tests of load make at once")

const tenMiB = 10 << 20

// heavyAPI keeps nothing of what it gets, and serves the largest replies of each kind.
func heavyAPI(t *testing.T) string {
	item := `{"id":1,"text":"` + strings.Repeat("word ", 200) + `"},`
	list := []byte("[" + strings.Repeat(item, tenMiB/len(item)-1) + "{}]")
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, _ = zipper.Write(list)
	must(t, zipper.Close())
	routes := http.NewServeMux()
	serve := func(path string, body []byte, header http.Header) {
		routes.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			size, _ := io.Copy(io.Discard, r.Body)
			for name, values := range header {
				w.Header()[name] = values
			}
			w.Header().Set("X-Request-Id", fmt.Sprint("got-", size))
			_, _ = w.Write(body)
		})
	}
	serve("/small", []byte("ok"), nil)
	serve("/sized", list, http.Header{"Content-Length": {strconv.Itoa(len(list))}})
	serve("/gzip", zipped.Bytes(), http.Header{"Content-Encoding": {"gzip"}})
	serve("/image", append([]byte("\x89PNG\r\n\x1a\n"), make([]byte, 3<<20-8)...), nil)
	serve("/escapes", bytes.Repeat([]byte{1}, tenMiB), http.Header{"Content-Type": {"text/plain"}})
	serve("/latin", bytes.Repeat([]byte{0x80}, tenMiB), http.Header{"Content-Type": {"text/plain; charset=latin1"}})
	api := httptest.NewServer(routes)
	t.Cleanup(api.Close)
	return api.URL
}

func peakMiB(t *testing.T, pid int) int {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	must(t, err)
	kib, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
	must(t, err)
	return kib >> 10
}

func callMessage(id int, arguments string) io.Reader {
	return io.MultiReader(
		strings.NewReader(`{"jsonrpc":"2.0","method":"tools/call","params":{"name":"proxy_http","arguments":`),
		strings.NewReader(arguments),
		strings.NewReader(fmt.Sprintf(`},"id":%d}`+"\n", id)),
	)
}

// A replyTally counts the results that are written to it, and keeps only the start of each line.
type replyTally struct {
	mu    sync.Mutex
	start []byte
	lines []string
}

func (r *replyTally) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for piece := range bytes.Lines(p) {
		r.start = append(r.start, piece[:min(len(piece), 400-len(r.start))]...)
		if bytes.HasSuffix(piece, []byte("\n")) {
			if bytes.Contains(r.start, []byte(`"content"`)) {
				r.lines = append(r.lines, string(r.start))
			}
			r.start = nil
		}
	}
	return len(p), nil
}

// loadDaemon makes the calls at once, and returns the start of each result, and the server's peak memory.
func loadDaemon(w *world, calls []string) (results []string, peak int) {
	key := w.key("load", "--preset", "heavy")
	d := w.daemon()
	tallies := make([]replyTally, len(calls))
	var callers sync.WaitGroup
	for i, arguments := range calls {
		callers.Go(func() {
			request, _ := http.NewRequest(http.MethodPost, d.url+"/mcp", callMessage(i+1, arguments))
			if i%2 == 0 {
				request.ContentLength, _ = io.Copy(io.Discard, callMessage(i+1, arguments))
			}
			request.Header.Set("X-Api-Key", key)
			request.Header.Set("Content-Type", "application/json")
			request.Header.Set("Accept", "application/json, text/event-stream")
			response, err := d.http.Do(request)
			if err != nil {
				w.Error(err)
				return
			}
			defer response.Body.Close()
			_, _ = io.Copy(&tallies[i], response.Body)
		})
	}
	callers.Wait()
	for i := range tallies {
		results = append(results, tallies[i].lines...)
	}
	return results, peakMiB(w.T, d.cmd.Process.Pid)
}

func loadStdio(w *world, calls []string) ([]string, int) {
	return loadPipe(w, w.command("warden", "mcp"), calls)
}

func loadInside(w *world, calls []string) ([]string, int) {
	return loadPipe(w, w.inProject("", "warden mcp"), calls)
}

func loadPipe(w *world, cmd *exec.Cmd, calls []string) (results []string, peak int) {
	var tally replyTally
	cmd.Stdout = &tally
	stdin, err := cmd.StdinPipe()
	must(w, err)
	keychaintest.Start(w, cmd)
	fmt.Fprintln(stdin, initializeLine)
	for i, arguments := range calls {
		_, err := io.Copy(stdin, callMessage(i+1, arguments))
		must(w, err)
	}
	for deadline := time.Now().Add(5 * time.Minute); len(results) < len(calls) && time.Now().Before(deadline); {
		time.Sleep(20 * time.Millisecond)
		tally.mu.Lock()
		results = tally.lines
		tally.mu.Unlock()
	}
	peak = peakMiB(w.T, cmd.Process.Pid)
	must(w, errors.Join(stdin.Close(), cmd.Wait()))
	return results, peak
}

const initializeLine = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":` +
	`{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"agent"}}}`

func underRaceDetector() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

func TestLoadStaysInBounds(t *testing.T) {
	get := func(path, more string) string { return `{"preset":"heavy","path":"` + path + `"` + more + `}` }
	body := `,"method":"POST","body":"` + strings.Repeat("x", tenMiB) + `"`
	both := get("/gzip", body)
	loads := map[string][]string{"both": {both}}
	count := 24
	if underRaceDetector() {
		count = 6 // Its own memory hides the program's, so this only looks for races and deadlocks.
	}
	if *loadCalls > 0 {
		count = *loadCalls
		escaped := get("/small", `,"method":"POST","body":"`+strings.Repeat(`\n`, tenMiB)+`"`)
		binary := get("/small", `,"method":"POST","body_base64":"`+strings.Repeat("AAAA", tenMiB/3)+`"`)
		loads["uploads"] = []string{get("/small", body)}
		loads["replies"] = []string{get("/sized", ""), get("/gzip", ""), get("/gzip", `,"fields":["text"]`)}
		form := `,"method":"POST","headers":{"Content-Type":"application/x-www-form-urlencoded"}`
		loads["forms"] = []string{get("/small", form+`,"body":"`+strings.Repeat("a=1&", tenMiB/4)+`"`)}
		loads["images"] = []string{get("/image", "")}
		loads["swelling"] = []string{get("/escapes", ""), get("/latin", "")}
		loads["mixed"] = []string{both, escaped, binary, get("/latin", body), get("/escapes", ""), get("/image", "")}
	}
	api := heavyAPI(t)
	servers := map[string]func(*world, []string) ([]string, int){
		"serve": loadDaemon, "mcp": loadStdio, "run": loadInside,
	}
	var alone sync.Mutex
	for server, load := range servers {
		for name, kinds := range loads {
			t.Run(server+"/"+name, func(t *testing.T) {
				w := newWorld(t)
				alone.Lock()
				defer alone.Unlock()
				w.preset("heavy", "auto", "--base-url", api, "--max-response-bytes", strconv.Itoa(4*tenMiB))
				results, peak := load(w, slices.Repeat(kinds, count)[:count])
				t.Logf("%d calls took %d MiB at the peak", count, peak)
				if len(results) != count || peak >= 512 && !underRaceDetector() {
					t.Errorf("%d results of %d, and %d MiB", len(results), count, peak)
				}
				for _, result := range results {
					expect(t, result, `"text":"HTTP 200 OK`)
				}
			})
		}
	}
}

func TestProxyLoadStaysInBounds(t *testing.T) {
	w := newWorld(t)
	count := cmp.Or(*loadCalls, 6)
	api := heavyAPI(t)
	// A JSON upload is held to be checked, and a reply is held to hide its fields.
	w.preset("heavy", "auto", "--base-url", api, "--hidden-fields", "id")
	script := fmt.Sprintf(`curl -s --parallel --parallel-immediate --parallel-max 128 -o /dev/null -w '%%{http_code}\n' \
		-H 'Content-Type: application/json' -X POST -T body.json '%s/gzip?n=[1-%d]'; echo done; read`, api, count)
	cmd := w.inProject("", script)
	body := `{"text":"` + strings.Repeat("x", tenMiB-20) + `"}`
	must(t, os.WriteFile(filepath.Join(cmd.Dir, "body.json"), []byte(body), 0o600))
	stdin, err := cmd.StdinPipe()
	must(t, err)
	defer stdin.Close()
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	keychaintest.Start(t, cmd)
	statuses, err := bufio.NewReader(stdout).ReadString('d')
	must(t, err)
	peak := peakMiB(t, cmd.Process.Pid)
	t.Logf("%d calls took %d MiB at the peak", count, peak)
	if statuses != strings.Repeat("200\n", count)+"d" || peak >= 512 && !underRaceDetector() {
		t.Errorf("%d MiB, and the statuses %.200q", peak, statuses)
	}
}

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
	arrived := make(chan struct{})
	go func() {
		defer sender.Close()
		fmt.Fprint(sender, " ")
		close(arrived)
		_, _ = io.Copy(sender, callMessage(99, `{"preset":"api","method":"POST","path":"/late",`+uploadOf(2<<20)+`}`))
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
	const cancellation = `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":99}}`
	expect(t, d.do("POST /mcp "+cancellation, "X-Api-Key: "+key), "^202")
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
