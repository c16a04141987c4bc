//go:build linux

package main

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/warden/warden/keychain/keychaintest"
)

type served struct {
	w    *world
	cmd  *exec.Cmd
	url  string
	http *http.Client
}

func (w *world) daemon(args ...string) *served {
	w.Helper()
	d := &served{w: w, cmd: w.command("warden", append([]string{"serve", "--listen", "127.0.0.1:0"}, args...)...)}
	d.http = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	out := &terminal{}
	d.cmd.Stderr = out
	keychaintest.Start(w, d.cmd)
	eventually(w, "the daemon", func() bool {
		d.url = regexp.MustCompile(`https?://\S+`).FindString(out.String())
		return d.url != ""
	})
	return d
}

func (w *world) key(args ...string) string {
	w.Helper()
	out, err := w.command("warden", append([]string{"key", "add"}, args...)...).Output()
	must(w, err)
	expect(w, string(out), `^wk_\w{52}\n$`)
	return strings.TrimSpace(string(out))
}

// do sends "METHOD PATH [BODY]" with "Name: value" headers, and returns the whole response.
func (d *served) do(line string, headers ...string) string {
	parts := append(strings.SplitN(line, " ", 3), "")
	request, _ := http.NewRequest(parts[0], d.url+parts[1], strings.NewReader(parts[2]))
	request.Header.Set("Content-Type", map[bool]string{true: "application/json", false: "application/x-www-form-urlencoded"}[strings.HasPrefix(parts[2], "{")])
	request.Header.Set("Accept", "application/json, text/event-stream")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		if request.Header.Set(name, value); name == "Host" {
			request.Host = value
		}
	}
	response, err := d.http.Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	head, _ := httputil.DumpResponse(response, false)
	body, _ := io.ReadAll(response.Body)
	return strings.TrimPrefix(string(head), "HTTP/1.1 ") + string(body)
}

func (d *served) tool(key, name, arguments string) string {
	return d.do(`POST /mcp {"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"`+name+`","arguments":`+arguments+`}}`, "X-Api-Key: "+key)
}

func (d *served) start(key, arguments string) chan string {
	reply := make(chan string, 1)
	go func() { reply <- d.tool(key, "proxy_http", arguments) }()
	return reply
}

func TestRoutesAndTheirAccess(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	agentKey, adminKey := w.key("ci", "--preset", "api"), w.key("me", "--admin")
	agent, admin := "Authorization: Bearer "+agentKey, "X-Api-Key: "+adminKey
	d := w.daemon("--public-url", "https://Warden.example:443/")
	const ping = `{"jsonrpc":"2.0","id":1,"method":"ping"}`
	for _, c := range []struct {
		want, line string
		headers    []string
	}{
		{`(?s)^200.*default-src 'none'.*\{"status":"ok"\}$`, "GET /api/health", nil},
		{`\{"version":"[^"]+"\}$`, "GET /api/version", nil},
		{"^404", "GET /.well-known/oauth-protected-resource/mcp", nil},
		{"^200", "POST /mcp " + ping, []string{agent}},
		{"^200", "POST /mcp/ " + ping, []string{agent, "Host: warden.example", "Origin: https://warden.example"}},
		{"^401", "POST /mcp?key=" + agentKey + " " + ping, nil},
		{"^403", "POST /mcp " + ping, []string{admin}},
		{"^403", "POST /mcp " + ping, []string{agent, "Host: rebound.example"}},
		{"^403", "POST /mcp " + ping, []string{agent, "Origin: http://127.0.0.1:1"}},
		{"^403", "POST /api/lock", []string{admin, "Sec-Fetch-Site: same-site"}},
		{"^400", "POST /mcp [" + ping + "]", []string{agent, "Content-Type: application/json"}},
		{"^405", "GET /mcp", []string{agent}},
		{"^413|broken pipe|reset by peer", "POST /mcp {" + strings.Repeat(" ", 32<<20), []string{agent}},
		{"^401", "GET /sse", nil},
		{"^401", "GET /api/audit", nil},
		{"(?s)^303.*Location: /login", "GET /anything", []string{"Accept: text/html"}},
		{"^403", "GET /api/audit", []string{agent}},
		{"^403", "POST /api/approvals/x answer=approve", []string{agent}},
		{"^403", "POST /login key=" + agentKey, nil},
		{`\n\[\{"time":[^}]*"action":"key.add"[^}]*\}\]$`, "GET /api/audit?last=1&since=1h", []string{admin}},
		{"^400", "GET /api/audit?decision=maybe", []string{admin}},
	} {
		expect(t, d.do(c.line, c.headers...), c.want)
	}
	for range 10 {
		expect(t, d.do("POST /api/auth/login key=wrong"), "^401")
	}
	expect(t, d.do("POST /mcp "+ping, "X-Api-Key: wrong"), "^429")
	expect(t, d.do("POST /mcp "+ping, agent)+d.do("POST /login", admin), "(?s)^200.*200 OK")
	expect(t, w.read("manifest.json")+w.read("audit.jsonl")+w.ok("key", "list"), "!wk_", "ci +never +- +api")
}

func TestACookieAloneDoesNothing(t *testing.T) {
	w := newWorld(t)
	key, d := w.key("me", "--admin"), w.daemon()
	login := func() (cookie, token string) {
		reply := d.do(`POST /api/auth/login {"key":"` + key + `"}`)
		expect(t, reply, "Max-Age=2592000; HttpOnly; SameSite=Strict")
		return "Cookie: " + regexp.MustCompile(`warden_\w+=\w+`).FindString(reply), "X-Warden-Token: " + regexp.MustCompile(`"token":"(\w+)`).FindStringSubmatch(reply)[1]
	}
	cookie, token := login()
	for _, line := range []string{"GET /api/audit", "GET /api/view/approvals", "POST /api/lock", "POST /api/approvals/x answer=approve"} {
		expect(t, d.do(line, cookie), "^401")
		expect(t, d.do(line, token), "^401")
	}
	expect(t, d.do("POST /mcp {}", cookie, token), "^401")
	d = w.daemon()
	expect(t, d.do("GET /api/audit", cookie, token), "^200")
	d.do("POST /api/auth/logout", cookie, token)
	expect(t, d.do("GET /api/audit", cookie, token), "^401")
	cookie, token = login()
	w.ok("key", "remove", "me")
	expect(t, d.do("GET /api/audit", cookie, token), "^401")
}

func TestAKeyHasOnlyWhatItNames(t *testing.T) {
	w, _ := envWorld(t)
	w.preset("other", "prompt", "--auth-bearer", "spare", "--window", "60")
	w.pipe("v", "secret", "add", "spare")
	w.ok("config", "set", "mcp.secret_tools", "true")
	w.exit(2, "", "key", "add", "none")
	narrow, wide, brief := w.key("narrow", "--preset", "api", "--env", "dev"), w.key("wide", "--all-presets", "--secret-tools"), w.key("brief", "--all-presets", "--expires", "1ms")
	d := w.daemon()
	expect(t, d.tool(narrow, "list_presets", "{}"), "api", "!other", "!prod")
	expect(t, d.tool(narrow, "proxy_http", `{"preset":"api","path":"/a"}`), "ok /a")
	expect(t, d.tool(narrow, "proxy_http", `{"preset":"api","path":"/a","env":"prod"}`), "env_not_allowed")
	expect(t, d.tool(narrow, "proxy_http", `{"preset":"other","path":"/a"}`), "unknown_preset")
	expect(t, d.tool(narrow, "list_secrets", "{}")+d.tool(wide, "list_secrets", "{}"), "(?s)tool_disabled.*spare")
	expect(t, d.tool(brief, "list_presets", "{}"), "^401")
	expect(t, w.ok("audit"), "narrow +proxy_http +dev:api +auto +200")

	// A window is one key's, and a removal stops a call that was already waiting.
	const other = `{"preset":"other","path":"/a"}`
	w.approveBy("until rm go; do sleep 0.05; done")
	w.write("go", "")
	expect(t, d.tool(wide, "proxy_http", other)+d.tool(wide, "proxy_http", other), "(?s)ok /a.*ok /a")
	waiting := d.start(w.key("second", "--all-presets"), other)
	w.awaitPending(1)
	w.ok("key", "remove", "second")
	w.write("go", "")
	expect(t, <-waiting, "key_revoked")

	waiting = d.start(wide, `{"preset":"other","method":"POST","path":"/a"}`)
	w.awaitPending(1)
	d.do(`POST /mcp {"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":7}}`, "X-Api-Key: "+wide)
	expect(t, <-waiting, "approval_pending")
	w.expectSent(3)
}

type keyed string

func (key keyed) RoundTrip(r *http.Request) (*http.Response, error) {
	r.Header.Set("X-Api-Key", string(key))
	return http.DefaultTransport.RoundTrip(r)
}

func TestAClientSurvivesARestartThatFinishesItsCall(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	d := w.daemon()
	transport := &mcp.StreamableClientTransport{Endpoint: d.url + "/mcp", HTTPClient: &http.Client{Transport: keyed(w.key("ci", "--all-presets"))}}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "go"}, nil).Connect(t.Context(), transport, nil)
	must(t, err)
	defer session.Close()
	w.routes.HandleFunc("/slow", func(rw http.ResponseWriter, _ *http.Request) {
		_ = d.cmd.Process.Signal(syscall.SIGTERM)
		eventually(t, "the listener to close", func() bool { return strings.Contains(d.do("GET /api/health"), "refused") })
		fmt.Fprint(rw, "finished")
	})
	call := func(path string) string {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "proxy_http", Arguments: map[string]string{"preset": "api", "path": path}})
		must(t, err)
		return result.Content[0].(*mcp.TextContent).Text
	}
	expect(t, call("/slow"), "finished$")
	must(t, d.cmd.Wait())
	w.daemon("--listen", strings.TrimPrefix(d.url, "http://"))
	expect(t, call("/again"), "ok /again$")
}

func TestOffLoopbackNeedsTLS(t *testing.T) {
	w := newWorld(t)
	expect(t, w.exit(2, "", "serve", "--listen", ":0"), "--tls-cert and --tls-key, or --behind-proxy")
	lender := httptest.NewTLSServer(nil)
	defer lender.Close()
	private, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	must(t, err)
	w.write("tls.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}))+
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})))
	d := w.daemon("--tls-cert", w.home+"/tls.pem", "--tls-key", w.home+"/tls.pem")
	d.http = lender.Client()
	expect(t, d.do("POST /login key="+w.key("me", "--admin")), "^200", "HttpOnly; Secure")
}

func TestTheExampleUnitStartsTheDaemon(t *testing.T) {
	w := newWorld(t)
	unit, err := os.ReadFile("../../examples/systemd/warden.service")
	must(t, err)
	args := regexp.MustCompile(`(?m)^ExecStart=\S+ serve (.*)$`).FindStringSubmatch(strings.ReplaceAll(string(unit), "/var/lib/warden/home", w.home))
	expect(t, w.daemon(strings.Fields(args[1])...).do("GET /api/health"), "^200")
}

func TestOtherClientsReachTheDaemon(t *testing.T) {
	w := newWorld(t)
	client := needNode(t)
	w.preset("api", "auto")
	key, d := w.key("ci", "--all-presets"), w.daemon()
	for _, target := range [][]string{
		{d.url + "/mcp", key},
		{client + "/node_modules/.bin/mcp-remote", d.url + "/mcp", "--header", "X-Api-Key:" + key, "--transport", "http-only"},
	} {
		out, err := w.command("node", append([]string{client + "/client.js", `{"preset":"api","path":"/a"}`}, target...)...).CombinedOutput()
		expect(t, fmt.Sprint(string(out), err), "(?s)^list_presets proxy_http\nHTTP 200 OK\n.*ok /a\n<nil>$")
	}

	// The suite cannot send a key, so a proxy adds it, and passes Host and Origin on as they are.
	target, _ := url.Parse(d.url)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport = keyed(key)
	front := httptest.NewServer(proxy)
	defer front.Close()
	for _, scenario := range []string{"server-initialize", "ping", "tools-list", "server-sse-multiple-streams", "dns-rebinding-protection"} {
		out, err := w.command(client+"/node_modules/.bin/conformance", "server", "--url", front.URL+"/mcp", "--scenario", scenario).CombinedOutput()
		expect(t, fmt.Sprint(string(out[max(len(out)-2000, 0):]), err), " 0 failed", "<nil>$")
	}
}

func TestThePageInABrowser(t *testing.T) {
	w := newWorld(t)
	client := needNode(t)
	keychaintest.Need(t, "chromium")
	chromium, _ := exec.LookPath("chromium")
	w.preset("api", "prompt", "--window", "60")
	w.approveBy("sleep 60")
	d, s := w.daemon(), w.serve()
	write := d.start(w.key("ci", "--all-presets"), `{"preset":"api","method":"POST","path":"/<img src=x onerror=alert(1)>\u202e","body":{"note":"<script>alert(1)"}}`)
	read := s.start("api GET /from-another-server")
	w.awaitPending(2)
	out, err := w.command("node", client+"/browser.js", chromium, d.url, w.key("me", "--admin")).CombinedOutput()
	expect(t, fmt.Sprint(string(out), err), "^done\n<nil>$")
	expect(t, <-write+s.text(read), "(?s)HTTP 200.*HTTP 200")
	expect(t, w.read("presets/api.toml")+w.ok("audit", "--last", "2"), `\[\[always\]\]`, "me +lock")
}

func TestNoButtonOnThePageMovesWithoutItsGuard(t *testing.T) {
	w := newWorld(t)
	client := needNode(t)
	keychaintest.Need(t, "chromium")
	chromium, _ := exec.LookPath("chromium")
	w.preset("api", "prompt", "--window", "60")
	s := w.serve()
	for _, path := range []string{"/first", "/second", "/third", "/fourth"} {
		expect(t, s.call("api DELETE "+path), "approval_pending")
	}
	out, err := w.command("node", client+"/guard.js", chromium, w.daemon().url, w.key("me", "--admin")).CombinedOutput()
	expect(t, fmt.Sprint(string(out), err), "^done\n<nil>$")
	expect(t, w.ok("pending"), "/fourth", "!/first|/second|/third")
	expect(t, s.call("api DELETE /second")+s.call("api DELETE /third"), "(?s)approval_denied.*approval_denied")
	w.expectSent(0)
}
