//go:build linux

package main

import (
	"net/http/httptest"
	"path/filepath"
	"testing"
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

// expectBearer checks the token of the last request against a pattern.
func (w *world) expectBearer(pattern string) {
	w.Helper()
	expect(w, w.last().Header.Get("Authorization"), "^Bearer "+pattern+"$")
}

func TestACallNeedsAnEnvironmentThatHasItsSecret(t *testing.T) {
	w, prodURL := envWorld(t)
	w.pipe("v", "secret", "add", "other", "--env", "staging")
	w.approveBy("true")
	s := w.serve()
	const argument = `"env":\{"type":"string","description":"Environment: dev, prod, staging"`
	expect(t, s.await(s.request("tools/list", "{}")), argument)
	summary := `"envs":\{"dev":\{[^}]*"auto"\},"prod":\{"base_url":"` + prodURL + `","approval":"prompt"\}\}`
	expect(t, s.tool("list_presets", "{}"), summary)

	expect(t, s.call("api GET /a"), "env_required: .*dev, prod, staging")
	expect(t, s.call("api GET /a", `"env":"typo"`), "unknown_env")
	const lacksSecret = `secret_unavailable: secret key \(staging\) is not in the store`
	expect(t, s.call("api GET /a", `"env":"staging"`), lacksSecret)
	w.expectSent(0)
}

func TestEachEnvironmentHasItsOwnValueHostAndApproval(t *testing.T) {
	w, prodURL := envWorld(t)
	w.approveBy("cat >>asked")
	w.ok("config", "set", "default_env", "dev")
	s := w.serve()
	s.call("api GET /a")
	w.expectBearer("dev-value")

	s.call("api GET /a", `"env":"prod"`)
	w.expectBearer("prod-value")
	expect(t, "http://"+w.last().Host, "^"+prodURL+"$")
	expect(t, w.read("asked"), `"env":"prod"`)
	expect(t, w.ok("audit", "--last", "2"), "(?s)dev:api +auto.*prod:api +approved")

	w.serve("--env", "prod").call("api GET /a")
	w.expectSent(3)
	w.expectBearer("prod-value")
	expect(t, w.ok("preset", "test", "api", "GET", "/a", "--env", "prod"), prodURL, "env: +prod")
}

func TestAWindowCoversOneEnvironment(t *testing.T) {
	w, _ := envWorld(t)
	w.ok("approval", "api", "prompt", "--env", "dev")
	w.approveBy("true")
	s := w.serve()
	s.call("api GET /a", `"env":"dev"`)
	s.call("api GET /a", `"env":"dev"`)
	s.call("api GET /a", `"env":"prod"`)
	expect(t, w.ok("audit", "--last", "3"), "(?s)dev:api +approved.*dev:api +windowed.*prod:api +approved")
}

func TestEachEnvironmentsValueIsBoundAndRotatedAlone(t *testing.T) {
	w, _ := envWorld(t)
	refusal := w.fails("preset", "add", "swap", "--base-url", w.api.URL, "--auth-bearer", "key")
	expect(t, refusal, "warden secret rotate key --env prod --host "+w.api.URL)

	w.pipe("v", "secret", "add", "other", "--env", "dev")
	expect(t, w.exit(exitFailure, "new-value", "secret", "rotate", "other"), "--env")
}

func TestTheOnlyEnvironmentIsTheDefault(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	s := w.serve()
	expect(t, s.await(s.request("tools/list", "{}")), "proxy_http", `!"env"`)
	expect(t, w.pipe("only", "secret", "add", "key", "--env", "dev"), "No call uses the plain value")
	s.call("api GET /a")
	w.expectBearer("only")
}

// projectWith writes a project's file, and returns a folder below it.
func (w *world) projectWith(text string) string {
	w.Helper()
	w.writeUserFile("repo/.warden.toml", text)
	w.writeUserFile("repo/src/file", "")
	return filepath.Join(w.dir, "repo", "src")
}

func TestNothingWidensAllowedEnvs(t *testing.T) {
	w, _ := envWorld(t)
	w.ok("config", "set", "mcp.allowed_envs", "dev")
	expect(t, w.serve().call("api GET /a", `"env":"prod"`), "env_not_allowed: .*mcp.allowed_envs")
	expect(t, w.fails("mcp", "--env", "prod"), "mcp.allowed_envs")

	project := w.projectWith("default_env = 'prod'\nallowed_envs = ['prod']")
	expect(t, w.fails("mcp", "--workdir", project), "mcp.allowed_envs")
	project = w.projectWith("[mcp]\nallow_write = true")
	expect(t, w.fails("mcp", "--workdir", project), `\.warden.toml:1: mcp: unknown key`)
	w.expectSent(0)
}

func TestAProjectNarrowsAServerForAllItsLife(t *testing.T) {
	w, _ := envWorld(t)
	w.preset("second", "auto", "--auth-bearer", "spare")
	project := w.projectWith("\uFEFFdefault_env = 'Dev'\r\n" +
		"allowed_envs = ['dev']\r\n" +
		"allowed_presets = ['api', 'invented']\r\n")
	s := w.serve("--workdir", project)

	w.projectWith("") // An agent could do this.
	expect(t, s.call("api GET /a"), "^HTTP 200")
	expect(t, s.call("api GET /a", `"env":"prod"`), `env_not_allowed: .*\.warden.toml`)
	expect(t, s.call("second GET /a"), "unknown_preset")
	expect(t, s.call("invented GET /a"), "unknown_preset")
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
