package sshkey

import (
	"context"
	"encoding/pem"
	"errors"
	"io"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/warden/warden/preset"
)

// Access is the part of a kind.Session that leads to a credential.
type Access interface {
	Secret(ctx context.Context, name string) (string, error)
	Learn(derived ...string)
	Agent(ctx context.Context, socket string) (io.ReadWriteCloser, error)
}

// Credential is a Source's credential, for the length of one run.
type Credential struct {
	source  *Source
	session Access
	// value is the stored secret, or "" for an agent.
	value string
}

// Read reads the stored secret, if there is one, so that it is scrubbed from then on. Each run must call it, even one
// that has a connection already.
func (s *Source) Read(ctx context.Context, session Access) (*Credential, error) {
	c := &Credential{source: s, session: session}
	if s.SSHAgent {
		return c, nil
	}
	var err error
	if c.value, err = session.Secret(ctx, s.Secret); err != nil {
		return nil, err
	}
	// A server's copy of the key may be tidier than the stored one. The key's own bytes are found as they are, and in
	// base64 with any line ends and without the lines around it.
	tidy := cleanLines(c.value)
	if block, _ := pem.Decode([]byte(tidy)); block != nil {
		session.Learn(tidy, string(block.Bytes))
	}
	return c, nil
}

// Password returns the secret if it is a password. Whatever may be a key in a form that Warden cannot read is none,
// since a password is sent to the server.
func (c *Credential) Password() (password string, isPassword bool) {
	if c.source.SSHAgent || c.source.PublicKey != "" || MayBeKey(c.value) {
		return "", false
	}
	return c.value, true
}

// MayBeKey reports whether value looks like a key, private or public, and so is no password.
func MayBeKey(value string) bool {
	// No password is this long, and the base64 of the shortest key is longer.
	const maxPassword = 160
	return len(value) > maxPassword || strings.ContainsAny(value, "\r\n") || strings.Contains(value, "PRIVATE KEY") ||
		strings.HasPrefix(value, "ssh-") && strings.Contains(value, " AAAA")
}

// Signers returns the keys that may be used, of which there is at least one. An agent's work until the run ends.
func (c *Credential) Signers(ctx context.Context) ([]ssh.Signer, error) {
	signers, err := c.allSigners(ctx)
	if err != nil {
		return nil, err
	}
	if c.source.PublicKey != "" {
		signers = c.pinnedAmong(signers)
	}
	switch {
	case len(signers) > 0:
		return signers, nil
	case c.source.SSHAgent:
		return nil, preset.SecretUnavailable.Refuse("the user's ssh-agent does not hold the key; ask them to add it")
	default:
		return nil, preset.SecretUnavailable.Refuse("the stored key is not the preset's public_key; tell the user")
	}
}

// SignersOnTheWay is Signers for a jump host, where no command runs. That often takes another key than the server,
// so it is offered the rest of an agent's too.
func (c *Credential) SignersOnTheWay(ctx context.Context) ([]ssh.Signer, error) {
	if !c.source.SSHAgent {
		return c.Signers(ctx)
	}
	signers, err := c.allSigners(ctx)
	return slices.Concat(c.pinnedAmong(signers), slices.DeleteFunc(signers, c.isPinned)), err
}

func (c *Credential) isPinned(signer ssh.Signer) bool {
	return Line(signer.PublicKey()) == c.source.PublicKey
}

// pinnedAmong returns the signer for public_key, if there is one. That may be a certificate for one of the keys.
func (c *Credential) pinnedAmong(signers []ssh.Signer) []ssh.Signer {
	if at := slices.IndexFunc(signers, c.isPinned); at >= 0 {
		return []ssh.Signer{signers[at]}
	}
	if certificate, isCertificate := ParsePublic(c.source.PublicKey).(*ssh.Certificate); isCertificate {
		for _, signer := range signers {
			if certified, err := ssh.NewCertSigner(certificate, signer); err == nil {
				return []ssh.Signer{certified}
			}
		}
	}
	return nil
}

func (c *Credential) agentSigners(ctx context.Context) ([]ssh.Signer, error) {
	conn, err := c.session.Agent(ctx, ExpandHome(c.source.AgentSocket))
	// Many agents get a new socket at each login. Another agent will do only if the key is pinned.
	if err != nil && c.source.AgentSocket != "" && c.source.PublicKey != "" {
		conn, err = c.session.Agent(ctx, "")
	}
	if err != nil {
		return nil, err
	}
	return agent.NewClient(conn).Signers()
}

func (c *Credential) allSigners(ctx context.Context) ([]ssh.Signer, error) {
	if c.source.SSHAgent {
		return c.agentSigners(ctx)
	}
	signer, err := ParsePrivate(c.value)
	if _, isLocked := errors.AsType[*ssh.PassphraseMissingError](err); isLocked {
		return nil, preset.SecretUnavailable.Refuse("the stored key has a passphrase; ask the user to store it again")
	}
	if err != nil { // The parser's own words could quote the value.
		return nil, preset.SecretUnavailable.Refuse(
			"the secret is not a private key in OpenSSH's or PEM's form; tell the user")
	}
	return []ssh.Signer{signer}, nil
}
