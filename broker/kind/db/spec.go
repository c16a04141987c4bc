package db

import "github.com/warden/warden/preset"

// spec is the kinds' keys, as a file states them. Its JSON is part of what a person confirms, so a new field must be
// left out when it is unset.
type spec struct {
	Host     string `toml:"host" json:"host"`
	Port     int    `toml:"port" json:"port"`
	User     string `toml:"user,omitempty" json:"user,omitempty"`
	Database string `toml:"database,omitempty" json:"database,omitempty"`

	// Secret holds the password. FromURL, in its place, holds a whole URL, of which only the password is used.
	Secret  string `toml:"secret,omitempty" json:"secret,omitempty"`
	FromURL string `toml:"from_url,omitempty" json:"from_url,omitempty"`

	// TLS is "verify" or "off". It is "off" by default only on the loopback.
	TLS string `toml:"tls" json:"tls"`

	// Privileged is set if the server cannot hold the account to reading.
	Privileged bool `toml:"privileged,omitempty" json:"privileged,omitzero"`
	AllowWrite bool `toml:"allow_write,omitempty" json:"allow_write,omitzero"`
	NamedOnly  bool `toml:"named_only,omitempty" json:"named_only,omitzero"`

	// AllowSessions lets the programs of a run connect, and URLEnv is the variable that tells them where.
	AllowSessions bool   `toml:"allow_sessions,omitempty" json:"allow_sessions,omitzero"`
	URLEnv        string `toml:"url_env,omitempty" json:"url_env,omitempty"`

	MaxDownloadBytes int `toml:"max_download_bytes,omitzero" json:"max_download_bytes,omitzero"`
}

var keys = []preset.Key{
	{Name: "host", Role: preset.Address, Help: "the server's `name`"},
	{Name: "port", Type: preset.Number, Help: "the server's `port`"},
	{Name: "user", Help: "the `account` on the server"},
	{Name: "database", Help: "the database's `name`"},
	{Name: "secret", Type: preset.SecretName, Help: "the stored `secret` that holds the password"},
	{
		Name: "from_url", Type: preset.SecretName, Role: preset.Address,
		Help: "the stored `secret` that holds the database's URL",
	},
	{Name: "tls", Help: "verify or off (default verify, but off on the loopback)"},
	{Name: "privileged", Type: preset.Switch},
	{Name: "allow_write", Type: preset.Switch, Help: "let an agent ask for writes"},
	{Name: "named_only", Type: preset.Switch, Help: "allow only the named queries"},
	{Name: "allow_sessions", Type: preset.Switch, Help: "let programs connect under warden run (PostgreSQL only)"},
	{Name: "url_env", Help: "the `variable` that gives those programs a URL with no real password"},
	{Name: "max_download_bytes", Type: preset.Number},
}
