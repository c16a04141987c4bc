package setup

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/broker/internal/secrets"
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/keychain"
	"github.com/warden/warden/preset"
)

// KindOfSecret returns the kind that a value is for: that of the secret's first preset, else the one that recognises
// the value, else the default. value may be unset.
func KindOfSecret(kinds kind.Set, policy *home.Policy, name string, value keychain.Secret) *kind.Kind {
	for _, user := range policy.Users(name) {
		if file, _ := policy.Preset(user); file.Preset != nil { // An unconfirmed preset has a kind too.
			return file.Kind
		}
	}
	if at := slices.IndexFunc(kinds, func(k *kind.Kind) bool { return secrets.Recognises(k, value) }); at >= 0 {
		return kinds[at]
	}
	return kinds[0]
}

// Prepare returns a value that a person has entered as k wants it stored.
func Prepare(k *kind.Kind, value keychain.Secret, person kind.Person) (keychain.Secret, error) {
	return secrets.Prepare(k, value, person)
}

// ParseTargets returns the targets that a person means by hosts. A host that does not start with a kind's type and
// "://" is read as usual reads it.
func ParseTargets(kinds kind.Set, usual *kind.Kind, hosts []string) ([]string, error) {
	var all []string
	for _, host := range hosts {
		k := usual
		if scheme, _, hasScheme := strings.Cut(strings.ToLower(strings.TrimSpace(host)), "://"); hasScheme {
			if k = kinds.Find(scheme); k == nil {
				k = kinds[0]
			}
		}
		if k.Setup.ParseTarget == nil {
			return nil, fmt.Errorf("is not for a secret of type %s, which goes to no host", k.Type)
		}
		targets, err := k.Setup.ParseTarget(host)
		if err != nil {
			return nil, err
		}
		all = append(all, targets...)
	}
	return all, nil
}

// FinishSecrets asks for each secret of p that is lacking, if a person is there, and has p's kind judge those that
// were stored before.
func (d *Draft) FinishSecrets(p *kind.Preset) error {
	if d.TokenHelp() != "" && slices.ContainsFunc(p.Secrets(), d.Lacks) {
		d.Say("Token: " + d.TokenHelp())
	}
	for _, name := range p.Secrets() {
		var err error
		if !d.Lacks(name) {
			err = d.judgeStored(p, name)
		} else if d.CanAsk() {
			err = d.Enter(name, "")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// judgeStored refuses a value that p's kind would not have stored. It runs no secret's command.
func (d *Draft) judgeStored(p *kind.Preset, name string) error {
	if p.Kind.Setup.Prepare == nil {
		return nil
	}
	var target preset.Target
	if targets := p.Rules.Targets(); len(targets) > 0 {
		target = targets[0]
	}
	entry, unreadable := d.policy.ReadForSetup(name, target)
	if unreadable != nil || len(entry.Command) > 0 {
		return nil //nolint:nilerr // Adding the preset reports a value that is bound elsewhere, or cannot be read.
	}
	if _, err := secrets.Prepare(p.Kind, entry.Value, listener{d.Person}); err != nil {
		return fmt.Errorf("secret %s cannot be used: %w; enter it again with `warden secret rotate %[1]s`", name, err)
	}
	return nil
}

// A listener is told things, but asked for no passphrase, since a stored value is not rewritten.
type listener struct{ kind.Person }

func (listener) AskHidden(string) (string, error) {
	return "", errors.New("it was stored without being unlocked")
}
