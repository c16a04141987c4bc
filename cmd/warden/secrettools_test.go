//go:build linux

package main

import (
	"strings"
	"testing"
)

func TestSecretToolsAreOffByDefault(t *testing.T) {
	w := newWorld(t)
	s := w.serve()
	expect(t, s.await(s.request("tools/list", "{}")), "list_presets", "!list_secrets")
	expect(t, s.tool("list_secrets", "{}"), "tool_disabled")

	w.ok("config", "set", "mcp.secret_tools", "true")
	listed := s.await(s.request("tools/list", "{}"))
	tools := strings.Count(listed, `"readOnlyHint"`)
	destructive := strings.Count(listed, `"destructiveHint":true`)
	if tools != 8 || destructive != 3 {
		t.Errorf("want 8 tools, of which 3 are destructive, in %s", listed)
	}

	w.ok("lock")
	const status = `"store":"the encrypted file","config_file":"/.*config.toml",` +
		`"allowed_envs":\[\],"default_env":"","allow_write":false,"locked":true`
	expect(t, s.tool("status", "{}"), status)
	expect(t, s.tool("list_secrets", "{}"), "warden: locked")
}

func TestGetSecretAsksEveryTime(t *testing.T) {
	w := newWorld(t)
	w.env = append(w.env, "WARDEN_ACTOR=on-call")
	w.pipe("shown-value", "secret", "add", "open", "--revealable", "--tag", "db")
	w.ok("config", "set", "mcp.secret_tools", "true")
	s := w.serve()
	const listed = `^\[\{"name":"open","tags":\["db"\],"rotated":"[^"]+","revealable":true\}\]$`
	expect(t, s.tool("list_secrets", `{"query":"DB"}`), listed)
	expect(t, s.tool("get_secret", `{"name":"open"}`), "approval_pending")

	// A lock withdraws the question that was left waiting.
	w.ok("lock")
	w.onTerminal("unlock").ends(0)
	w.approveBy("cat >>asked")
	expect(t, s.tool("get_secret", `{"name":"key"}`), "not_revealable", "!--revealable")
	for range 2 {
		expect(t, s.tool("get_secret", `{"name":"open"}`), "^shown-value$")
	}
	const question = `.*"secret":"open","effect":"The agent will see.*"read":false,"window_seconds":0.*\n`
	expect(t, w.read("asked"), "^("+question+"){2}$")
	const record = `"action":"get_secret","client":"agent".*"approved".*"actor":"on-call","secret":"open"`
	expect(t, w.ok("audit", "--json"), record, "!shown-value")

	w.spoilLog()
	expect(t, s.tool("get_secret", `{"name":"open"}`), "audit_unavailable", "!shown-value")
	expect(t, s.tool("list_secrets", "{}"), "audit_unavailable")
}

// serveSecretWrites starts a server whose agent may change secrets. A person approves each change, unless the home has
// a file called "no".
func (w *world) serveSecretWrites() *server {
	w.Helper()
	w.preset("api", "auto")
	w.ok("config", "set", "mcp.secret_tools", "true")
	w.ok("config", "set", "mcp.allow_write", "true")
	w.approveBy("cat >>asked; test ! -e no")
	return w.serve()
}

// expectWriteRefused also checks that nothing changed, and that the agent is not told how to lift the refusal.
func (s *server) expectWriteRefused(tool, arguments, want string) {
	s.w.Helper()
	before := s.w.read("manifest.json")
	expect(s.w, s.tool(tool, arguments), "^ERROR warden: "+want, "Nothing was changed", "!warden config")
	if s.w.read("manifest.json") != before {
		s.w.Errorf("%s %s changed something", tool, arguments)
	}
}

const setNewSecret = `{"name":"new","value":"agents-value","confirm":true}`

func TestSecretWritesThatAreRefused(t *testing.T) {
	w := newWorld(t)
	s := w.serveSecretWrites()
	for _, c := range []struct{ tool, arguments, want string }{
		{"set_secret", `{"name":"new","value":"v"}`, "invalid_request: .*confirm"},
		{"set_secret", `{"name":"new","confirm":true}`, "invalid_request: .*value or generate"},
		{"set_secret", `{"name":"KEY","value":"v","confirm":true}`, "secret_exists"},
		{"set_secret", `{"name":"new","value":"v","confirm":true,"revealable":true}`, "invalid_request"},
		{"set_secret", `{"name":"new","value":"v","confirm":true,"host":"evil.invalid"}`, "invalid_request"},
		{"set_secret", `{"name":"new","value":"v","confirm":true,"env":"invented"}`, "unknown_env"},
		{"rotate_secret", `{"name":"../state/root","value":"v","confirm":true}`, "invalid_request"},
		{"delete_secret", `{"name":"root","confirm":true}`, "secret_unavailable"},
	} {
		s.expectWriteRefused(c.tool, c.arguments, c.want)
	}

	w.write("no", "")
	s.expectWriteRefused("delete_secret", `{"name":"key","confirm":true}`, "approval_denied")
	w.ok("config", "unset", "mcp.allow_write")
	s.expectWriteRefused("set_secret", setNewSecret, "write_disabled: .*mcp.allow_write")
}

func TestSecretWritesShowNoValue(t *testing.T) {
	w := newWorld(t)
	s := w.serveSecretWrites()
	expect(t, s.tool("set_secret", setNewSecret), "^Done: set_secret new")
	rotated := s.tool("rotate_secret", `{"name":"key","generate":true,"confirm":true}`)
	s.call("api GET /a")
	w.expectBearer(`\w{52}`)
	generated := strings.TrimPrefix(w.last().Header.Get("Authorization"), "Bearer ")
	expect(t, s.tool("delete_secret", `{"name":"new","confirm":true}`), "^Done: delete_secret new")

	for _, text := range []string{rotated, w.read("asked"), w.read("audit.jsonl")} {
		expect(t, text, "!agents-value", "!"+generated)
	}
	expect(t, w.read("asked"), "These presets send it: api")
	approved := w.ok("audit", "--decision", "approved")
	expect(t, approved, "(?s)agent +set_secret.*agent +rotate_secret.*agent +delete_secret")
}

func TestSecretWritesKeepToTheirEnvironment(t *testing.T) {
	w := newWorld(t)
	s := w.serveSecretWrites()
	w.pipe("v", "secret", "add", "db", "--env", "dev")
	w.pipe("v", "secret", "add", "db", "--env", "prod")
	w.pipe("v", "secret", "add", "both")
	w.pipe("v", "secret", "add", "both", "--env", "dev")
	s.expectWriteRefused("delete_secret", `{"name":"both","env":"dev","confirm":true}`,
		"invalid_request: calls would then use the plain value")

	w.ok("config", "set", "mcp.allowed_envs", "dev")
	s.expectWriteRefused("delete_secret", `{"name":"db","env":"prod","confirm":true}`, "env_not_allowed")
	s.expectWriteRefused("delete_secret", `{"name":"key","env":"dev","confirm":true}`, "env_not_allowed")
	expect(t, s.tool("list_secrets", "{}"), `"env":"dev"`, "!prod")
}

func TestASecretWriteThatCannotBeLoggedIsRefused(t *testing.T) {
	w := newWorld(t)
	s := w.serveSecretWrites()
	w.spoilLog()
	s.expectWriteRefused("delete_secret", `{"name":"key","confirm":true}`, "audit_unavailable")
}
