package home

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/preset"
	"github.com/warden/warden/preset/tomlfile"
)

const (
	settingsVersion = 1
	newConfig       = "# Warden's settings. After editing this file, run `warden confirm`.\nversion = 1\n"
	caCopy          = "ca.pem"
)

// Settings is config.toml.
type Settings struct {
	Version int    `toml:"version" json:"version"`
	CAFile  string `toml:"ca_file,omitempty" json:"ca_file,omitempty"`
	// CADigest confirms the certificates themselves, since their file can be edited too.
	CADigest   string           `toml:"-" json:"ca_digest,omitempty"`
	Proxy      string           `toml:"proxy,omitempty" json:"proxy,omitempty"`
	NoProxy    string           `toml:"no_proxy,omitempty" json:"no_proxy,omitempty"`
	DefaultEnv string           `toml:"default_env,omitempty" json:"default_env,omitempty"`
	MCP        MCPSettings      `toml:"mcp" json:"mcp,omitzero"`
	Approval   ApprovalSettings `toml:"approval,omitempty" json:"approval,omitzero"`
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

// settingsFile is config.toml's content, parsed, with the certificates that it names.
type settingsFile struct {
	Settings
	text *tomlfile.File
	ca   []byte
}

func (h *Home) openConfig() (*tomlfile.File, error) {
	data, err := readSmall(h.Path(ConfigFile))
	if errors.Is(err, fs.ErrNotExist) {
		data, err = []byte(newConfig), nil
	}
	if err != nil {
		return nil, err
	}
	return tomlfile.Open(ConfigFile, data)
}

func (h *Home) readSettings() (*settingsFile, error) {
	text, err := h.openConfig()
	if err != nil {
		return nil, err
	}
	return parseSettings(text)
}

func parseSettings(text *tomlfile.File) (*settingsFile, error) {
	s := &settingsFile{text: text}
	if err := text.Decode(&s.Settings); err != nil {
		return nil, err
	}
	if err := cmp.Or(s.check(), s.loadCA()); err != nil {
		return nil, text.Locate(err)
	}
	return s, nil
}

func (s *Settings) check() error {
	if s.Version = cmp.Or(s.Version, settingsVersion); s.Version != settingsVersion {
		return tomlfile.Errorf("version", "this warden reads version %d, not %d; upgrade it", settingsVersion, s.Version)
	}
	s.CAFile, s.Proxy, s.NoProxy = strings.TrimSpace(s.CAFile), strings.TrimSpace(s.Proxy), strings.TrimSpace(s.NoProxy)
	if s.Proxy != "" {
		u, err := url.Parse(s.Proxy)
		if err != nil || u.Hostname() == "" || !slices.Contains([]string{"http", "https", "socks5", "socks5h"}, u.Scheme) {
			return tomlfile.Errorf("proxy", "must be a URL such as http://proxy.example.com:3128")
		}
	}
	var err error
	if s.DefaultEnv, err = preset.ParseEnv(s.DefaultEnv); err != nil {
		return tomlfile.Errorf("default_env", "%w", err)
	}
	if err := preset.ParseEnvs(s.MCP.AllowedEnvs); err != nil {
		return tomlfile.Errorf("mcp.allowed_envs", "%w", err)
	}
	// A relative name would be looked up wherever an agent's client started the server.
	if command := s.Approval.Command; len(command) > 0 && !filepath.IsAbs(command[0]) {
		return tomlfile.Errorf("approval.command", "must start with the absolute path of a program")
	}
	return nil
}

func (s *settingsFile) loadCA() (err error) {
	if s.CAFile == "" {
		return nil
	}
	if !filepath.IsAbs(s.CAFile) {
		return tomlfile.Errorf("ca_file", "must be an absolute path")
	}
	if s.ca, err = readSmall(s.CAFile); err != nil {
		return tomlfile.Errorf("ca_file", "%w", err)
	}
	if !x509.NewCertPool().AppendCertsFromPEM(s.ca) {
		return tomlfile.Errorf("ca_file", "%s holds no PEM certificate", s.CAFile)
	}
	s.CADigest = digest(s.ca)
	return nil
}

// Certificates returns ca_file's content as it was confirmed, or nil if there is none.
func (p *Policy) Certificates() ([]byte, error) {
	if p.Settings().CADigest == "" {
		return nil, nil
	}
	for _, path := range []string{p.home.Path(confirmedDir, caCopy), p.Settings().CAFile} {
		if pem, err := readSmall(path); err == nil && digest(pem) == p.Settings().CADigest {
			return pem, nil
		}
	}
	return nil, fmt.Errorf("ca_file %w", ErrUnconfirmed)
}

// MayBoundEnvs reports whether config.toml sets mcp.allowed_envs. Nothing vouches for that file, so the answer must
// guard nothing. It lets a server start without the store, which is slow and may wait at a prompt.
func (h *Home) MayBoundEnvs() bool {
	data, _ := readSmall(h.Path(ConfigFile))
	return bytes.Contains(bytes.ToLower(data), []byte("allowed_envs"))
}

// CheckSettings says whether config.toml is what is in force.
func (p *Policy) CheckSettings() error {
	file, err := p.home.readSettings()
	if err != nil {
		return err
	}
	if !reflect.DeepEqual(file.Settings, p.Settings()) {
		return fmt.Errorf("%s %w", ConfigFile, ErrUnconfirmed)
	}
	return nil
}

func (t *tx) confirmSettings(file *settingsFile) {
	t.manifest.Settings = file.Settings
	t.files[filepath.Join(confirmedDir, caCopy)] = file.ca
}

// SetConfig changes one setting; nil removes it. It refuses if any other differs from what was confirmed.
func (h *Home) SetConfig(key string, value any) ([]string, error) {
	// The value is not logged: a proxy's URL can hold a password.
	return h.change(audit.Intent{Action: "config.set", Detail: key}, func(t *tx) error {
		text, err := h.openConfig()
		if err != nil {
			return err
		}
		file, err := withSetting(text, key, value)
		if err != nil {
			return err
		}
		// The same edit to the confirmed settings shows what the file should now say.
		confirmed, err := tomlfile.Encode(t.Settings())
		if err != nil {
			return err
		}
		if text, err = tomlfile.Open(ConfigFile, []byte(confirmed)); err != nil {
			return err
		}
		expected, err := withSetting(text, key, value)
		if err != nil {
			return err
		}
		if key != "ca_file" {
			expected.CADigest = t.Settings().CADigest
		}
		if !reflect.DeepEqual(file.Settings, expected.Settings) {
			return fmt.Errorf("%s, or the ca_file that it names, %w", ConfigFile, ErrUnconfirmed)
		}
		t.files[ConfigFile] = file.text.Bytes()
		t.confirmSettings(file)
		return nil
	})
}

func withSetting(text *tomlfile.File, key string, value any) (*settingsFile, error) {
	if err := text.Set(key, value); err != nil {
		return nil, err
	}
	return parseSettings(text)
}
