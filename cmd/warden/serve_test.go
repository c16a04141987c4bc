//go:build linux

package main

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/warden/warden/keychain/keychaintest"
)

// served is a `warden serve` that lasts for the test.
type served struct {
	w    *world
	cmd  *exec.Cmd
	url  string
	http *http.Client
}

func (w *world) daemon(args ...string) *served {
	w.Helper()
	keepRedirect := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	d := &served{
		w:    w,
		cmd:  w.command("warden", append([]string{"serve", "--listen", "127.0.0.1:0"}, args...)...),
		http: &http.Client{CheckRedirect: keepRedirect},
	}
	out := &terminal{}
	d.cmd.Stderr = out
	keychaintest.Start(w, d.cmd)
	eventually(w, "the daemon", func() bool {
		d.url = regexp.MustCompile(`https?://\S+`).FindString(out.String())
		return d.url != ""
	})
	return d
}

// key adds a key to the daemon, and returns it.
func (w *world) key(args ...string) string {
	w.Helper()
	out, err := w.command("warden", append([]string{"key", "add"}, args...)...).Output()
	must(w, err)
	expect(w, string(out), `^wk_\w{52}\n$`)
	return strings.TrimSpace(string(out))
}

// do sends "METHOD PATH [BODY]" with "Name: value" headers, and returns the whole response.
func (d *served) do(line string, headers ...string) string {
	method, rest, _ := strings.Cut(line, " ")
	path, content, _ := strings.Cut(rest, " ")
	request, _ := http.NewRequest(method, d.url+path, strings.NewReader(content))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if strings.HasPrefix(content, "{") {
		request.Header.Set("Content-Type", "application/json")
	}
	request.Header.Set("Accept", "application/json, text/event-stream")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
		if name == "Host" {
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

// tool calls a tool, always with the id toolCallID.
func (d *served) tool(key, name, arguments string) string {
	const call = `POST /mcp {"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"%s","arguments":%s}}`
	return d.do(fmt.Sprintf(call, toolCallID, name, arguments), "X-Api-Key: "+key)
}

const toolCallID = 7

// start calls proxy_http in the background.
func (d *served) start(key, arguments string) chan string {
	reply := make(chan string, 1)
	go func() { reply <- d.tool(key, "proxy_http", arguments) }()
	return reply
}

func TestRoutesAndTheirAccess(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	agentKey := w.key("ci", "--preset", "api")
	agent := "Authorization: Bearer " + agentKey
	admin := "X-Api-Key: " + w.key("me", "--admin")
	d := w.daemon("--public-url", "https://Warden.example:443/")
	const ping = `{"jsonrpc":"2.0","id":1,"method":"ping"}`
	cases := []struct {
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
	}
	for _, c := range cases {
		expect(t, d.do(c.line, c.headers...), c.want)
	}

	// Wrong keys are slowed down, and good ones are not.
	for range 10 {
		expect(t, d.do("POST /api/auth/login key=wrong"), "^401")
	}
	expect(t, d.do("POST /mcp "+ping, "X-Api-Key: wrong"), "^429")
	expect(t, d.do("POST /mcp "+ping, agent), "^200")
	expect(t, d.do("POST /login", admin), "^200")
	expect(t, w.read("manifest.json")+w.read("audit.jsonl")+w.ok("key", "list"), "!wk_", "ci +never +- +api")
}

func TestACookieAloneDoesNothing(t *testing.T) {
	w := newWorld(t)
	key := w.key("me", "--admin")
	d := w.daemon()
	login := func() (cookie, token string) {
		reply := d.do(`POST /api/auth/login {"key":"` + key + `"}`)
		expect(t, reply, "Max-Age=2592000; HttpOnly; SameSite=Strict")
		cookie = "Cookie: " + regexp.MustCompile(`warden_\w+=\w+`).FindString(reply)
		token = "X-Warden-Token: " + regexp.MustCompile(`"token":"(\w+)`).FindStringSubmatch(reply)[1]
		return cookie, token
	}
	cookie, token := login()
	adminRequests := []string{
		"GET /api/audit",
		"GET /api/view/approvals",
		"POST /api/lock",
		"POST /api/approvals/x answer=approve",
	}
	for _, line := range adminRequests {
		expect(t, d.do(line, cookie), "^401")
		expect(t, d.do(line, token), "^401")
	}
	expect(t, d.do("POST /mcp {}", cookie, token), "^401")

	// A login outlives its daemon, but neither a logout nor its key.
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
	narrow := w.key("narrow", "--preset", "api", "--env", "dev")
	wide := w.key("wide", "--all-presets", "--secret-tools")
	brief := w.key("brief", "--all-presets", "--expires", "1ms")
	d := w.daemon()
	expect(t, d.tool(narrow, "list_presets", "{}"), "api", "!other", "!prod")
	expect(t, d.tool(narrow, "proxy_http", `{"preset":"api","path":"/a"}`), "ok /a")
	expect(t, d.tool(narrow, "proxy_http", `{"preset":"api","path":"/a","env":"prod"}`), "env_not_allowed")
	expect(t, d.tool(narrow, "proxy_http", `{"preset":"other","path":"/a"}`), "unknown_preset")
	expect(t, d.tool(narrow, "list_secrets", "{}"), "tool_disabled")
	expect(t, d.tool(wide, "list_secrets", "{}"), "spare")
	expect(t, d.tool(brief, "list_presets", "{}"), "^401")
	expect(t, w.ok("audit"), "narrow +proxy_http +dev:api +auto +200")

	// A window is one key's, and a removal stops a call that was already waiting.
	const other = `{"preset":"other","path":"/a"}`
	w.approveBy("until rm go; do sleep 0.05; done")
	w.write("go", "")
	expect(t, d.tool(wide, "proxy_http", other), "ok /a")
	expect(t, d.tool(wide, "proxy_http", other), "ok /a")
	waiting := d.start(w.key("second", "--all-presets"), other)
	w.awaitPending(1)
	w.ok("key", "remove", "second")
	w.write("go", "")
	expect(t, <-waiting, "key_revoked")

	waiting = d.start(wide, `{"preset":"other","method":"POST","path":"/a"}`)
	w.awaitPending(1)
	d.do("POST /mcp "+cancellation(toolCallID), "X-Api-Key: "+wide)
	expect(t, <-waiting, "approval_pending")
	w.expectSent(3)
}

// keyed is a transport that shows its key.
type keyed string

func (key keyed) RoundTrip(r *http.Request) (*http.Response, error) {
	r.Header.Set("X-Api-Key", string(key))
	return http.DefaultTransport.RoundTrip(r)
}

func TestAClientSurvivesARestartThatFinishesItsCall(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	d := w.daemon()
	transport := &mcp.StreamableClientTransport{
		Endpoint:   d.url + "/mcp",
		HTTPClient: &http.Client{Transport: keyed(w.key("ci", "--all-presets"))},
	}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "go"}, nil).Connect(t.Context(), transport, nil)
	must(t, err)
	defer session.Close()
	w.routes.HandleFunc("/slow", func(rw http.ResponseWriter, _ *http.Request) {
		_ = d.cmd.Process.Signal(syscall.SIGTERM)
		eventually(t, "the listener to close", func() bool {
			return strings.Contains(d.do("GET /api/health"), "refused")
		})
		fmt.Fprint(rw, "finished")
	})
	call := func(path string) string {
		arguments := map[string]string{"preset": "api", "path": path}
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "proxy_http", Arguments: arguments})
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
	// This server only lends its certificate, and a client that trusts it.
	lender := httptest.NewTLSServer(nil)
	defer lender.Close()
	private, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	must(t, err)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})
	key := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})
	w.write("tls.pem", string(certificate)+string(key))
	d := w.daemon("--tls-cert", w.home+"/tls.pem", "--tls-key", w.home+"/tls.pem")
	d.http = lender.Client()
	expect(t, d.do("POST /login key="+w.key("me", "--admin")), "^200", "HttpOnly; Secure")
}

func TestTheExampleUnitStartsTheDaemon(t *testing.T) {
	w := newWorld(t)
	unit, err := os.ReadFile("../../examples/systemd/warden.service")
	must(t, err)
	flags := regexp.MustCompile(`(?m)^ExecStart=\S+ serve (.*)$`).FindStringSubmatch(string(unit))[1]
	flags = strings.ReplaceAll(flags, "/var/lib/warden/home", w.home)
	expect(t, w.daemon(strings.Fields(flags)...).do("GET /api/health"), "^200")
}

func TestARequestThatBreaksOffGets408AndIsLogged(t *testing.T) {
	w := newWorld(t)
	key := w.key("ci", "--all-presets")
	conn, err := net.Dial("tcp", strings.TrimPrefix(w.daemon().url, "http://"))
	must(t, err)
	defer conn.Close()
	fmt.Fprintf(conn, "POST /mcp HTTP/1.1\r\nHost: localhost\r\nX-Api-Key: %s\r\nContent-Length: 500\r\n\r\n", key)
	fmt.Fprint(conn, `{"method":"tools/call","params":{"name":"proxy_http","arguments":{`)
	must(t, conn.(*net.TCPConn).CloseWrite())
	reply, err := io.ReadAll(conn)
	must(t, err)
	expect(t, string(reply), "^HTTP/1.1 408 ")
	expect(t, w.ok("audit", "--last", "1"), "ci +rejected_call .*invalid_request +proxy_http")
}
