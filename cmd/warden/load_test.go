//go:build linux

package main

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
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

// expectInBounds fails if a server has ever taken 512 MiB. The race detector's own memory hides the program's, so
// under it the tests of load only look for races and deadlocks.
func expectInBounds(t *testing.T, server *exec.Cmd) {
	t.Helper()
	peak := peakKiB(t, server.Process.Pid) >> 10
	t.Logf("the server took %d MiB at the peak", peak)
	if peak >= 512 && !underRaceDetector() {
		t.Error("that is past its bound")
	}
}

// callMessage returns a call of proxy_http, without copying its arguments.
func callMessage(id int, arguments string) io.Reader {
	return io.MultiReader(
		strings.NewReader(`{"jsonrpc":"2.0","method":"tools/call","params":{"name":"proxy_http","arguments":`),
		strings.NewReader(arguments),
		strings.NewReader(fmt.Sprintf(`},"id":%d}`+"\n", id)),
	)
}

// A replyTally keeps the start of each result that is written to it.
type replyTally struct {
	mu sync.Mutex
	// start is that of the line that is being written.
	start []byte
	lines []string
}

func (r *replyTally) results() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.lines
}

func (r *replyTally) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	const kept = 400
	for piece := range bytes.Lines(p) {
		r.start = append(r.start, piece[:min(len(piece), kept-len(r.start))]...)
		if bytes.HasSuffix(piece, []byte("\n")) {
			if bytes.Contains(r.start, []byte(`"content"`)) {
				r.lines = append(r.lines, string(r.start))
			}
			r.start = nil
		}
	}
	return len(p), nil
}

// A loader makes calls at once through one door, checks the server's memory, and returns the start of each result.
type loader func(w *world, calls []string) (results []string)

func loadDaemon(w *world, calls []string) (results []string) {
	key := w.key("load", "--preset", "heavy")
	d := w.daemon()
	tallies := make([]replyTally, len(calls))
	var callers sync.WaitGroup
	for i, arguments := range calls {
		callers.Go(func() {
			request, _ := http.NewRequest(http.MethodPost, d.url+"/mcp", callMessage(i+1, arguments))
			// Every other request comes in chunks.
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
		results = append(results, tallies[i].results()...)
	}
	expectInBounds(w.T, d.cmd)
	return results
}

func loadStdio(w *world, calls []string) []string {
	return loadPipe(w, w.command("warden", "mcp"), calls)
}

func loadInside(w *world, calls []string) []string {
	return loadPipe(w, w.inProject("", "warden mcp"), calls)
}

func loadPipe(w *world, cmd *exec.Cmd, calls []string) []string {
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
	deadline := time.Now().Add(5 * time.Minute)
	for len(tally.results()) < len(calls) && time.Now().Before(deadline) {
		time.Sleep(20 * time.Millisecond)
	}
	expectInBounds(w.T, cmd)
	must(w, stdin.Close())
	must(w, cmd.Wait())
	return tally.results()
}

const initializeLine = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":` +
	`{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"agent"}}}`

func underRaceDetector() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// heavyLoads returns the arguments of the calls that each load repeats. Without -load, there is only one.
func heavyLoads() map[string][]string {
	call := func(path string, more ...string) string {
		required := `"preset":"heavy","path":"` + path + `"`
		return "{" + strings.Join(append(more, required), ",") + "}"
	}
	const post = `"method":"POST"`
	upload := uploadOf(tenMiB)
	both := call("/gzip", post, upload)
	if *loadCalls == 0 {
		return map[string][]string{"both": {both}}
	}
	escaped := call("/small", post, `"body":"`+strings.Repeat(`\n`, tenMiB)+`"`)
	binary := call("/small", post, `"body_base64":"`+strings.Repeat("AAAA", tenMiB/3)+`"`)
	const asForm = `"headers":{"Content-Type":"application/x-www-form-urlencoded"}`
	return map[string][]string{
		"both":     {both},
		"uploads":  {call("/small", post, upload)},
		"replies":  {call("/sized"), call("/gzip"), call("/gzip", `"fields":["text"]`)},
		"forms":    {call("/small", post, asForm, `"body":"`+strings.Repeat("a=1&", tenMiB/4)+`"`)},
		"images":   {call("/image")},
		"swelling": {call("/escapes"), call("/latin")},
		"mixed":    {both, escaped, binary, call("/latin", post, upload), call("/escapes"), call("/image")},
	}
}

func TestLoadStaysInBounds(t *testing.T) {
	t.Parallel()
	count := cmp.Or(*loadCalls, 24)
	if *loadCalls == 0 {
		keychaintest.Stress(t)
		if underRaceDetector() {
			count = 6
		}
	}
	api := heavyAPI(t)
	loads := heavyLoads()
	doors := map[string]loader{"serve": loadDaemon, "mcp": loadStdio, "run": loadInside}
	for door, load := range doors {
		for name, calls := range loads {
			t.Run(door+"/"+name, func(t *testing.T) {
				w := sequentialWorld(t)
				w.ok("init", "--store", "file")
				w.pipe(token, "secret", "add", "key")
				w.preset("heavy", "auto", "--base-url", api, "--max-response-bytes", strconv.Itoa(4*tenMiB))
				results := load(w, slices.Repeat(calls, count)[:count])
				if len(results) != count {
					t.Errorf("%d results of %d", len(results), count)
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
	script := fmt.Sprintf(`curl -s --parallel --parallel-immediate --parallel-max 128 -o /dev/null \
		-w '%%{http_code}\n' -H 'Content-Type: application/json' -X POST -T body.json '%s/gzip?n=[1-%d]'
		echo .; read`, api, count)
	cmd := w.inProject("", script)
	body := `{"text":"` + strings.Repeat("x", tenMiB-20) + `"}`
	must(t, os.WriteFile(filepath.Join(cmd.Dir, "body.json"), []byte(body), 0o600))
	stdin, err := cmd.StdinPipe()
	must(t, err)
	defer stdin.Close()
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	keychaintest.Start(t, cmd)
	statuses, err := bufio.NewReader(stdout).ReadString('.')
	must(t, err)
	expect(t, statuses, fmt.Sprintf(`^(200\n){%d}\.$`, count))
	expectInBounds(t, cmd)
}
