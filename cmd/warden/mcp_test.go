//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/warden/warden/keychain/keychaintest"
)

// cancellation is the message that cancels the request with id.
func cancellation(id int) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d}}`, id)
}

// firstCallID is the id of a server's first request after its handshake.
const firstCallID = 2

func TestToolsListIsSmallAndFlat(t *testing.T) {
	s := bareWorld(t).serve()
	line := s.await(s.request("tools/list", "{}"))
	var reply struct {
		Result struct {
			Tools []struct {
				InputSchema struct {
					Properties map[string]struct{ Type string }
				}
			}
		}
	}
	must(t, json.Unmarshal([]byte(line), &reply))
	if len(reply.Result.Tools) != 2 || len(line) >= 2000 {
		t.Fatalf("want two tools in under 2000 bytes, got %s", line)
	}
	for name, property := range reply.Result.Tools[1].InputSchema.Properties {
		if property.Type == "" {
			t.Errorf("%s has no type", name)
		}
	}
	expect(t, s.tool("list_presets", "{}"), "secret_unavailable: the OS keychain cannot be reached.*init --store file")
}

func TestNewestProtocolNeedsNoHandshake(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	s := w.startServer()
	const meta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28",` +
		`"io.modelcontextprotocol/clientCapabilities":{},` +
		`"io.modelcontextprotocol/clientInfo":{"name":"new\u001b[2J\u202e"}}`
	reply := s.request("tools/call", `{"name":"proxy_http","arguments":{"preset":"api","path":"/a"},`+meta+`}`)
	expect(t, s.await(reply), "ok /a", `"resultType":"complete"`)
	expect(t, w.ok("audit"), `new\\x1b\[2J\\u202e +proxy_http +api +auto +200 +GET /a`)
	expect(t, w.ok("audit", "--json"), `new\\u001b\[2J\\u202e`)
}

func TestBadLinesAreAnsweredAndTheServerGoesOn(t *testing.T) {
	w := newWorld(t)
	s := w.serve()
	tooLong := `{"jsonrpc":"2.0","id":"z","method":"ping","params":"` + strings.Repeat("x", 64<<20) + `"}`
	cases := []struct{ line, want string }{
		{"not json", `"id":null,"error":{"code":-32700`},
		{`{"id":"x","method":"ping"}`, `"id":"x","error":{"code":-32600`},
		{`{"jsonrpc":"2.0","id":"y"}`, `"id":"y","error":{"code":-32600`},
		{`{"jsonrpc":"2.0","id":0.5,"method":"ping"}`, `"id":0.5,"error":{"code":-32600`},
		{"[]", `-32600`},
		{strings.Repeat("[", 1<<20), `-32700`},
		{tooLong, `"id":"z".*too_large`},
	}
	for _, c := range cases {
		s.send(c.line)
		expect(t, s.await(s.other), c.want)
	}
	expect(t, s.await(s.begin("unlock", "{}")), `"error":.*unknown tool`)
	expect(t, s.tool("proxy_http", "[]"), "invalid_request")
	expect(t, s.tool("list_presets", "{}"), `^\[\]$`)
	expect(t, w.ok("audit", "--last", "3"),
		`unknown_tool .*refused.*unlock .no such tool.\n.*proxy_http .*refused.*\n.*list_presets`)
}

func TestRequestsBeforeEOFGetTheirReplies(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	s := w.serve()
	var replies []chan string
	for i := range 300 {
		replies = append(replies, s.start(fmt.Sprint("api GET /", i)))
	}
	s.stop()
	for i, reply := range replies {
		expect(t, s.text(reply), fmt.Sprint("ok /", i, "$"))
	}
	expect(t, w.ok("audit", "verify"), "chain of 606 records is whole, and anchored at record 606")
}

func TestCancellingACallCancelsItsRequest(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto", "--timeout", "3600")
	arrived := make(chan string, 1)
	cancelled := make(chan string, 1)
	w.routes.HandleFunc("/slow", func(_ http.ResponseWriter, r *http.Request) {
		arrived <- ""
		<-r.Context().Done()
		cancelled <- ""
	})
	s := w.serve()
	ways := []func(){
		func() { s.send(cancellation(firstCallID)) },
		func() { must(t, s.cmd.Process.Signal(syscall.SIGTERM)) },
	}
	for _, cancel := range ways {
		s.start("api GET /slow")
		s.await(arrived)
		cancel()
		s.await(cancelled)
	}
	<-s.ended
	expect(t, w.ok("audit", "--last", "2", "--json"), "(?s)cancelled.*cancelled")
}

func TestAWriteIsNotSentForAClientThatGaveUp(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	w.preset("asks", "prompt")
	w.approveBy("sleep 60")
	w.routes.HandleFunc("/slow", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	s := w.serve()
	write := s.start("asks POST /a")
	w.awaitPending(1)
	// More calls than can run at once must not keep the cancellation from being heard.
	for range 200 {
		s.start("api GET /slow")
	}
	s.send(cancellation(firstCallID))
	expect(t, s.text(write), "approval_pending")

	s = w.serve()
	s.start("asks POST /b")
	w.awaitPending(2)
	must(t, errors.Join(s.stdout.Close(), s.stdin.Close()))
	w.awaitPending(1)
}

func TestKeyringFaultsAreToldApart(t *testing.T) {
	w := bareWorld(t)
	keychaintest.Need(t, "dbus-monitor")
	bus := w.withBus()
	keyring := bus.StartKeyring()
	expect(t, w.pipe(token, "secret", "add", "key"), "in the OS keychain")
	w.preset("api", "auto")
	traffic := &terminal{}
	monitor := bus.Command("dbus-monitor", "member=SearchItems")
	monitor.Stdout = traffic
	keychaintest.Start(t, monitor)
	// reads makes a call that is refused, and reports whether item has been read so far.
	reads := func(item string) bool {
		w.fails("call", "api", "GET", "/admin")
		return strings.Contains(traffic.String(), item)
	}
	eventually(t, "the monitor", func() bool { return reads("state/root") })
	if reads("secret/key") {
		t.Error("a refused call read the secret")
	}
	w.ok("call", "api", "GET", "/a")
	eventually(t, "an allowed call's read", func() bool { return reads("secret/key") })

	keyring.Lock()
	expect(t, w.fails("call", "api", "GET", "/a"),
		"secret_unavailable: the OS keychain is locked; unlock it", "!init")
	s := w.serve()
	keyring.Stop()
	expect(t, s.call("api GET /a"),
		"secret_unavailable: the OS keychain cannot be reached: no keyring answers", "!init")
	bus.StartKeyring()
	expect(t, s.call("api GET /a"), "^HTTP 200")
	w.expectSent(2)
}
