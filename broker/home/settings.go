package home

import (
	"cmp"
	"errors"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/warden/warden/preset"
	"github.com/warden/warden/preset/tomlfile"
)

const settingsVersion = 1

// Settings is config.toml.
type Settings struct {
	Version int    `toml:"version" json:"version"`
	CAFile  string `toml:"ca_file,omitempty" json:"ca_file,omitempty"`
	// CADigest confirms the certificates themselves, since their file can be edited too.
	CADigest   string              `toml:"-" json:"ca_digest,omitempty"`
	Proxy      string              `toml:"proxy,omitempty" json:"proxy,omitempty"`
	NoProxy    string              `toml:"no_proxy,omitempty" json:"no_proxy,omitempty"`
	DefaultEnv string              `toml:"default_env,omitempty" json:"default_env,omitempty"`
	MCP        MCPSettings         `toml:"mcp" json:"mcp,omitzero"`
	Approval   ApprovalSettings    `toml:"approval,omitempty" json:"approval,omitzero"`
	Runs       map[string]SavedRun `toml:"run,omitempty" json:"run,omitempty"`
}

// MCPSettings is the [mcp] table.
type MCPSettings struct {
	// AllowedEnvs is nil for all, and empty for none.
	AllowedEnvs []string `toml:"allowed_envs" json:"allowed_envs,omitzero"`
	SecretTools bool     `toml:"secret_tools" json:"secret_tools,omitzero"`
	AllowWrite  bool     `toml:"allow_write" json:"allow_write,omitzero"`
}

// ApprovalSettings is the [approval] table.
type ApprovalSettings struct {
	Command Words `toml:"command,omitempty" json:"command,omitempty"`
}

// Words is a list, which a file may write as one string if it has one entry.
type Words []string

// UnmarshalTOML implements toml.Unmarshaler.
func (w *Words) UnmarshalTOML(value any) error {
	list, ok := value.([]any)
	if !ok {
		list = []any{value}
	}
	for _, item := range list {
		word, ok := item.(string)
		if !ok {
			return errors.New("must be a string or a list of strings")
		}
		*w = append(*w, word)
	}
	return nil
}

// String returns the settings as TOML.
func (s Settings) String() string {
	text, _ := tomlfile.Encode(s) // Every field has a type that TOML can hold.
	if s.CADigest != "" {
		text = "# SHA-256 of ca_file: " + s.CADigest + "\n" + text
	}
	return text
}

// clean checks the settings, and puts them into their normal form.
func (s *Settings) clean() error {
	s.Version = cmp.Or(s.Version, settingsVersion)
	if s.Version != settingsVersion {
		const format = "this warden reads version %d, not %d; upgrade it"
		return tomlfile.Errorf("version", format, settingsVersion, s.Version)
	}
	s.CAFile = strings.TrimSpace(s.CAFile)
	s.Proxy = strings.TrimSpace(s.Proxy)
	s.NoProxy = strings.TrimSpace(s.NoProxy)
	if s.Proxy != "" && !isProxyURL(s.Proxy) {
		return tomlfile.Errorf("proxy", "must be a URL such as http://proxy.example.com:3128")
	}
	defaultEnv, err := preset.ParseEnv(s.DefaultEnv)
	if err != nil {
		return tomlfile.Errorf("default_env", "%w", err)
	}
	s.DefaultEnv = defaultEnv
	if err := preset.ParseEnvs(s.MCP.AllowedEnvs); err != nil {
		return tomlfile.Errorf("mcp.allowed_envs", "%w", err)
	}
	// A relative name would be looked up wherever an agent's client started the server.
	if command := s.Approval.Command; len(command) > 0 && !filepath.IsAbs(command[0]) {
		return tomlfile.Errorf("approval.command", "must start with the absolute path of a program")
	}
	return s.cleanRuns()
}

func isProxyURL(text string) bool {
	proxy, err := url.Parse(text)
	if err != nil || proxy.Hostname() == "" {
		return false
	}
	return slices.Contains([]string{"http", "https", "socks5", "socks5h"}, proxy.Scheme)
}
