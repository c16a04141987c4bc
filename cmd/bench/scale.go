package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/keychain/lockfile"
)

// scale times the commands, the daemon and fields on a small home, a large one, and one ten times that.
func (r *rig) scale() {
	r.row("ms, with presets of 200 rules / secrets / log entries", "1 / 1 / 100", "50 / 100 / 100,000", "500 / 1,000 / 1,000,000")
	rows := map[string][]any{}
	var order []string
	for _, size := range [][3]int{{1, 1, 100}, {50, 100, 100_000}, {500, 1000, 1_000_000}} {
		r.fileHome().measure(size, func(name string, count int, c contender) {
			if !slices.Contains(order, name) {
				order = append(order, name)
			}
			rows[name] = append(rows[name], medianMillis(count, c))
		})
	}
	for _, name := range order {
		r.row(append([]any{name}, rows[name]...)...)
	}
}

func (u user) grow(presets, secrets, entries int) {
	for i := range presets {
		text := fmt.Appendf(nil, "base_url = %q\nauth_bearer = 'api'\napproval = 'auto'\n", u.api.URL)
		for rule := range 199 {
			text = fmt.Appendf(text, "[[rule]]\nmethods = ['GET', 'POST']\npath = '/v%d/area%d/[^/]+/items(/\\d+)?'\n", i, rule)
		}
		u.must(os.WriteFile(filepath.Join(u.home, "warden", "presets", fmt.Sprint("p", i, ".toml")), append(text, "[[rule]]\npath = '/\\d+'\n"...), 0o600))
	}
	u.run(u.warden("confirm", "--yes"))
	var dotEnv []byte
	for i := range secrets {
		dotEnv = fmt.Appendf(dotEnv, "KEY_%d=%s\n", i, u.token)
	}
	u.must(os.WriteFile(filepath.Join(u.home, ".env"), dotEnv, 0o600))
	u.run(u.warden("secret", "import", ".env"))
	log := audit.New(filepath.Join(u.home, "warden", "audit.jsonl"), lockfile.New)
	defer log.Close()
	for i := range entries {
		ref, err := log.Begin(audit.Intent{
			Action: "proxy_http", Client: "bench", ClientID: "0123456789", Preset: "api", Verb: "GET", Target: u.api.URL,
			Object: fmt.Sprint("/repos/acme/app/issues/", i), Decision: audit.Auto,
		}, false)
		u.must(err)
		u.must(log.End(ref, audit.Outcome{Status: 200, ResponseBytes: 1024, Millis: 0.25}))
	}
}

func (u user) measure(size [3]int, report func(name string, count int, c contender)) {
	u.grow(size[0], size[1], size[2])
	agent, admin := u.run(u.warden("key", "add", "agent", "--all-presets")), u.run(u.warden("key", "add", "me", "--admin"))
	for _, line := range []string{
		"--version", "audit --last 5", "pending", "secret list", "key list", "config show", "preset templates", "preset show p0", "preset test p0 GET /1024",
		"call p0 GET /1024", "approval p0 auto --confirm-auto", "secret edit api --tag a",
	} {
		report(line, 11, u.command(strings.Fields(line)...))
	}
	for _, line := range []string{"preset list", "confirm", "audit --decision denied", "audit verify", "doctor"} {
		report(line, 3, u.command(strings.Fields(line)...))
	}

	s := u.connect(u.warden("mcp"))
	defer s.close()
	small := string(u.body(1024))
	report("stdio: list_presets", 3, s.tool(`{"name":"list_presets"}`, "]"))
	report("stdio: 1 KiB by the last of 200 rules", 501, s.tool(strings.Replace(callParams("/1024", ""), `"api"`, `"p0"`, 1), small))
	report("stdio: fields of 1 KiB / 100 KiB / 1 MiB", 21, s.tool(callParams(fmt.Sprint("/", max(size[2], 1024)), `,"fields":["id","owner.login"]`), `"}}]`))

	serve := u.warden("serve", "--listen", "127.0.0.1:0")
	announcement, _ := serve.StderrPipe()
	u.must(serve.Start())
	defer func() { _, _ = serve.Process.Signal(os.Interrupt), serve.Wait() }()
	line, _ := bufio.NewReader(announcement).ReadString('\n')
	request := func(method, path string, key []byte, body, want string) contender {
		return func() func() {
			r, _ := http.NewRequest(method, strings.TrimSpace(strings.TrimPrefix(line, "Listening on"))+path, strings.NewReader(body))
			r.Header = http.Header{"X-Api-Key": {string(bytes.TrimSpace(key))}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
			response, err := http.DefaultClient.Do(r)
			u.must(err)
			defer response.Body.Close()
			reply, _ := io.ReadAll(response.Body)
			return func() {
				if !bytes.Contains(reply, []byte(want)) {
					u.Fatalf("a wrong reply: %.300s", reply)
				}
			}
		}
	}
	call := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":` + callParams(fmt.Sprint("/", max(size[2], 1024)), "") + "}"
	report("daemon: 1 KiB / 100 KiB / 1 MiB", 51, request("POST", "/mcp", agent, call, "HTTP 200 OK"))
	report("page: audit", 11, request("GET", "/api/view/audit", admin, "", "<svg"))
	report("page: secrets", 11, request("GET", "/api/view/secrets", admin, "", "KEY_0"))
	report("page: presets", 3, request("GET", "/api/view/presets", admin, "", "p0"))
}
