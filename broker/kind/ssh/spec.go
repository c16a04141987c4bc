package ssh

import (
	"github.com/warden/warden/broker/kind/sshkey"
	"github.com/warden/warden/preset"
)

// spec is the kind's keys, as a file states them. Its JSON is part of what a person confirms, so a new field must be
// left out when it is unset.
type spec struct {
	Host string `toml:"host" json:"host"`
	Port int    `toml:"port" json:"port"`
	User string `toml:"user" json:"user"`
	// Alias is a further name by which programs under `warden run` reach the server.
	Alias string   `toml:"alias,omitempty" json:"alias,omitempty"`
	Jump  []string `toml:"jump,omitempty" json:"jump,omitempty"`
	// HostKeys are lines of a known_hosts file, for the server and each jump host.
	HostKeys []string `toml:"host_keys" json:"host_keys"`

	sshkey.Source

	// AllowedCommands is nil if any command may be asked for. An empty list allows none.
	AllowedCommands  []string `toml:"allowed_commands" json:"allowed_commands,omitzero"`
	ReadCommands     []string `toml:"read_commands,omitempty" json:"read_commands,omitempty"`
	SFTPAllowedPaths []string `toml:"sftp_allowed_paths,omitempty" json:"sftp_allowed_paths,omitempty"`
	Git              bool     `toml:"git,omitempty" json:"git,omitzero"`
	MaxDownloadBytes int      `toml:"max_download_bytes,omitzero" json:"max_download_bytes,omitzero"`

	gitSpec

	Commands []Command `toml:"command,omitempty" json:"commands,omitempty"`
}

// Command is a [[command]]: one that an agent runs by its name.
type Command struct {
	Name        string `toml:"name" json:"name"`
	Description string `toml:"description,omitempty" json:"description,omitempty"`
	// Template is what runs, with "{name}" in place of each parameter.
	Template string `toml:"template" json:"template"`
	// Approval is the preset's when unset.
	Approval preset.Approval `toml:"approval,omitempty" json:"approval,omitempty"`
	// Read marks a command that changes nothing.
	Read   bool             `toml:"read,omitempty" json:"read,omitzero"`
	Params map[string]Param `toml:"params,omitempty" json:"params,omitempty"`
}

// Param says which values a command's parameter can have.
type Param struct {
	// Type is "text", "int" or "enum". Each of the other keys is for one of them.
	Type    string   `toml:"type" json:"type"`
	Pattern string   `toml:"pattern,omitempty" json:"pattern,omitempty"`
	Min     *int64   `toml:"min,omitempty" json:"min,omitempty"`
	Max     *int64   `toml:"max,omitempty" json:"max,omitempty"`
	Values  []string `toml:"values,omitempty" json:"values,omitempty"`
}
