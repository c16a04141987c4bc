//go:build linux

package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/warden/warden/keychain/keychaintest"
)

func TestInheritedPipesStayBlocking(t *testing.T) {
	w := newWorld(t)
	stdin, requests, err := os.Pipe()
	must(t, err)
	replies, stdout, err := os.Pipe()
	must(t, err)
	for _, file := range []*os.File{stdin, requests, replies, stdout} {
		defer file.Close()
	}
	shared := []uintptr{stdin.Fd(), stdout.Fd()} // Fd makes them blocking, as a shell's are.
	cmd := w.command("warden", "mcp")
	cmd.Stdin = stdin
	cmd.Stdout = stdout
	keychaintest.Start(t, cmd)
	fmt.Fprintln(requests, initializeLine)
	_, err = bufio.NewReader(replies).ReadString('\n')
	must(t, err)
	// What holds while it runs holds after any kind of exit.
	for _, fd := range shared {
		flags, err := unix.FcntlInt(fd, unix.F_GETFL, 0)
		must(t, err)
		if flags&unix.O_NONBLOCK != 0 {
			t.Errorf("descriptor %d was made non-blocking", fd)
		}
	}
}

const callStart = `{"jsonrpc":"2.0","id":"x","method":"tools/call"`

// turnedAway are calls that reach no tool, each with the code that it is logged under.
func turnedAway() map[string]string {
	const params = `,"params":{"name":"proxy_http","arguments":{"body":"hunter2"}`
	return map[string]string{
		callStart + `}`:                                                  "invalid_request",
		callStart + `,"params":null}`:                                    "invalid_request",
		callStart + `,"params":[1]}`:                                     "invalid_request",
		callStart + `,"params":{"name":5}}`:                              "invalid_request",
		callStart + params + `,"_meta":5}}`:                              "invalid_request",
		callStart + params:                                               "invalid_request",
		"[" + callStart + params + `}}]`:                                 "invalid_request",
		`{"jsonrpc":"2.0","method":"tools/call"` + params + `}}`:         "invalid_request",
		`{"jsonrpc":"1.0","id":1,"method":"tools\/call"` + params + `}}`: "invalid_request",
		`{"jsonrpc":"2.0","id":{},"method":"tools/call"` + params + `}}`: "invalid_request",

		callStart + params + `,"_meta":{"a":"` + strings.Repeat("x", 256<<10) + `"}}}`: "too_large",
	}
}

// expectRejected waits for the log to have as many rejected calls of each code as cases has.
func (w *world) expectRejected(cases map[string]string) {
	w.Helper()
	var log string
	eventually(w, "a row for each call", func() bool {
		log = w.ok("audit", "--json", "--decision", "refused")
		return strings.Count(log, "\n") >= len(cases)
	})
	want := map[string]int{`"rejected_call"`: len(cases), "\n": len(cases), "hunter2": 0}
	for _, code := range cases {
		want[`"code":"`+code+`"`]++
	}
	for text, count := range want {
		if strings.Count(log, text) != count {
			w.Errorf("want %q %d times in:\n%s", text, count, log)
		}
	}
}

func TestCallsThatReachNoToolAreLogged(t *testing.T) {
	const notACall = `{"jsonrpc":"2.0","id":"y","method":"no/such"}`
	early := callStart + `,"params":{"name":"list_presets"}}`
	for name, start := range map[string]func(*world) *exec.Cmd{
		"mcp": func(w *world) *exec.Cmd { return w.command("warden", "mcp") },
		"run": func(w *world) *exec.Cmd { return w.inProject("", "warden mcp") },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			cases := turnedAway()
			cases[`{"params":{"arguments":"`+strings.Repeat("x", 64<<20)+`"},"method":"tools/call"}`] = "too_large"
			cases[early+" more"] = "invalid_request"
			// The ids repeat, so some are also refused for being in flight.
			lines := append([]string{early, initializeLine, notACall, "not json"}, slices.Collect(maps.Keys(cases))...)
			cases[early] = "invalid_request"
			cmd := start(w)
			cmd.Stdin = strings.NewReader(strings.Join(lines, "\n"))
			must(t, cmd.Run())
			w.expectRejected(cases)
		})
	}
	t.Run("serve", func(t *testing.T) {
		w := newWorld(t)
		w.preset("api", "auto")
		key := "X-Api-Key: " + w.key("ci", "--preset", "api")
		d := w.daemon()
		cases := turnedAway()
		cases[callStart+strings.Repeat(" ", 32<<20)] = "too_large"
		for message := range cases {
			d.do("POST /mcp "+message, key, "Content-Type: application/json")
		}
		d.do("POST /mcp "+notACall, key)
		for _, header := range []string{"Accept: text/html", "Content-Type: text/plain", "Mcp-Protocol-Version: 1"} {
			expect(t, d.do("POST /mcp "+early, key, header), "^4")
			cases[header] = "invalid_request"
		}
		w.expectRejected(cases)
		expect(t, w.ok("audit", "--last", "1"), "ci +rejected_call .*list_presets")
	})
}

func TestACallCancelledInTheQueueIsLogged(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	w.routes.HandleFunc("/slow", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	s := w.serve()
	for range 129 {
		s.start("api GET /slow")
	}
	s.send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":130}}`)
	w.expectRejected(map[string]string{"the last": "cancelled"})
	expect(t, w.ok("audit", "--decision", "refused"), "agent +rejected_call .*proxy_http")
}

func TestACallFromInsideWithABadEnvironmentIsAnsweredAndLogged(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	expect(t, w.sh("", "warden call api GET /a --env 'no good'"), "invalid_request: --env", "exit status 1")
	w.expectRejected(map[string]string{"the call": "invalid_request"})
}

func TestALongResultArrivesWhole(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto", "--max-response-bytes", "1000000")
	text := strings.Repeat("é\"€\\😀\n\x01\u2028<", 20_001)
	w.routes.HandleFunc("/text", func(rw http.ResponseWriter, _ *http.Request) { fmt.Fprint(rw, text) })
	if got := w.serve().call("api GET /text"); !strings.HasSuffix(got, "\n\n"+text) {
		t.Errorf("stdio gave %.200q", got)
	}
	key := w.key("ci", "--preset", "api")
	_, event, _ := strings.Cut(w.daemon().tool(key, "proxy_http", `{"preset":"api","path":"/text"}`), "data: ")
	var message struct {
		Result struct{ Content []struct{ Text string } }
	}
	must(t, json.Unmarshal([]byte(event), &message))
	got := message.Result.Content[0].Text
	if !strings.HasSuffix(got, "\n\n"+text) || strings.Contains(event, "\u2028") {
		t.Errorf("the daemon gave %.200q", got)
	}
}
