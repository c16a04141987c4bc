//go:build linux

package main

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/warden/warden/broker/kind/kindtest"
	"github.com/warden/warden/broker/kind/kindtest/toy"
	"github.com/warden/warden/cmd/warden/internal/sandbox/bwrap"
	"github.com/warden/warden/keychain/keychaintest"
)

// TestMain puts this program on the PATH as warden, so the race detector covers it too.
func TestMain(m *testing.M) {
	kindtest.RunHelper()
	kinds = append(kinds, toy.Kind) // This line is all that Warden is told of that kind.
	runMoreAtOnce()
	// The mounter is started through a descriptor, so its name is not "warden". It must not run the tests again.
	if len(os.Args) > 1 && os.Args[1] == bwrap.MountCommand {
		main()
	}
	testscript.Main(m, map[string]func(){"warden": main})
}

// runMoreAtOnce raises the default of -parallel, since most tests here spend their time waiting for a guard or a
// timeout. Under the race detector, the processors are busy as it is.
func runMoreAtOnce() {
	const atLeast = 6
	if !underRaceDetector() {
		_ = flag.Set("test.parallel", strconv.Itoa(max(runtime.GOMAXPROCS(0), atLeast))) // Any number is valid.
	}
}

const (
	token = "canary/9f8e7d+Token"
	// quickExit spares each process the race detector's second of sleep.
	quickExit = "GORACE=atexit_sleep_ms=0 halt_on_error=1"
)

var eventually = keychaintest.Eventually

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// expect fails unless got matches each pattern. One that starts with "!" must not match.
func expect(t testing.TB, got string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if regexp.MustCompile(pattern).MatchString(got) == negated {
			t.Fatalf("want a match of %q to be %t in:\n%.3000s", pattern, !negated, got)
		}
	}
}

// A world is a scratch user, with a local API that records what reaches it.
type world struct {
	*testing.T
	dir, home string
	env       []string
	api       *httptest.Server
	routes    *http.ServeMux
	// isNeverRoot makes a run an ordinary user's, with no capabilities, although the tests are root's.
	isNeverRoot bool

	mu         sync.Mutex
	seen       []seenRequest
	transcript strings.Builder // all that any warden process printed
}

type seenRequest struct {
	*http.Request
	body string
}

// bareWorld has no store yet. Its test runs in parallel with others.
func bareWorld(t *testing.T) *world {
	t.Helper()
	t.Parallel()
	return sequentialWorld(t)
}

// sequentialWorld is bareWorld for a test that has said itself whether it runs in parallel.
func sequentialWorld(t *testing.T) *world {
	t.Helper()
	dir, err := os.MkdirTemp("", "w")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	w := &world{T: t, dir: dir, home: filepath.Join(dir, ".config", "warden"), routes: http.NewServeMux()}
	w.env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "LANG=C.UTF-8", keychaintest.NoBus, quickExit}
	w.routes.HandleFunc("/", func(rw http.ResponseWriter, r *http.Request) { fmt.Fprint(rw, "ok ", r.URL.Path) })
	w.api = httptest.NewServer(w)
	t.Cleanup(w.api.Close)
	return w
}

func (w *world) ServeHTTP(rw http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	w.mu.Lock()
	w.seen = append(w.seen, seenRequest{r, string(body)})
	w.mu.Unlock()
	r.Body = io.NopCloser(strings.NewReader(string(body)))
	w.routes.ServeHTTP(rw, r)
}

// newWorld has the file store and the secret "key".
func newWorld(t *testing.T) *world {
	t.Helper()
	w := bareWorld(t)
	w.ok("init", "--store", "file")
	w.pipe(token, "secret", "add", "key")
	return w
}

func (w *world) withBus() *keychaintest.Bus {
	bus := keychaintest.NewBus(w.T)
	w.env = append(w.env, "DBUS_SESSION_BUS_ADDRESS="+bus.Address)
	return bus
}

// preset adds a preset for the local API that allows reads and writes on every path.
func (w *world) preset(name, approval string, flags ...string) {
	w.Helper()
	w.ok(append([]string{
		"preset", "add", name, "--base-url", w.api.URL, "--auth-bearer", "key",
		"--allowed-paths", "/.*", "--denied-paths", "/admin",
		"--allowed-methods", "GET,HEAD,POST,DELETE", "--approval", approval, "--confirm-auto",
	}, flags...)...)
}

func (w *world) requests() []seenRequest {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.seen
}

func (w *world) last() seenRequest { return w.requests()[len(w.requests())-1] }

func (w *world) expectSent(count int) {
	w.Helper()
	if got := len(w.requests()); got != count {
		w.Fatalf("the API saw %d requests, want %d", got, count)
	}
}

func (w *world) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.transcript.Write(p)
}

func (w *world) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Env = w.env
	cmd.Dir = w.dir
	return cmd
}

// exit runs warden, expects it to exit with want, and returns all that it printed.
func (w *world) exit(want int, stdin string, args ...string) string {
	w.Helper()
	cmd := w.command("warden", args...)
	cmd.Stdin = strings.NewReader(stdin)
	out, _ := cmd.CombinedOutput()
	_, _ = w.Write(out)
	if cmd.ProcessState.ExitCode() != want {
		w.Fatalf("warden %s: exit %d, want %d:\n%s", strings.Join(args, " "), cmd.ProcessState.ExitCode(), want, out)
	}
	return string(out)
}

func (w *world) ok(args ...string) string {
	w.Helper()
	return w.exit(0, "", args...)
}

func (w *world) fails(args ...string) string {
	w.Helper()
	return w.exit(1, "", args...)
}

func (w *world) pipe(stdin string, args ...string) string {
	w.Helper()
	return w.exit(0, stdin, args...)
}

// read returns the content of a file in Warden's home.
func (w *world) read(name string) string {
	w.Helper()
	return w.readPath(filepath.Join(w.home, name))
}

// readUserFile returns the content of a file in the user's own folder.
func (w *world) readUserFile(name string) string {
	w.Helper()
	return w.readPath(filepath.Join(w.dir, name))
}

func (w *world) readPath(path string) string {
	w.Helper()
	data, err := os.ReadFile(path)
	must(w, err)
	return string(data)
}

// write puts a file in Warden's home.
func (w *world) write(name, content string) {
	w.Helper()
	w.writePath(filepath.Join(w.home, name), content)
}

// writeUserFile puts a file in the user's own folder.
func (w *world) writeUserFile(name, content string) {
	w.Helper()
	w.writePath(filepath.Join(w.dir, name), content)
}

func (w *world) writePath(path, content string) {
	w.Helper()
	must(w, os.MkdirAll(filepath.Dir(path), 0o700))
	must(w, os.WriteFile(path, []byte(content), 0o600))
}

// approveBy sets approval.command to a shell script, which runs in the home.
func (w *world) approveBy(script string) {
	w.Helper()
	w.ok("config", "set", "approval.command", "--", "sh", "-c", "cd "+w.home+"; "+script)
}

func (w *world) awaitPending(count int) {
	w.Helper()
	eventually(w, fmt.Sprint(count, " pending requests"), func() bool {
		return strings.Count(w.ok("pending", "--json"), "\n") == count
	})
}

// A server is `warden mcp`, spoken to line by line.
type server struct {
	w      *world
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	stdout io.Closer
	other  chan string // lines that answer no request of ours
	ended  chan struct{}

	mu      sync.Mutex
	next    int
	replies map[int]chan string
}

func (w *world) startServer(args ...string) *server {
	w.Helper()
	s := &server{
		w:       w,
		cmd:     w.command("warden", append([]string{"mcp"}, args...)...),
		other:   make(chan string, 1000),
		ended:   make(chan struct{}),
		replies: map[int]chan string{},
	}
	s.stdin, _ = s.cmd.StdinPipe()
	stdout, _ := s.cmd.StdoutPipe()
	s.stdout = stdout
	s.cmd.Stderr = w
	keychaintest.Start(w, s.cmd)
	go s.readReplies(stdout)
	return s
}

// readReplies gives each line to the request that it answers.
func (s *server) readReplies(stdout io.Reader) {
	defer close(s.ended)
	reader := bufio.NewReader(stdout)
	for {
		line, err := reader.ReadString('\n')
		if err != nil {
			return
		}
		_, _ = s.w.Write([]byte(line))
		if !json.Valid([]byte(line)) {
			s.w.Errorf("stdout carries %q", line)
		}
		var message struct{ ID int }
		_ = json.Unmarshal([]byte(line), &message)
		s.mu.Lock()
		reply, isAwaited := s.replies[message.ID]
		s.mu.Unlock()
		if !isAwaited {
			reply = s.other
		}
		reply <- line
	}
}

// serve starts a server and shakes hands in the oldest protocol version.
func (w *world) serve(args ...string) *server {
	w.Helper()
	s := w.startServer(args...)
	const hello = `{"protocolVersion":"2024-11-05","capabilities":{},"clientInfo":{"name":"agent"}}`
	expect(w, s.await(s.request("initialize", hello)), `"2024-11-05"`)
	s.send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return s
}

func (s *server) send(line string) { _, _ = io.WriteString(s.stdin, line+"\n") }

func (s *server) request(method, params string) chan string {
	s.mu.Lock()
	s.next++
	id := s.next
	reply := make(chan string, 1)
	s.replies[id] = reply
	s.mu.Unlock()
	s.send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`, id, method, params))
	return reply
}

func (s *server) await(reply chan string) string {
	s.w.Helper()
	select {
	case line := <-reply:
		return line
	case <-time.After(time.Minute):
		s.w.Fatal("no reply")
		return ""
	}
}

// text returns a tool's one text block, marked if it is an error.
func (s *server) text(reply chan string) string {
	s.w.Helper()
	line := s.await(reply)
	var message struct {
		Result struct {
			Content           []struct{ Text string }
			IsError           bool
			StructuredContent any
		}
	}
	err := json.Unmarshal([]byte(line), &message)
	if err != nil || len(message.Result.Content) != 1 || message.Result.StructuredContent != nil {
		s.w.Fatalf("not one text block: %.2000s", line)
	}
	if message.Result.IsError {
		return "ERROR " + message.Result.Content[0].Text
	}
	return message.Result.Content[0].Text
}

func (s *server) begin(tool, arguments string) chan string {
	return s.request("tools/call", `{"name":"`+tool+`","arguments":`+arguments+`}`)
}

func (s *server) tool(name, arguments string) string {
	s.w.Helper()
	return s.text(s.begin(name, arguments))
}

// start begins "PRESET METHOD PATH", with further members of the arguments.
func (s *server) start(call string, more ...string) chan string {
	parts := strings.SplitN(call, " ", 3)
	path, _ := json.Marshal(parts[2])
	required := fmt.Sprintf(`"preset":%q,"method":%q,"path":%s`, parts[0], parts[1], path)
	return s.begin("proxy_http", "{"+strings.Join(append(more, required), ",")+"}")
}

func (s *server) call(call string, more ...string) string {
	s.w.Helper()
	return s.text(s.start(call, more...))
}

func (s *server) stop() {
	s.w.Helper()
	must(s.w, s.stdin.Close())
	<-s.ended
	must(s.w, s.cmd.Wait())
}
