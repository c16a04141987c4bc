//go:build linux

package main

import (
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warden/warden/keychain/keychaintest"
)

// envWorld has the preset "api", which runs freely in dev and asks in prod, where it has another host.
func envWorld(t *testing.T) (w *world, prodURL string) {
	t.Helper()
	w = newWorld(t)
	prod := httptest.NewServer(w)
	t.Cleanup(prod.Close)
	w.pipe("dev-value", "secret", "add", "key", "--env", "dev")
	w.pipe("prod-value", "secret", "add", "key", "--env", "Prod")
	w.preset("api", "prompt", "--window", "60", "--env-approval", "dev=auto", "--env-base-url", "prod="+prod.URL)
	return w, prod.URL
}

func (w *world) expectBearer(value string) {
	w.Helper()
	expect(w, w.last().Header.Get("Authorization"), "^Bearer "+value+"$")
}

func TestEnvironments(t *testing.T) {
	w, prodURL := envWorld(t)
	w.pipe("v", "secret", "add", "other", "--env", "staging")
	w.approveBy("cat >>asked")
	s := w.serve()
	expect(t, s.await(s.request("tools/list", "{}")), `"env":\{"type":"string","description":"Environment: dev, prod, staging"`)
	expect(t, s.tool("list_presets", "{}"), `"envs":\{"dev":\{[^}]*"auto"\},"prod":\{"base_url":"`+prodURL+`","approval":"prompt"\}\}`)
	expect(t, s.call("api GET /a"), "env_required: .*dev, prod, staging")
	expect(t, s.call("api GET /a", `"env":"typo"`), "unknown_env")
	expect(t, s.call("api GET /a", `"env":"staging"`), `secret_unavailable: secret key \(staging\) is not in the store`)
	w.expectSent(0)

	w.ok("config", "set", "default_env", "dev")
	s.call("api GET /a")
	w.expectBearer("dev-value")
	s.call("api GET /a", `"env":"prod"`)
	w.expectBearer("prod-value")
	expect(t, prodURL+w.read("asked"), "^http://"+w.last().Host, `"env":"prod"`)
	w.serve("--env", "prod").call("api GET /a")
	w.expectBearer("prod-value")
	expect(t, w.ok("audit", "--last", "3"), "(?s)dev:api +auto.*prod:api +approved")

	// A window in one environment covers no other.
	w.ok("approval", "api", "prompt", "--env", "dev")
	s.call("api GET /a")
	s.call("api GET /a", `"env":"prod"`)
	expect(t, w.ok("audit", "--last", "2"), "!windowed")
	expect(t, w.ok("preset", "test", "api", "GET", "/a", "--env", "prod"), prodURL, "env: +prod")

	// Each value has its own binding.
	expect(t, w.fails("preset", "add", "swap", "--base-url", w.api.URL, "--auth-bearer", "key"), "warden secret rotate key --env prod --host "+w.api.URL)
	expect(t, w.fails("secret", "rotate", "other"), "empty|--env")
}

func TestTheOnlyEnvironmentIsTheDefault(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	s := w.serve()
	expect(t, s.await(s.request("tools/list", "{}")), `!"env"`)
	expect(t, w.pipe("only", "secret", "add", "key", "--env", "dev"), "No call uses the plain value")
	s.call("api GET /a")
	w.expectBearer("only")
}

func TestAllowedEnvsAndTheProjectOnlyNarrow(t *testing.T) {
	w, _ := envWorld(t)
	w.preset("second", "auto", "--auth-bearer", "spare")
	w.ok("config", "set", "mcp.allowed_envs", "dev")
	expect(t, w.serve().call("api GET /a", `"env":"prod"`), "env_not_allowed: .*mcp.allowed_envs")
	expect(t, w.fails("mcp", "--env", "prod"), "mcp.allowed_envs")

	project := func(text string) string {
		w.write("../../repo/.warden.toml", text)
		w.write("../../repo/src/file", "")
		return filepath.Join(w.dir, "repo", "src")
	}
	expect(t, w.fails("mcp", "--workdir", project("default_env = 'prod'\nallowed_envs = ['prod']")), "mcp.allowed_envs")
	expect(t, w.fails("mcp", "--workdir", project("[mcp]\nallow_write = true")), `\.warden.toml:1: mcp: unknown key`)
	w.ok("config", "unset", "mcp.allowed_envs")

	s := w.serve("--workdir", project("\uFEFFdefault_env = 'Dev'\r\nallowed_envs = ['dev']\r\nallowed_presets = ['api', 'invented']\r\n"))
	project("")
	expect(t, s.call("api GET /a"), "^HTTP 200")
	expect(t, s.call("api GET /a", `"env":"prod"`), `env_not_allowed: .*\.warden.toml`)
	expect(t, s.call("second GET /a")+s.call("invented GET /a"), "unknown_preset.*unknown_preset")
	expect(t, s.tool("list_presets", "{}"), `"default_env":"dev"`, `!"second"`, "!prod")
	w.expectSent(1)
}

func TestValuesSurviveALostManifest(t *testing.T) {
	w := keyringWorld(t)
	w.pipe("v", "secret", "add", "unused", "--env", "prod", "--tag", "kept")
	w.write("manifest.json", "")
	w.ok("confirm", "--yes")
	expect(t, w.ok("secret", "list"), "key +-", "unused +prod .*kept")
}

func TestSecretFromPass(t *testing.T) {
	w := newWorld(t)
	keychaintest.Need(t, "pass", "gpg", "gpgconf")
	t.Cleanup(func() { _ = w.command("gpgconf", "--kill", "all").Run() })
	run := func(stdin string, args ...string) {
		cmd := w.command(args[0], args[1:]...)
		cmd.Stdin = strings.NewReader(stdin)
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v: %s", args, err, out)
		}
	}
	run("", "gpg", "--batch", "--passphrase", "", "--quick-generate-key", "dev@example.test", "future-default")
	run("", "pass", "init", "dev@example.test")
	run("from-pass\nlogin: dev\n", "pass", "insert", "--multiline", "api/token")
	run("", "gpgconf", "--kill", "all")
	expect(t, w.ok("secret", "rotate", "key", "--from-command", "--first-line", "--", "pass", "show", "api/token"), `read from \["/\S+/pass"`)
	w.preset("api", "auto")
	s := w.serve()
	s.call("api GET /a")
	w.expectBearer("from-pass")
	run("", "pass", "rm", "--force", "api/token")
	expect(t, s.call("api GET /cached"), "^HTTP 200")
	expect(t, w.fails("call", "api", "GET", "/a"), `secret_unavailable: the command of secret key failed \(exit status 1\)`, "!password store")
}

func TestACommandsOutputIsInNoError(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	for _, script := range []string{"echo $0$0; echo $0$0 >&2; exit 3", "yes $0$0", "printf '$0$0\\377'", "true"} {
		w.ok("secret", "rotate", "key", "--from-command", "--", "sh", "-c", script, "half")
		expect(t, w.fails("call", "api", "GET", "/a")+w.read("audit.jsonl"), "secret_unavailable: the command of secret key", "!halfhalf")
	}
	w.expectSent(0)
}
