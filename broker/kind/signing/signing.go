// Package signing is the kind of preset that signs git's commits and tags with an SSH key.
//
// It has no tool and connects to no server. Programs reach it through a socket that speaks the ssh-agent protocol.
// All that it signs is an SSHSIG for the namespace "git", which no server takes as a login.
package signing

import (
	"errors"

	"golang.org/x/crypto/ssh"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/sshkey"
	"github.com/warden/warden/preset"
)

// Kind is the type "signing".
var Kind = &kind.Kind{Type: "signing", Keys: sshkey.Keys, Load: load, Setup: setup}

// target is what a signing key is bound to. To sign in the user's name is a power of its own, so a key that was
// stored for a server does not sign, and one that was stored to sign does not log in.
const target = "signing://git"

// Rules is a signing preset in one environment.
type Rules struct {
	source sshkey.Source
	key    ssh.PublicKey

	// These are from the shared keys.
	name     string
	approval preset.Approval
}

func load(shared *preset.Preset, decode func(into any) error) (kind.Rules, error) {
	p := &Rules{name: shared.Name, approval: shared.Approval}
	if err := decode(&p.source); err != nil {
		return nil, err
	}
	if err := p.source.Clean(); err != nil {
		return nil, err
	}
	// The socket lists the key without reading a secret, and a person confirms whose signature this is.
	p.key = sshkey.ParsePublic(p.source.PublicKey)
	if p.key == nil {
		return nil, preset.AtKey("public_key", errors.New("is needed: the line of the key's .pub file"))
	}
	if p.keyType() == "ssh-dss" {
		return nil, preset.AtKey("public_key", errors.New("a DSA key signs with SHA-1, which is not safe"))
	}
	return p, nil
}

// Key returns the key that the preset signs with.
func (p *Rules) Key() ssh.PublicKey { return p.key }

// keyType is the type of the key, or of the key in a certificate.
func (p *Rules) keyType() string {
	if certificate, isCertificate := p.key.(*ssh.Certificate); isCertificate {
		return certificate.Key.Type()
	}
	return p.key.Type()
}

// Spec implements kind.Rules.
func (p *Rules) Spec() any { return &p.source }

// Targets implements kind.Rules. The target has no address, so nothing can be dialled.
func (p *Rules) Targets() []preset.Target { return []preset.Target{{Name: target}} }

// About implements kind.Rules.
func (p *Rules) About() kind.About {
	return kind.About{
		Address: ssh.FingerprintSHA256(p.key), Secrets: p.source.Secrets(), Writes: true, OnlyWrites: true,
		Notes: []string{"It signs git's commits and tags under `warden run`. Next: `warden run -- git commit -S`."},
	}
}

// Summary implements kind.Rules.
func (p *Rules) Summary() any {
	return struct {
		Signs     string `json:"signs"`
		PublicKey string `json:"public_key"`
	}{"git's commits and tags, under warden run", p.source.PublicKey}
}
