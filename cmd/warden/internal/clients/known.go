package clients

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// List is some clients, in the order in which they are offered.
type List []Client

// All returns the clients that Warden knows, with the places of their configuration for this user. It fails if the
// user's folders are not known.
func All() (List, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return nil, err
	}
	config, err := os.UserConfigDir()
	if err != nil {
		return nil, err
	}
	codexDir := cmp.Or(os.Getenv("CODEX_HOME"), filepath.Join(home, ".codex"))
	geminiDir := filepath.Join(cmp.Or(os.Getenv("GEMINI_CLI_HOME"), home), ".gemini")
	vscodeDir := filepath.Join(config, "Code", "User")
	return List{
		claudeCode(home),
		newClient("claude-desktop", filepath.Join(config, "Claude"), "claude_desktop_config.json", usualJSON),
		newClient("cursor", filepath.Join(home, ".cursor"), "mcp.json", usualJSON),
		newClient("codex", codexDir, "config.toml", tomlFormat{}),
		newClient("gemini", geminiDir, "settings.json", usualJSON),
		newClient("vscode", vscodeDir, "mcp.json", jsonFormat{key: "servers", typed: true}),
		zed(home, config),
		cline(home, vscodeDir),
		newClient("continue", filepath.Join(home, ".continue"), "mcpServers/warden.json", usualJSON),
	}, nil
}

// usualJSON is the format that most clients share.
var usualJSON = jsonFormat{key: "mcpServers"}

// newClient returns a client that has a folder of its own, with its configuration in file.
func newClient(name, dir, file string, f format) Client {
	return Client{Name: name, Path: filepath.Join(dir, file), marker: dir, format: f}
}

// claudeCode keeps its file directly in the user's home, so only the file shows that it has been used.
func claudeCode(home string) Client {
	path := filepath.Join(cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), home), ".claude.json")
	return Client{Name: "claude-code", Path: path, marker: path, format: jsonFormat{key: "mcpServers", typed: true}}
}

func zed(home, config string) Client {
	if runtime.GOOS == "darwin" {
		config = filepath.Join(home, ".config")
	}
	return newClient("zed", filepath.Join(config, "zed"), "settings.json", jsonFormat{key: "context_servers"})
}

// cline uses the file of its VS Code extension only if it has no file of its own.
func cline(home, vscodeDir string) Client {
	const file = "settings/cline_mcp_settings.json"
	own := newClient("cline", filepath.Join(home, ".cline"), "data/"+file, usualJSON)
	extensionDir := filepath.Join(vscodeDir, "globalStorage", "saoudrizwan.claude-dev")
	if exists(extensionDir) && !exists(own.Path) {
		return newClient("cline", extensionDir, file, usualJSON)
	}
	return own
}

// Names lists the clients' names.
func (l List) Names() []string {
	var names []string
	for _, client := range l {
		names = append(names, client.Name)
	}
	return names
}

// Named returns the client called name, in any letter case.
func (l List) Named(name string) (Client, bool) {
	i := slices.Index(l.Names(), strings.ToLower(name))
	if i < 0 {
		return Client{}, false
	}
	return l[i], true
}

// Found returns the clients that have been used here.
func (l List) Found() List {
	return slices.DeleteFunc(slices.Clone(l), func(c Client) bool { return !exists(c.marker) })
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
