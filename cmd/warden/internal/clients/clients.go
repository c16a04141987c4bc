// Package clients puts Warden into the configuration of MCP clients, and leaves the rest of each file as it is.
package clients

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/natefinch/atomic"
)

const entryName = "warden"

// Entry is how a client starts Warden.
type Entry struct {
	Type    string   `json:"type,omitempty" toml:"-"`
	Command string   `json:"command" toml:"command"`
	Args    []string `json:"args" toml:"args"`
}

// IsRemote reports whether the entry leads to `warden serve`, by a URL or through a bridge.
func (e Entry) IsRemote() bool {
	return e.Command == "" || slices.ContainsFunc(e.Args, func(arg string) bool { return strings.Contains(arg, "://") })
}

// A format reads and edits one kind of file. A nil entry is none.
type format interface {
	get(data []byte) (*Entry, error)
	set(data []byte, entry *Entry) ([]byte, error)
}

// Client is one MCP client.
type Client struct {
	Name string
	Path string
	// marker exists if the client has been used here.
	marker string
	format format
}

// All returns the clients, with the places of their configuration for this user.
func All() ([]Client, error) {
	home, noHome := os.UserHomeDir()
	config, noConfig := os.UserConfigDir()
	if err := cmp.Or(noHome, noConfig); err != nil {
		return nil, err
	}
	in := func(name, dir, file string, f format) Client {
		return Client{Name: name, Path: filepath.Join(dir, file), marker: dir, format: f}
	}
	servers := jsonFormat{key: "mcpServers"}

	claudeCode := in("claude-code", cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), home), ".claude.json", jsonFormat{key: "mcpServers", typed: true})
	claudeCode.marker = claudeCode.Path
	zed := filepath.Join(config, "zed")
	if runtime.GOOS == "darwin" {
		zed = filepath.Join(home, ".config", "zed")
	}
	vscode := filepath.Join(config, "Code", "User")
	cline := in("cline", filepath.Join(home, ".cline"), "data/settings/cline_mcp_settings.json", servers)
	if extension := in("cline", filepath.Join(vscode, "globalStorage", "saoudrizwan.claude-dev"), "settings/cline_mcp_settings.json", servers); extension.Found() && !exists(cline.Path) {
		cline = extension
	}
	return []Client{
		claudeCode,
		in("claude-desktop", filepath.Join(config, "Claude"), "claude_desktop_config.json", servers),
		in("cursor", filepath.Join(home, ".cursor"), "mcp.json", servers),
		in("codex", cmp.Or(os.Getenv("CODEX_HOME"), filepath.Join(home, ".codex")), "config.toml", tomlFormat{}),
		in("gemini", filepath.Join(home, ".gemini"), "settings.json", servers),
		in("vscode", vscode, "mcp.json", jsonFormat{key: "servers", typed: true}),
		in("zed", zed, "settings.json", jsonFormat{key: "context_servers"}),
		cline,
		in("continue", filepath.Join(home, ".continue"), "mcpServers/warden.json", servers),
	}, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Found reports whether the client has been used here.
func (c Client) Found() bool { return exists(c.marker) }

func (c Client) read() ([]byte, *Entry, error) {
	data, err := readFile(c.Path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, err
	}
	entry, err := c.format.get(data)
	if err != nil {
		return nil, nil, fmt.Errorf("%s cannot be parsed, so it was left alone: %w", c.Path, err)
	}
	return data, entry, nil
}

// Entry returns Warden's entry, or nil if there is none.
func (c Client) Entry() (*Entry, error) {
	_, entry, err := c.read()
	return entry, err
}

// Snippet returns a file that holds only entry.
func (c Client) Snippet(entry Entry) ([]byte, error) { return c.format.set(nil, &entry) }

// Write sets Warden's entry, or removes it if entry is nil. Further settings of the entry stay.
func (c Client) Write(entry *Entry) error {
	data, _, err := c.read()
	if err != nil {
		return err
	}
	if data, err = c.format.set(data, entry); err == nil {
		_, err = c.format.get(data)
	}
	if err != nil {
		return fmt.Errorf("%s cannot be edited, so it was left alone (%w); --print shows the entry", c.Path, err)
	}
	// Often a link into a repository of dotfiles, which must stay a link.
	path, err := filepath.EvalSymlinks(c.Path)
	if err != nil {
		path = c.Path
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomic.WriteFile(path, bytes.NewReader(data))
}
