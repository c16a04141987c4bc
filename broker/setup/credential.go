package setup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/broker/internal/secrets"
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/keychain"
	"github.com/warden/warden/preset"
)

// Lacks implements kind.Draft.
func (d *Draft) Lacks(secret string) bool {
	_, isStored := d.policy.Secret(home.SecretID{Name: secret})
	_, isPending := d.pending(secret)
	return !isStored && !isPending && !d.policy.Varies(secret)
}

// IsBoundElsewhere implements kind.Draft.
func (d *Draft) IsBoundElsewhere(secret string, target preset.Target) bool {
	_, err := d.policy.ReadForSetup(home.SecretID{Name: secret}, target)
	_, isUnbound := errors.AsType[*home.UnboundError](err)
	return isUnbound
}

// pending returns the value that is to be stored with the preset.
func (d *Draft) pending(secret string) (value keychain.Secret, found bool) {
	for _, change := range slices.Concat(d.Entered, d.Rewritten) {
		if change.Name == secret {
			return change.Value, true
		}
	}
	return value, false
}

// TokenHelp implements kind.Draft.
func (d *Draft) TokenHelp() string { return d.Template.Token }

// Enter implements kind.Draft.
func (d *Draft) Enter(secret, file string) error {
	id := home.SecretID{Name: secret}
	if err := errors.Join(preset.CheckName(secret), d.policy.CheckNew(id)); err != nil {
		return err
	}
	value, err := d.readValue(secret, file)
	if err != nil {
		return err
	}
	if value, err = secrets.Prepare(d.kind, value, d.Person); err != nil {
		return err
	}
	d.Entered = append(d.Entered, home.SecretChange{SecretID: id, Value: value})
	return nil
}

func (d *Draft) readValue(secret, path string) (keychain.Secret, error) {
	if path == "" {
		return d.ReadSecret(secret)
	}
	file, err := os.Open(path)
	if err != nil {
		return keychain.Secret{}, err
	}
	defer file.Close()
	return keychain.ReadSecret(file)
}

// FinishSecrets asks for each secret of p that is lacking, if a person is there, and has p's kind judge those that
// were stored before.
func (d *Draft) FinishSecrets(p *kind.Preset) error {
	if d.TokenHelp() != "" && slices.ContainsFunc(p.Secrets(), d.Lacks) {
		d.Say("Token: " + d.TokenHelp())
	}
	var target preset.Target
	if targets := p.Rules.Targets(); len(targets) > 0 {
		target = targets[0]
	}
	for _, name := range p.Secrets() {
		var err error
		if !d.Lacks(name) {
			err = d.judgeStored(name, target)
		} else if d.CanAsk() {
			err = d.Enter(name, "")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// judgeStored has the kind prepare a value that was stored before its preset. It runs no secret's command.
func (d *Draft) judgeStored(name string, target preset.Target) error {
	if d.kind.Setup.Prepare == nil || slices.Contains(d.judged, name) {
		return nil
	}
	entry, unreadable := d.policy.ReadForSetup(home.SecretID{Name: name}, target)
	if unreadable != nil || len(entry.Command) > 0 {
		return nil //nolint:nilerr // Adding the preset reports a value that is bound elsewhere, or cannot be read.
	}
	d.judged = append(d.judged, name)
	person := &watchedPerson{Person: d.Person}
	value, err := secrets.Prepare(d.kind, entry.Value, person)
	switch {
	case err != nil && person.wasAsked:
		return fmt.Errorf("secret %s: %w", name, err)
	case err != nil:
		return fmt.Errorf("secret %s cannot be used: %w; replace it with `warden secret rotate %[1]s`", name, err)
	case person.wasAsked:
		d.Rewritten = append(d.Rewritten, home.SecretChange{SecretID: home.SecretID{Name: name}, Value: value})
	}
	return nil
}

// A watchedPerson notes a hidden question, without which no stored value is rewritten.
type watchedPerson struct {
	kind.Person
	wasAsked bool
}

func (p *watchedPerson) AskHidden(question string) (string, error) {
	p.wasAsked = true
	return p.Person.AskHidden(question)
}

// Envs implements kind.Draft.
func (d *Draft) Envs(secret string) []string {
	return slices.DeleteFunc(slices.Clone(d.policy.Envs()), func(env string) bool {
		_, isStored := d.policy.Secret(home.SecretID{Name: secret, Env: env})
		return !isStored
	})
}

// Secret implements kind.Draft.
func (d *Draft) Secret(name string, target preset.Target) (string, error) {
	return d.SecretIn("", name, target)
}

// SecretIn implements kind.Draft.
func (d *Draft) SecretIn(env, name string, target preset.Target) (string, error) {
	id := d.policy.Resolve(name, strings.ToLower(env))
	if err := d.admitUse(id, target); err != nil {
		return "", err
	}
	if err := d.judgeStored(name, target); err != nil {
		return "", err
	}
	// A rewritten value keeps its binding.
	if value, isPending := d.pending(name); isPending && !d.IsBoundElsewhere(name, target) {
		return secrets.ReadEntered(value), nil
	}
	entry, err := d.policy.ReadForSetup(id, target)
	if err != nil {
		return "", err
	}
	return d.valueOf(id, entry)
}

// Inspect implements kind.Draft.
func (d *Draft) Inspect(name, env string) (string, error) {
	id := d.policy.Resolve(name, strings.ToLower(env))
	if value, isPending := d.pending(name); isPending {
		return secrets.ReadEntered(value), nil
	}
	if value, isRead := d.values[id]; isRead {
		return value, nil
	}
	if err := d.admitUse(id, preset.Target{Name: "its address"}); err != nil {
		return "", err
	}
	entry, err := d.policy.InspectForSetup(id)
	if err != nil {
		return "", err
	}
	return d.valueOf(id, entry)
}

func (d *Draft) valueOf(id home.SecretID, entry keychain.Entry) (string, error) {
	if value, isRead := d.values[id]; isRead {
		return value, nil
	}
	reader := secrets.NewReader(d.home)
	value, err := reader.ReadForSetup(id, entry)
	if err := errors.Join(err, reader.Close()); err != nil {
		return "", err
	}
	d.values[id] = value
	return value, nil
}

// Agent implements kind.Draft.
func (d *Draft) Agent(ctx context.Context, socket string) (io.ReadWriteCloser, error) {
	return openAgent(ctx, socket)
}

// AgentFor implements kind.Draft.
func (d *Draft) AgentFor(ctx context.Context, socket string, target preset.Target) (io.ReadWriteCloser, error) {
	if err := d.admitUse(home.SecretID{}, target); err != nil {
		return nil, err
	}
	return openAgent(ctx, socket)
}

// admitUse checks and logs the use of a credential for target. secret is unset for a key of the user's agent.
func (d *Draft) admitUse(secret home.SecretID, target preset.Target) error {
	if d.IsUnreviewed && !d.CanAsk() {
		return fmt.Errorf("the template's file needs your credential for %s; run this on a terminal, or give --yes",
			target.Name)
	}
	if _, err := d.home.Unlocked(); err != nil {
		return err
	}
	intent := audit.Intent{
		Action: "preset.setup", Client: d.home.Actor, Actor: d.home.Actor,
		Preset: d.name, Secret: secret.Name, Env: secret.Env, Target: target.Name,
	}
	return d.home.Log.Note(intent, audit.Outcome{})
}
