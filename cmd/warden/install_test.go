//go:build linux

package main

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// These are clients' files as people have them. KEY stands for the client's name for its list of servers.
const (
	strictConfig = `{
    "big": 9007199254740993,
    "KEY": {
        "other": {"command": "x"}
    }
}
`
	commentedConfig = "\uFEFF// mine\r\n" +
		"{\r\n" +
		"\t\"theme\": \"dark\", // why\r\n" +
		"\t\"KEY\": {\r\n" +
		"\t\t/* old */\r\n" +
		"\t\t\"other\": {\"command\": \"x\",}, // last\r\n" +
		"\t},\r\n" +
		"}\r\n"
	tomlConfig = `# mine
model = 'm'

[KEY.other] # why
command = 'x'
`
)

// A clientFile is one client's configuration. Its path is relative to the user's folder.
type clientFile struct{ client, path, key, template string }

func (f clientFile) text() string { return strings.ReplaceAll(f.template, "KEY", f.key) }

// entryPattern matches a file in which the client starts this program on w's home.
func (f clientFile) entryPattern(w *world) string {
	program, err := exec.LookPath("warden")
	must(w, err)
	return `(?s)` + f.key + `.*warden.*command"?[ :=]+"` + regexp.QuoteMeta(program) + `"` +
		`.*\["mcp", "--home", "` + regexp.QuoteMeta(w.home) + `"\]`
}

func forEachClientFile(t *testing.T, test func(*world, clientFile)) {
	t.Parallel()
	for _, file := range []clientFile{
		{"claude-code", ".claude.json", "mcpServers", strictConfig},
		{"claude-desktop", ".config/Claude/claude_desktop_config.json", "mcpServers", strictConfig},
		{"cursor", ".cursor/mcp.json", "mcpServers", strictConfig},
		{"gemini", ".gemini/settings.json", "mcpServers", strictConfig},
		{"cline", ".cline/data/settings/cline_mcp_settings.json", "mcpServers", strictConfig},
		{"continue", ".continue/mcpServers/warden.json", "mcpServers", strictConfig},
		{"vscode", ".config/Code/User/mcp.json", "servers", commentedConfig},
		{"zed", ".config/zed/settings.json", "context_servers", commentedConfig},
		{"codex", ".codex/config.toml", "mcp_servers", tomlConfig},
	} {
		t.Run(file.client, func(t *testing.T) { test(bareWorld(t), file) })
	}
}

func TestInstallMakesAMissingFile(t *testing.T) {
	forEachClientFile(t, func(w *world, file clientFile) {
		expect(w, w.ok("install", file.client, "--print"), file.entryPattern(w))
		expect(w, w.ok("install", file.client), "^Added")
		expect(w, w.readUserFile(file.path), file.entryPattern(w))
	})
}

func TestInstallKeepsTheRestOfTheFile(t *testing.T) {
	forEachClientFile(t, func(w *world, file clientFile) {
		before := file.text()
		w.writeUserFile(file.path, before)
		w.ok("install", file.client)
		installed := w.readUserFile(file.path)
		expect(w, installed, file.entryPattern(w))
		for word := range strings.FieldsSeq(before) {
			expect(w, installed, regexp.QuoteMeta(strings.TrimRight(word, ",")))
		}
		if strings.Contains(before, "\r\n") {
			expect(w, installed, "![^\r]\n")
		}

		expect(w, w.ok("install", file.client), "already")
		if w.readUserFile(file.path) != installed {
			w.Error("a second install changed the file")
		}

		w.ok("install", file.client, "--remove")
		removed := w.readUserFile(file.path)
		dropSeparators := strings.NewReplacer(",", "", " ", "", "\t", "")
		if dropSeparators.Replace(removed) != dropSeparators.Replace(before) {
			w.Errorf("removing left:\n%s", removed)
		}
	})
}

func TestInstallLeavesAFileThatDoesNotParse(t *testing.T) {
	forEachClientFile(t, func(w *world, file clientFile) {
		broken := file.text() + "}"
		w.writeUserFile(file.path, broken)
		expect(w, w.fails("install", file.client), "left alone")
		if w.readUserFile(file.path) != broken {
			w.Error("the file was changed")
		}
	})
}

func TestInstallOffersWhatItFinds(t *testing.T) {
	w := newWorld(t)
	expect(t, w.fails("install"), "no MCP client was found")

	// Cursor's file is a link, and has an old entry with the user's additions. Gemini has no file yet.
	const oldEntry = `{"command": "/gone/warden", "args": ["mcp", "--env", "dev"], "env": {"A": "b"}}`
	w.writeUserFile("dotfiles/mcp.json", `{"mcpServers": {"warden": `+oldEntry+`}}`)
	must(t, os.Mkdir(w.dir+"/.cursor", 0o700))
	must(t, os.Symlink(w.dir+"/dotfiles/mcp.json", w.dir+"/.cursor/mcp.json"))
	must(t, os.Mkdir(w.dir+"/.gemini", 0o700))
	expect(t, w.fails("install"), "found: cursor, gemini")
	expect(t, w.fails("doctor"), "fault +clients +cursor starts /gone/warden.*warden install cursor")

	offering := w.onTerminal("install")
	offering.reply("to cursor", "y\r")
	offering.reply("to gemini", "n\r")
	offering.ends(0)
	expect(t, w.readUserFile("dotfiles/mcp.json"), `"env": \{"A": "b"\}`, `"mcp", "--env", "dev", "--home"`, "!/gone")
	expect(t, w.ok("doctor"), "ok +clients +cursor starts Warden", "warning +clients +gemini does not have Warden")
}

func TestInstallLeavesAnEntryThatLeadsToADaemon(t *testing.T) {
	w := newWorld(t)
	w.writeUserFile(".codex/config.toml", "[mcp_servers.warden]\nurl = 'http://127.0.0.1:8765/mcp'")
	expect(t, w.ok("doctor"), "codex reaches Warden over HTTP")
	expect(t, w.fails("install", "codex"), "--remove first")
}
