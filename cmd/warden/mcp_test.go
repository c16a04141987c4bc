//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/warden/warden/keychain/keychaintest"
)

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
	if err := json.Unmarshal([]byte(line), &reply); err != nil || len(reply.Result.Tools) != 2 || len(line) >= 2000 {
		t.Fatal(err, line)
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
	const meta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{},` +
		`"io.modelcontextprotocol/clientInfo":{"name":"new\u001b[2J\u202e"}}`
	expect(t, s.await(s.request("tools/call", `{"name":"proxy_http","arguments":{"preset":"api","path":"/a"},`+meta+`}`)), "ok /a", `"resultType":"complete"`)
	expect(t, w.ok("audit"), `new\\x1b\[2J\\u202e +proxy_http +api +auto +200 +GET /a`)
	expect(t, w.ok("audit", "--json"), `new\\u001b\[2J\\u202e`)
}

func TestBadLinesAreAnsweredAndTheServerGoesOn(t *testing.T) {
	w := newWorld(t)
	s := w.serve()
	for line, want := range map[string]string{
		"not json":                   `"id":null,"error":{"code":-32700`,
		`{"id":"x","method":"ping"}`: `"id":"x","error":{"code":-32600`,
		`{"jsonrpc":"2.0","id":"y"}`: `"id":"y","error":{"code":-32600`,
		"[]":                         `-32600`,
		strings.Repeat("[", 1<<20):   `-32700`,
		`{"jsonrpc":"2.0","id":"z","method":"ping","params":"` + strings.Repeat("x", 64<<20) + `"}`: `"id":"z".*too_large`,
	} {
		s.send(line)
		expect(t, s.await(s.other), want)
	}
	expect(t, s.await(s.begin("unlock", "{}")), `"error":.*unknown tool`)
	expect(t, s.tool("proxy_http", "[]"), "invalid_request")
	expect(t, s.tool("list_presets", "{}"), `^\[\]$`)
	expect(t, w.ok("audit", "--last", "3"), `unknown_tool .*refused.*unlock .no such tool.\n.*proxy_http .*refused.*\n.*list_presets`)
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
	arrived, cancelled := make(chan string, 1), make(chan string, 1)
	w.routes.HandleFunc("/slow", func(_ http.ResponseWriter, r *http.Request) {
		arrived <- ""
		<-r.Context().Done()
		cancelled <- ""
	})
	s := w.serve()
	for _, cancel := range []func(){
		func() { s.send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":2}}`) },
		func() { must(t, s.cmd.Process.Signal(syscall.SIGTERM)) },
	} {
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
	for range 200 {
		s.start("api GET /slow")
	}
	s.send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":2}}`)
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
	expect(t, w.fails("call", "api", "GET", "/a"), "secret_unavailable: the OS keychain is locked; unlock it", "!init")
	s := w.serve()
	keyring.Stop()
	expect(t, s.call("api GET /a"), "secret_unavailable: the OS keychain cannot be reached: no keyring answers", "!init")
	bus.StartKeyring()
	expect(t, s.call("api GET /a"), "^HTTP 200")
	w.expectSent(2)
}

func startGitea(w *world) (baseURL, token string) {
	keychaintest.Need(w, "gitea", "git")
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(w, err)
	must(w, free.Close())
	dir, port := w.TempDir(), free.Addr().(*net.TCPAddr).Port
	config := filepath.Join(dir, "app.ini")
	must(w, os.WriteFile(config, fmt.Appendf(nil, "I_AM_BEING_UNSAFE_RUNNING_AS_ROOT=true\nWORK_PATH=%s\n"+
		"[server]\nHTTP_ADDR=127.0.0.1\nHTTP_PORT=%d\nROOT_URL=http://127.0.0.1:%[2]d/\nDISABLE_SSH=true\nOFFLINE_MODE=true\n[database]\nDB_TYPE=sqlite3\n"+
		"[security]\nINSTALL_LOCK=true\n[cron.update_checker]\nENABLED=false\n", dir, port), 0o600))
	for _, line := range []string{
		"migrate",
		"admin user create --username dev --password not-a-real-one --email dev@example.test --must-change-password=false",
		"admin user generate-access-token --username dev --scopes all --raw",
	} {
		out, err := w.command("gitea", append([]string{"-c", config}, strings.Fields(line)...)...).CombinedOutput()
		if words := strings.Fields(string(out)); err != nil {
			w.Fatalf("gitea %s: %v: %s", line, err, out)
		} else if len(words) > 0 {
			token = words[len(words)-1]
		}
	}
	keychaintest.Start(w, w.command("gitea", "-c", config, "web"))
	baseURL = "http://" + free.Addr().String()
	eventually(w, "Gitea", func() bool {
		response, err := http.Get(baseURL + "/api/healthz")
		return err == nil && response.Body.Close() == nil
	})
	return baseURL, token
}

// needNode returns the folder of the clients that are written in JavaScript.
func needNode(t *testing.T) string {
	t.Helper()
	keychaintest.Need(t, "node")
	dir, _ := filepath.Abs("testdata/tsclient")
	if _, err := os.Stat(dir + "/node_modules"); err != nil {
		keychaintest.Missing(t, "the JavaScript clients are not installed: run npm ci in "+dir)
	}
	if exec.Command("node", "-e", "process.exit(parseInt(process.versions.node) < 22 ? 1 : 0)").Run() != nil {
		keychaintest.Missing(t, "the JavaScript clients need Node.js 22")
	}
	return dir
}

// The whole job on real parts: gnome-keyring, Gitea, and a client that strips the environment.
func TestTypeScriptClientCallsGitea(t *testing.T) {
	w := bareWorld(t)
	keychaintest.Need(t, "bwrap")
	client := needNode(t)
	bus := w.withBus()
	bus.StartKeyring()
	baseURL, giteaToken := startGitea(w)
	w.pipe(giteaToken+"\n", "secret", "add", "gitea")
	w.ok("preset", "add", "me", "--type", "http", "--base-url", baseURL+"/api/v1", "--auth-bearer", "gitea",
		"--allowed-methods", "GET", "--allowed-paths", "/user", "--approval", "auto", "--confirm-auto")

	// Only in this mount namespace is the private bus at the standard place.
	out, err := w.command("bwrap", "--dev-bind", "/", "/", "--tmpfs", "/run", "--bind", bus.Dir, fmt.Sprint("/run/user/", os.Getuid()),
		"node", client+"/client.js", `{"preset":"me","path":"/user"}`, "warden", "mcp").CombinedOutput()
	expect(t, fmt.Sprint(string(out), err), "^list_presets proxy_http\nHTTP 200 OK\n", `"login":"dev"`, "!"+giteaToken, "<nil>$")
	expect(t, w.ok("audit", "--last", "1"), "typescript-sdk +proxy_http +me +auto +200 +GET /user")
}
