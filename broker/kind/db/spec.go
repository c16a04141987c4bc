package db

import "github.com/warden/warden/preset"

// spec is the kinds' keys, as a file states them. Its JSON is part of what a person confirms, so a new field must be
// left out when it is unset.
type spec struct {
	Host     string `toml:"host" json:"host"`
	Port     int    `toml:"port" json:"port"`
	User     string `toml:"user,omitempty" json:"user,omitempty"`
	Database string `toml:"database,omitempty" json:"database,omitempty"`
	Schema   string `toml:"schema,omitempty" json:"schema,omitempty"`

	// Secret holds the password. FromURL, in its place, holds a whole URL, of which only the password is used.
	Secret  string `toml:"secret,omitempty" json:"secret,omitempty"`
	FromURL string `toml:"from_url,omitempty" json:"from_url,omitempty"`

	// TLS is "verify" or "off". It is "off" by default only on the loopback.
	TLS string `toml:"tls" json:"tls"`
	// Certificate is the fingerprint of the one certificate that is accepted, whoever has signed it.
	Certificate string `toml:"certificate,omitempty" json:"certificate,omitempty"`

	// Privileged says whether the account has rights that a read cannot be held to. It is nil if nobody has looked.
	Privileged *bool `toml:"privileged,omitempty" json:"privileged,omitzero"`
	AllowWrite bool  `toml:"allow_write,omitempty" json:"allow_write,omitzero"`
	NamedOnly  bool  `toml:"named_only,omitempty" json:"named_only,omitzero"`

	// AllowSessions lets the programs of a run connect, and URLEnv is the variable that tells them where.
	AllowSessions bool   `toml:"allow_sessions,omitempty" json:"allow_sessions,omitzero"`
	URLEnv        string `toml:"url_env,omitempty" json:"url_env,omitempty"`
	// MachineRights is set if the set-up has found a right that bars a session, so that nobody is asked about one.
	MachineRights bool `toml:"machine_rights,omitempty" json:"machine_rights,omitzero"`

	MaxDownloadBytes int `toml:"max_download_bytes,omitzero" json:"max_download_bytes,omitzero"`
	// HiddenFields is read only to be refused with the reason.
	HiddenFields []string `toml:"hidden_fields,omitempty" json:"hidden_fields,omitempty"`

	Queries []Query `toml:"query,omitempty" json:"queries,omitempty"`
}

// QueryTable is the array of tables that holds a preset's named queries.
const QueryTable = "query"

// Query is a [[query]]: a statement that a person has written, and that an agent runs by its name.
type Query struct {
	Name        string `toml:"name" json:"name"`
	Description string `toml:"description,omitempty" json:"description,omitempty"`
	// Template is the statement, with the server's own placeholders.
	Template   string   `toml:"template" json:"template,omitempty"`
	ParamTypes []string `toml:"param_types,omitempty" json:"param_types,omitempty"`
	// ReadOnly has the server hold the statement to reading. Any other query is a write.
	ReadOnly bool `toml:"readonly,omitempty" json:"readonly,omitzero"`
	// Approval is by default the preset's for a read, and prompt for a write.
	Approval preset.Approval `toml:"approval,omitempty" json:"approval,omitempty"`
	// MaxAffected is the most rows that a write may change under its approval or a window.
	MaxAffected int `toml:"max_affected,omitzero" json:"max_affected,omitzero"`
}

var keys = []preset.Key{
	{
		Name: "from_url", Type: preset.SecretName, Role: preset.Address,
		Help: "the stored `secret` that holds the database's URL, which gives its type, host, port, user and name",
	},
	{
		Name: "host", Role: preset.Address, Help: "the server's `name`",
		EnvHelp: "another server for one environment, as `env=host`",
	},
	{
		Name: "port", Type: preset.Number, Help: "the server's `port` (default: the usual one)",
		EnvHelp: "another port for one environment, as `env=port`",
	},
	{Name: "user", Help: "the `account` on the server", EnvHelp: "another account for one environment, as `env=user`"},
	{Name: "database", Help: "the database's `name`", EnvHelp: "another database for one environment, as `env=name`"},
	{Name: "schema", EnvHelp: "the schema in which tables are looked for"},
	{Name: "secret", Type: preset.SecretName, Help: "the stored `secret` that holds the password"},
	{
		Name: "tls", Help: "`verify` or off (default verify, but off on the loopback)",
		EnvHelp: "TLS for one environment, as `env=off`",
	},
	{Name: "certificate", EnvHelp: "the fingerprint of the server's certificate"},
	{Name: "privileged", Type: preset.Switch, EnvHelp: "whether the account is privileged"},
	{
		Name: "allow_write", Type: preset.Switch, Help: "let an agent ask for writes",
		EnvHelp: "allow writes in one environment, or not, as `env=true`",
	},
	{
		Name: "named_only", Type: preset.Switch, Help: "allow only the named queries",
		EnvHelp: "allow only the named queries in one environment, as `env=true`",
	},
	{
		Name: "allow_sessions", Type: preset.Switch, Help: "let programs connect under warden run (PostgreSQL only)",
		EnvHelp: "let programs connect in one environment, or not, as `env=true`",
	},
	{Name: "url_env", Help: "the `variable` that gives those programs a URL with no real password"},
	{Name: "machine_rights", Type: preset.Switch, EnvHelp: "whether the account has a right that bars a session"},
	{Name: "max_download_bytes", Type: preset.Number},
	{Name: "hidden_fields", Type: preset.List},
	{Name: QueryTable},
}
