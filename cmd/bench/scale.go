package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/keychain/lockfile"
)

const rulesPerPreset = 200

// A homeSize is one column of the table. Some rows grow the reply in step with the home.
type homeSize struct {
	heading                      string
	presets, secrets, logEntries int
	replyBytes                   int
}

var homeSizes = []homeSize{
	{heading: "1 / 1 / 100", presets: 1, secrets: 1, logEntries: 100, replyBytes: 1024},
	{heading: "50 / 100 / 100,000", presets: 50, secrets: 100, logEntries: 100_000, replyBytes: 100_000},
	{heading: "500 / 1,000 / 1,000,000", presets: 500, secrets: 1000, logEntries: 1_000_000, replyBytes: 1_000_000},
}

// A scaleTable is filled a column at a time, and keeps its rows in the order in which they first came.
type scaleTable struct {
	names []string
	cells map[string][]any
}

// time adds the median of count runs to the row called name.
func (t *scaleTable) time(name string, count int, c contender) {
	if t.cells[name] == nil {
		t.names = append(t.names, name)
		t.cells[name] = []any{name}
	}
	t.cells[name] = append(t.cells[name], medianMillis(count, c))
}

// benchScale times the commands and the servers on a small home, a large one, and one ten times that.
func (r *rig) benchScale() {
	headings := []any{fmt.Sprintf("ms, with presets of %d rules / secrets / log entries", rulesPerPreset)}
	table := &scaleTable{cells: map[string][]any{}}
	for _, size := range homeSizes {
		headings = append(headings, size.heading)
		u := r.newFileUser()
		u.addLargePresets(size.presets)
		u.addSecrets(size.secrets)
		u.addLogEntries(size.logEntries)
		agentKey := strings.TrimSpace(u.runWarden("key", "add", "agent", "--all-presets"))
		adminKey := strings.TrimSpace(u.runWarden("key", "add", "me", "--admin"))

		u.timeCommands(table)
		u.timeStdio(table, size.replyBytes)
		u.timeDaemon(table, size.replyBytes, agentKey, adminKey)
	}
	r.row(headings...)
	for _, name := range table.names {
		r.row(table.cells[name]...)
	}
}

// addLargePresets adds p0, p1 and so on. Only the last rule of each admits the calls that are timed.
func (u user) addLargePresets(count int) {
	const otherRule = "[[rule]]\nmethods = ['GET', 'POST']\npath = '/v%d/area%d/[^/]+/items(/\\d+)?'\n"
	for i := range count {
		text := fmt.Appendf(nil, "base_url = %q\nauth_bearer = 'api'\napproval = 'auto'\n", u.apiURL)
		for rule := range rulesPerPreset - 1 {
			text = fmt.Appendf(text, otherRule, i, rule)
		}
		text = append(text, "[[rule]]\npath = '/\\d+'\n"...)
		path := filepath.Join(u.wardenHome, "presets", fmt.Sprintf("p%d.toml", i))
		u.must(os.WriteFile(path, text, 0o600))
	}
	u.runWarden("confirm", "--yes")
}

// addSecrets adds KEY_0, KEY_1 and so on.
func (u user) addSecrets(count int) {
	var dotEnv []byte
	for i := range count {
		dotEnv = fmt.Appendf(dotEnv, "KEY_%d=%s\n", i, u.api.token)
	}
	u.must(os.WriteFile(filepath.Join(u.folder, ".env"), dotEnv, 0o600))
	u.runWarden("secret", "import", ".env")
}

// addLogEntries writes to the log directly, which is much quicker than making the calls.
func (u user) addLogEntries(count int) {
	log := audit.New(filepath.Join(u.wardenHome, "audit.jsonl"), lockfile.New)
	defer log.Close()
	intent := audit.Intent{
		Action:   "proxy_http",
		Client:   "bench",
		ClientID: "0123456789",
		Preset:   "api",
		Verb:     "GET",
		Target:   u.apiURL,
		Decision: audit.Auto,
	}
	for i := range count {
		intent.Object = fmt.Sprint("/repos/acme/app/issues/", i)
		ref, err := log.Begin(intent, false)
		u.must(err)
		u.must(log.End(ref, audit.Outcome{Status: 200, ResponseBytes: 1024, Millis: 0.25}))
	}
}

func (u user) timeCommands(table *scaleTable) {
	quick := []string{
		"--version",
		"audit --last 5",
		"pending",
		"secret list",
		"key list",
		"config show",
		"preset templates",
		"preset show p0",
		"preset test p0 GET /1024",
		"call p0 GET /1024",
		"approval p0 auto --confirm-auto",
		"secret edit api --tag a",
	}
	for _, line := range quick {
		table.time(line, 11, u.command(strings.Fields(line)...))
	}
	// These read every preset, or all of the log.
	slow := []string{"preset list", "confirm", "audit --decision denied", "audit verify", "doctor"}
	for _, line := range slow {
		table.time(line, 3, u.command(strings.Fields(line)...))
	}
}

func (u user) timeStdio(table *scaleTable, replyBytes int) {
	s := u.connect(u.warden("mcp"))
	defer s.close()
	table.time("stdio: list_presets", 3, s.call(`{"name":"list_presets"}`, "]"))

	byLastRule := s.call(getParams("p0", sizePath(1024)), string(u.api.body(1024)))
	table.time(fmt.Sprintf("stdio: 1 KiB by the last of %d rules", rulesPerPreset), 501, byLastRule)

	withFields := s.call(getParams("api", sizePath(replyBytes), `"fields":["id","owner.login"]`), `"}}]`)
	table.time("stdio: fields of 1 KiB / 100 KiB / 1 MiB", 21, withFields)
}

func (u user) timeDaemon(table *scaleTable, replyBytes int, agentKey, adminKey string) {
	daemonURL, stop := u.startDaemon()
	defer stop()
	call := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":` + getParams("api", sizePath(replyBytes)) + "}"
	table.time("daemon: 1 KiB / 100 KiB / 1 MiB", 51,
		u.daemonRequest(http.MethodPost, daemonURL+"/mcp", agentKey, call, "HTTP 200 OK"))

	view := func(name, want string) contender {
		return u.daemonRequest(http.MethodGet, daemonURL+"/api/view/"+name, adminKey, "", want)
	}
	table.time("page: audit", 11, view("audit", "<svg"))
	table.time("page: secrets", 11, view("secrets", "KEY_0"))
	table.time("page: presets", 3, view("presets", "p0"))
}

func (u user) startDaemon() (url string, stop func()) {
	serve := u.warden("serve", "--listen", "127.0.0.1:0")
	stderr, err := serve.StderrPipe()
	u.must(err)
	u.must(serve.Start())
	stop = func() {
		_ = serve.Process.Signal(os.Interrupt)
		_ = serve.Wait()
	}
	u.Cleanup(stop) // A failure ends this process with no deferred call run.

	line, err := bufio.NewReader(stderr).ReadString('\n')
	u.must(err)
	url, isListening := strings.CutPrefix(strings.TrimSpace(line), "Listening on ")
	if !isListening {
		u.Fatalf("warden serve said: %s", line)
	}
	return url, stop
}

// daemonRequest makes one request, whose reply must contain want.
func (r *rig) daemonRequest(method, url, key, body, want string) contender {
	return func() func() {
		request, err := http.NewRequest(method, url, strings.NewReader(body))
		r.must(err)
		request.Header.Set("X-Api-Key", key)
		request.Header.Set("Content-Type", "application/json")
		request.Header.Set("Accept", "application/json, text/event-stream")
		response, err := http.DefaultClient.Do(request)
		r.must(err)
		defer response.Body.Close()
		reply, err := io.ReadAll(response.Body)
		r.must(err)
		return func() {
			if !bytes.Contains(reply, []byte(want)) {
				r.Fatalf("a wrong reply: %.300s", reply)
			}
		}
	}
}
