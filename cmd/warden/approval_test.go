//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/warden/warden/approval"
	"github.com/warden/warden/keychain/keychaintest"
)

// pastGuard is long enough for a question that has just appeared to take an answer.
const pastGuard = approval.Guard + 300*time.Millisecond

func TestApprovalCommandAndWindows(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "prompt", "--window", "600")
	w.approveBy("cat >>asked; echo noise")
	s := w.serve()
	expect(t, s.call("api POST /a?x=1", `"body":"$(hi)"`), "^HTTP 200")
	question := w.read("asked")
	expect(t, question,
		`"client":"agent"`,
		`"folder":"`+w.dir,
		`"preset":"api","host":"http://127`,
		`"method":"POST","path":"/a","query":\["x=1"\],"headers":\[[^\]]*\],"body":"\$\(hi\)"`,
		`"window_seconds":600,.*"window_covers":"POST to any path"`,
	)

	s.call("api POST /b")
	s.call("api POST /c")
	expect(t, s.call("api GET /admin"), "path_not_allowed")
	id := regexp.MustCompile(`"id":"(\w+)"`).FindStringSubmatch(question)[1]
	expect(t, w.ok("audit", "--decision", "windowed", "--json"), `^(.*"approval":"`+id+`".*\n){2}$`)

	asked := 1
	expectAsked := func(what string, from *server, call string) {
		t.Helper()
		from.call(call)
		asked++
		if got := strings.Count(w.read("asked"), "\n"); got != asked {
			t.Fatalf("after %s, %d questions were asked, want %d", what, got, asked)
		}
	}
	expectAsked("another method", s, "api DELETE /c")
	expectAsked("a read", s, "api GET /b")
	expectAsked("another client's read", w.serve(), "api GET /b")
	w.ok("approval", "api", "prompt", "--window", "601")
	expectAsked("a change to the preset", s, "api GET /b")
	w.ok("lock")
	w.onTerminal("unlock").ends(0)
	expectAsked("a lock", s, "api GET /b")
}

func TestALateAnswerWaitsForTheRepeat(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "prompt")
	w.approveBy("until rm go; do sleep 0.05; done")
	s := w.serve("--approval-wait", "500ms")
	const call = `"name":"proxy_http","arguments":{"preset":"api","method":"POST","path":"/a"}`
	pending := s.request("tools/call", `{`+call+`,"_meta":{"progressToken":"p"}}`)
	expect(t, s.await(s.other), `notifications/progress.*"progressToken":"p"`)
	expect(t, s.text(pending), "approval_pending: .*repeat exactly the same call")
	expect(t, w.ok("pending"), "agent +api +- +POST /a")
	w.write("go", "")
	w.awaitPending(0)
	w.expectSent(0)
	expect(t, s.call("api POST /a", `"body":"other"`), "approval_pending")
	expect(t, s.call("api POST /a"), "^HTTP 200")
	expect(t, s.call("api POST /a"), "approval_pending")
	w.expectSent(1)
}

func TestAnApprovalWithNoTimeLeftIsKept(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "prompt", "--timeout", "55")
	w.approveBy("sleep 3.1")
	s := w.serve()
	expect(t, s.call("api POST /a"), "approval_pending: the user approved")
	w.expectSent(0)
	expect(t, s.call("api POST /a"), "^HTTP 200")
}

func TestApprovalCommandRunsAwayFromWritableFolders(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "prompt")
	w.write("../../ask.sh", `pwd >"$0.ran"; exit 1`)
	w.ok("config", "set", "approval.command", "--", "sh", "ask.sh")
	expect(t, w.fails("call", "api", "GET", "/a"), "approval_denied")
	expect(t, w.read("../../ask.sh.ran"), "^/\n$")
}

func TestNtfyExample(t *testing.T) {
	w := newWorld(t)
	keychaintest.Need(t, "curl", "jq")
	w.preset("api", "prompt")
	// The stand-in for ntfy presses the button with this index, and then serves what that button sent.
	var button atomic.Int32
	var pressed atomic.Value
	w.routes.HandleFunc("POST /{$}", func(_ http.ResponseWriter, r *http.Request) {
		var message struct{ Actions []struct{ Body string } }
		_ = json.NewDecoder(r.Body).Decode(&message)
		pressed.Store(message.Actions[button.Load()].Body)
	})
	w.routes.HandleFunc("/topic-answers/raw", func(rw http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(rw, pressed.Load())
	})
	script, err := filepath.Abs("../../examples/approval-command/ntfy.sh")
	must(t, err)
	w.ok("config", "set", "approval.command", "--", script, w.api.URL+"/topic")
	expect(t, w.ok("call", "api", "POST", "/a?q=1", "-H", "Accept: a/b", "-d", "x\npath: /b\u202e"), "ok /a")
	expect(t, w.requests()[0].body, `"topic":"topic"`, `body: \\"x\\\\npath`, "!\u202e",
		`preset: \\"api`, `query: \\"q=1`, `headers: \\"accept: a/b`)

	// The only button of a question that cannot be shown whole is Deny.
	expect(t, w.fails("call", "api", "POST", "/a", "-d", strings.Repeat("x", 3000)), "approval_denied")

	// A secret tool has an effect, and another kind may have a list of its own.
	direct := w.command(script, w.api.URL+"/topic")
	direct.Stdin = strings.NewReader(`{"id":"x","secret":"key","effect":"It is revealed.","params":["1=a"]}`)
	must(t, direct.Run())
	published := w.requests()[len(w.requests())-2].body
	expect(t, published, `secret: \\"key`, `effect: \\"It is revealed`, `params: \\"1=a`)

	button.Store(1)
	expect(t, w.fails("call", "api", "POST", "/a"), "approval_denied")
}
