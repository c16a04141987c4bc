//go:build linux

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/warden/warden/preset"
)

func TestInstallKeepsTheRestOfTheFile(t *testing.T) {
	const (
		strict    = "{\n    \"big\": 9007199254740993,\n    \"KEY\": {\n        \"other\": {\"command\": \"x\"}\n    }\n}\n"
		commented = "\uFEFF// mine\r\n{\r\n\t\"theme\": \"dark\", // why\r\n\t\"KEY\": {\r\n\t\t/* old */\r\n\t\t\"other\": {\"command\": \"x\",}, // last\r\n\t},\r\n}\r\n"
	)
	program, _ := exec.LookPath("warden")
	for client, c := range map[string]struct{ path, key, before string }{
		"claude-code":    {".claude.json", "mcpServers", strict},
		"claude-desktop": {".config/Claude/claude_desktop_config.json", "mcpServers", strict},
		"cursor":         {".cursor/mcp.json", "mcpServers", strict},
		"gemini":         {".gemini/settings.json", "mcpServers", strict},
		"cline":          {".cline/data/settings/cline_mcp_settings.json", "mcpServers", strict},
		"continue":       {".continue/mcpServers/warden.json", "mcpServers", strict},
		"vscode":         {".config/Code/User/mcp.json", "servers", commented},
		"zed":            {".config/zed/settings.json", "context_servers", commented},
		"codex":          {".codex/config.toml", "mcp_servers", "# mine\nmodel = 'm'\n\n[KEY.other] # why\ncommand = 'x'\n"},
	} {
		t.Run(client, func(t *testing.T) {
			w := bareWorld(t)
			name, before := filepath.Join("../..", c.path), strings.ReplaceAll(c.before, "KEY", c.key)
			entry := `(?s)` + c.key + `.*warden.*command"?[ :=]+"` + regexp.QuoteMeta(program) + `".*\["mcp", "--home", "` + w.home + `"\]`
			expect(t, w.ok("install", client, "--print"), entry)
			w.ok("install", client)
			expect(t, w.read(name), entry)

			w.write(name, before)
			w.ok("install", client)
			installed := w.read(name)
			for word := range strings.FieldsSeq(before) {
				expect(t, installed, entry, regexp.QuoteMeta(strings.TrimRight(word, ",")))
			}
			if strings.Contains(before, "\r\n") {
				expect(t, installed, "![^\r]\n")
			}
			if expect(t, w.ok("install", client), "already"); w.read(name) != installed {
				t.Error("a second install changed the file")
			}
			w.ok("install", client, "--remove")
			if bare := strings.NewReplacer(",", "", " ", "", "\t", ""); bare.Replace(w.read(name)) != bare.Replace(before) {
				t.Errorf("removing left:\n%s", w.read(name))
			}

			w.write(name, before+"}")
			if expect(t, w.fails("install", client), "left alone"); w.read(name) != before+"}" {
				t.Error("a file that does not parse was changed")
			}
		})
	}
}

func TestInstallOffersWhatItFinds(t *testing.T) {
	w := newWorld(t)
	expect(t, w.fails("install"), "no MCP client was found")
	w.write("../../dotfiles/mcp.json", `{"mcpServers": {"warden": {"command": "/gone/warden", "args": ["mcp", "--env", "dev"], "env": {"A": "b"}}}}`)
	w.write("../../.gemini/other", "")
	must(t, os.Mkdir(w.dir+"/.cursor", 0o700))
	must(t, os.Symlink(w.dir+"/dotfiles/mcp.json", w.dir+"/.cursor/mcp.json"))
	expect(t, w.fails("install"), "found: cursor, gemini")
	expect(t, w.fails("doctor"), "fault +clients +cursor starts /gone/warden.*warden install cursor")
	w.onTerminal("install").reply("to cursor", "y\r").reply("to gemini", "n\r").ends(0)
	expect(t, w.read("../../dotfiles/mcp.json"), `"env": \{"A": "b"\}`, `"mcp", "--env", "dev", "--home"`, "!/gone")
	expect(t, w.ok("doctor"), "ok +clients +cursor starts Warden", "warning +clients +gemini does not have Warden")
	w.write("../../.codex/config.toml", "[mcp_servers.warden]\nurl = 'http://127.0.0.1:8765/mcp'")
	expect(t, w.ok("doctor")+w.fails("install", "codex"), "codex reaches Warden over HTTP", "--remove first")
}

func TestDoctor(t *testing.T) {
	w := bareWorld(t)
	expect(t, w.fails("doctor"), "fault +store .*warden init --store file")
	w.ok("init", "--store", "file")
	w.pipe(token, "secret", "add", "key")
	w.preset("api", "auto")
	w.ok("preset", "add", "open", "--base-url", w.api.URL)
	expect(t, w.ok("doctor"), "ok +store", "ok +permissions", "ok +secrets +1 stored", "ok +log", "warning +presets +open allows every path", "warning +approval")

	w.write("presets/api.toml", w.read("presets/api.toml")+"timeout = 1")
	w.write("presets/bad.toml", "colour = 1")
	w.ok("preset", "add", "github-read")
	w.write("config.toml", "no_proxy = 'x'")
	w.write("audit.jsonl", "")
	must(t, os.Chmod(w.home, 0o755))
	expect(t, w.fails("doctor"), "permissions .*chmod go-rwx", "settings .*warden confirm", "presets +api: .*warden confirm",
		"presets +bad.toml:1", "warden secret add gh_pat", "fault +log .*cut short")
	w.expectSent(0)
}

func TestCompletionKnowsNames(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	w.write("presets/$(oops).toml", "")
	for line, want := range map[string]string{
		"call ": "^api\n:", "call api P": "^POST\nPUT\nPATCH\n", "secret rotate ": "^key\n", "preset add github-r": "^github-read\n",
		"preset add x --auth-bearer ": "^key\n", "audit --preset ": "^api\n", "install cu": "^cursor\n",
	} {
		expect(t, w.ok(append([]string{"__complete"}, strings.Split(line, " ")...)...), want)
	}
	expect(t, w.ok("completion", "bash"), "__start_warden")
}

func TestEveryTemplateCanBeAdded(t *testing.T) {
	w := newWorld(t)
	if len(preset.TemplateNames()) < 20 {
		t.Error("there are fewer than 20 templates")
	}
	listed := w.ok("preset", "templates")
	for _, name := range preset.TemplateNames() {
		args := []string{"preset", "add", name}
		template, _ := preset.FindTemplate(name)
		for _, flag := range template.Needs {
			expect(t, w.exit(2, "", args...), "needs .*"+flag)
			args = append(args, flag, map[bool]string{true: "https://mine.invalid", false: "mine"}[flag == "--base-url"])
		}
		expect(t, listed+w.ok(args...), "(?m)^"+name+" ", "Token: ")
	}
	w.ok("preset", "add", "own", "--template", "github-read", "--base-url", "https://ghe.invalid/api/v3", "--auth-basic", "key", "-H", "X-A: b")
	expect(t, w.read("presets/own.toml"), "^# ", `auth_basic = "key"`, "!auth_bearer", "!service_origins =", `X-A = "b"`)
}
