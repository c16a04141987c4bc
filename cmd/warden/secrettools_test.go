//go:build linux

package main

import (
	"os"
	"strings"
	"testing"
)

func TestSecretToolsAreOffByDefault(t *testing.T) {
	w := newWorld(t)
	s := w.serve()
	expect(t, s.await(s.request("tools/list", "{}")), "!list_secrets")
	expect(t, s.tool("list_secrets", "{}"), "tool_disabled")
	w.ok("config", "set", "mcp.secret_tools", "true")
	listed := s.await(s.request("tools/list", "{}"))
	if strings.Count(listed, `"readOnlyHint"`) != 8 || strings.Count(listed, `"destructiveHint":true`) != 3 {
		t.Error(listed)
	}
	w.ok("lock")
	expect(t, s.tool("status", "{}"), `"store":"the encrypted file","config_file":"/.*config.toml","allowed_envs":\[\],"default_env":"","allow_write":false,"locked":true`)
	expect(t, s.tool("list_secrets", "{}"), "warden: locked")
}

func TestGetSecretAsksEveryTime(t *testing.T) {
	w := newWorld(t)
	w.env = append(w.env, "WARDEN_ACTOR=on-call")
	w.pipe("shown-value", "secret", "add", "open", "--revealable", "--tag", "db")
	w.ok("config", "set", "mcp.secret_tools", "true")
	s := w.serve()
	expect(t, s.tool("list_secrets", `{"query":"DB"}`), `^\[\{"name":"open","tags":\["db"\],"rotated":"[^"]+","revealable":true\}\]$`)
	expect(t, s.tool("get_secret", `{"name":"open"}`), "approval_pending")
	w.ok("lock")
	w.onTerminal("unlock").ends(0)
	w.approveBy("cat >>asked")
	expect(t, s.tool("get_secret", `{"name":"key"}`), "not_revealable", "!--revealable")
	expect(t, s.tool("get_secret", `{"name":"open"}`)+s.tool("get_secret", `{"name":"open"}`), "^shown-valueshown-value$")
	expect(t, w.read("asked"), `^(.*"secret":"open","effect":"The agent will see.*"read":false,"window_seconds":0.*\n){2}$`)
	expect(t, w.ok("audit", "--json"), `"action":"get_secret","client":"agent".*"approved".*"actor":"on-call","secret":"open"`, "!shown-value")

	must(t, os.Remove(w.home+"/audit.jsonl"))
	must(t, os.Mkdir(w.home+"/audit.jsonl", 0o700))
	expect(t, s.tool("get_secret", `{"name":"open"}`)+s.tool("list_secrets", "{}"), "audit_unavailable.*audit_unavailable", "!shown-value")
}

func TestSecretWrites(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	w.ok("config", "set", "mcp.secret_tools", "true")
	w.approveBy("cat >>asked; test ! -e no")
	s := w.serve()
	refused := func(tool, arguments, want string) {
		t.Helper()
		before := w.read("manifest.json")
		if expect(t, s.tool(tool, arguments), "^ERROR warden: "+want, "Nothing was changed", "!warden config"); w.read("manifest.json") != before {
			t.Errorf("%s %s changed something", tool, arguments)
		}
	}
	const set = `{"name":"new","value":"agents-value","confirm":true}`
	refused("set_secret", set, "write_disabled: .*mcp.allow_write")
	w.ok("config", "set", "mcp.allow_write", "true")
	refused("set_secret", `{"name":"new","value":"v"}`, "invalid_request: .*confirm")
	refused("set_secret", `{"name":"new","confirm":true}`, "invalid_request: .*value or generate")
	refused("set_secret", `{"name":"KEY","value":"v","confirm":true}`, "secret_exists")
	refused("set_secret", `{"name":"new","value":"v","confirm":true,"revealable":true}`, "invalid_request")
	refused("set_secret", `{"name":"new","value":"v","confirm":true,"host":"evil.invalid"}`, "invalid_request")
	refused("set_secret", `{"name":"new","value":"v","confirm":true,"env":"invented"}`, "unknown_env")
	refused("rotate_secret", `{"name":"../state/root","value":"v","confirm":true}`, "invalid_request")
	refused("delete_secret", `{"name":"root","confirm":true}`, "secret_unavailable")
	w.write("no", "")
	refused("delete_secret", `{"name":"key","confirm":true}`, "approval_denied")
	must(t, os.Remove(w.home+"/no"))

	expect(t, s.tool("set_secret", set), "^Done: set_secret new")
	rotated := s.tool("rotate_secret", `{"name":"key","generate":true,"confirm":true}`)
	s.call("api GET /a")
	w.expectBearer(`\w{52}`)
	generated := strings.TrimPrefix(w.last().Header.Get("Authorization"), "Bearer ")
	expect(t, s.tool("delete_secret", `{"name":"new","confirm":true}`), "^Done: delete_secret new")
	expect(t, rotated+w.read("asked")+w.read("audit.jsonl"), "!agents-value", "!"+generated)
	expect(t, w.ok("audit", "--decision", "approved"), "(?s)agent +set_secret.*agent +rotate_secret.*agent +delete_secret")

	w.pipe("v", "secret", "add", "db", "--env", "dev")
	w.pipe("v", "secret", "add", "db", "--env", "prod")
	w.pipe("v", "secret", "add", "both")
	w.pipe("v", "secret", "add", "both", "--env", "dev")
	refused("delete_secret", `{"name":"both","env":"dev","confirm":true}`, "invalid_request: calls would then use the plain value")
	expect(t, w.read("asked"), "These presets send it: api")
	w.ok("config", "set", "mcp.allowed_envs", "dev")
	refused("delete_secret", `{"name":"db","env":"prod","confirm":true}`, "env_not_allowed")
	refused("delete_secret", `{"name":"key","env":"dev","confirm":true}`, "env_not_allowed")
	expect(t, s.tool("list_secrets", "{}"), `"env":"dev"`, "!prod")

	must(t, os.Remove(w.home+"/audit.jsonl"))
	must(t, os.Mkdir(w.home+"/audit.jsonl", 0o700))
	refused("delete_secret", `{"name":"db","env":"dev","confirm":true}`, "audit_unavailable")
}
