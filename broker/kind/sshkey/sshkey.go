// Package sshkey is the credential that the ssh and signing kinds share: a stored secret, or the user's ssh-agent.
package sshkey

import (
	"errors"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/warden/warden/preset"
	"github.com/warden/warden/preset/tomlfile"
)

// Keys are a Source's keys in a preset's file.
var Keys = []preset.Key{
	{
		Name: "secret", Type: preset.SecretName, Choice: "secret",
		Help: "the stored `secret` that holds the private key or the password",
	},
	{Name: "ssh_agent", Type: preset.Switch, Choice: "agent", Help: "use a key of your own ssh-agent"},
	{Name: "agent_socket", Choice: "agent", Help: "the agent's `socket`, if it is not the usual one"},
	{Name: "public_key", Help: "the one `key` to use, as a .pub file or its line"},
}

// Source says where a preset's credential is. A kind embeds it in its spec.
type Source struct {
	Secret      string `toml:"secret,omitempty" json:"secret,omitempty"`
	SSHAgent    bool   `toml:"ssh_agent,omitempty" json:"ssh_agent,omitzero"`
	AgentSocket string `toml:"agent_socket,omitempty" json:"agent_socket,omitempty"`
	// PublicKey, if set, is the only key that is used.
	PublicKey string `toml:"public_key,omitempty" json:"public_key,omitempty"`
}

// Clean checks the keys, and puts them into their normal form.
func (s *Source) Clean() error {
	s.Secret = strings.TrimSpace(s.Secret)
	s.AgentSocket = strings.TrimSpace(s.AgentSocket)
	switch {
	case s.SSHAgent == (s.Secret != ""):
		return tomlfile.Errorf("secret", "give either a stored key or password, or else ssh_agent (--ssh-agent)")
	case !s.SSHAgent && s.AgentSocket != "":
		return tomlfile.Errorf("agent_socket", "needs ssh_agent")
	case !s.SSHAgent:
		if err := preset.CheckName(s.Secret); err != nil {
			return preset.AtKey("secret", err)
		}
	}
	if s.PublicKey == "" {
		return nil
	}
	key := ParsePublic(s.PublicKey)
	if key == nil {
		return preset.AtKey("public_key", errors.New(`must be a public key, such as "ssh-ed25519 AAAA…"`))
	}
	s.PublicKey = Line(key)
	return nil
}

// Secrets returns the names of the stored secrets that s uses.
func (s *Source) Secrets() []string {
	if s.SSHAgent {
		return nil
	}
	return []string{s.Secret}
}

// Name names the credential for a person.
func (s *Source) Name() string {
	if s.SSHAgent {
		return "your ssh-agent"
	}
	return "secret " + s.Secret
}

// ParsePublic returns the key of a .pub file's text, or nil if it has none.
func ParsePublic(text string) ssh.PublicKey {
	key, _, _, _, _ := ssh.ParseAuthorizedKey([]byte(cleanLines(text))) // It is nil after an error.
	return key
}

// Line returns key as a .pub file has it, with no comment and no line end.
func Line(key ssh.PublicKey) string { return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key))) }
