package home

import (
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/keychain"
)

// ErrEnvRequired means that a call depends on the environment, and none is chosen.
var ErrEnvRequired = errors.New("differs by environment, and none is chosen")

// SecretExistsError is the refusal to overwrite a value.
type SecretExistsError struct{ Secret SecretID }

func (e *SecretExistsError) Error() string { return fmt.Sprintf("secret %s already exists", e.Secret) }

// NoSecretError means that a value which was to be changed is not there.
type NoSecretError struct {
	Secret SecretID
	// Envs are the environments that the secret has values for, if its plain value was asked for.
	Envs []string
}

func (e *NoSecretError) Error() string {
	if len(e.Envs) > 0 {
		return fmt.Sprintf("secret %s has values only for environments", e.Secret)
	}
	return fmt.Sprintf("there is no secret %s", e.Secret)
}

// missingSecret is for a call, so it is worded for an agent.
func missingSecret(id SecretID) error {
	const format = "secret %s is %w; the user can add it with `warden secret add %s`"
	return fmt.Errorf(format, id, keychain.ErrMissing, id.Args())
}

// Secret returns what is known of one value, without reading it.
func (p *Policy) Secret(id SecretID) (keychain.Info, bool) {
	info, ok := p.manifest.Secrets[id.Key()]
	return info, ok
}

// Users lists the presets that name a secret, oldest first.
func (p *Policy) Users(name string) []string { return slices.Clone(p.index.users[name]) }

// SecretStamp changes when the value is added, replaced or removed, and at each lock.
func (p *Policy) SecretStamp(id SecretID) string {
	info, _ := p.Secret(id)
	return fmt.Sprintf("%d.%d", p.manifest.Locks, info.Rotated.UnixNano())
}

// CheckNew returns a SecretExistsError if id cannot be added.
func (p *Policy) CheckNew(id SecretID) error {
	for _, other := range p.index.spellings[strings.ToLower(id.Name)] {
		// Windows would take two spellings of a name for one item.
		differsInCase := other.Name != id.Name
		if differsInCase || other.Env == id.Env {
			return &SecretExistsError{Secret: other}
		}
	}
	return nil
}

// CheckPresent returns a NoSecretError if id is not there to be changed.
func (p *Policy) CheckPresent(id SecretID) error {
	if _, ok := p.Secret(id); ok {
		return nil
	}
	if id.Env == "" {
		return &NoSecretError{Secret: id, Envs: sortedSet(p.index.envsOf[id.Name])}
	}
	return &NoSecretError{Secret: id}
}

// valueFor returns the value that the preset user means by name, in its environment.
func (p *Policy) valueFor(name string, user *kind.Preset) (SecretID, error) {
	if user.Env == "" && p.Varies(name) {
		return SecretID{}, fmt.Errorf("secret %s %w", name, ErrEnvRequired)
	}
	return p.Resolve(name, user.Env), nil
}

// CheckSecrets says, without reading them, whether user's secrets are there and may go where it sends them.
func (p *Policy) CheckSecrets(user *kind.Preset) error {
	for _, name := range user.Secrets() {
		id, err := p.valueFor(name, user)
		if err != nil {
			return err
		}
		info, ok := p.Secret(id)
		if !ok {
			return missingSecret(id)
		}
		if err := checkBinding(id, info, user); err != nil {
			return err
		}
	}
	return nil
}

// StoredCheck returns a function that says why a value could not be read. It runs no command.
func (p *Policy) StoredCheck() func(SecretID) error {
	snapshot := p.store.Snapshot()
	return func(id SecretID) error {
		entry, err := snapshot.Get(id.Key())
		if err != nil || len(entry.Command) == 0 {
			return err
		}
		_, err = exec.LookPath(entry.Command[0])
		return err
	}
}

// ReadBound returns the entry that user means by name, if the binding that is stored with it lets user send it.
func (p *Policy) ReadBound(name string, user *kind.Preset) (SecretID, keychain.Entry, error) {
	id, err := p.valueFor(name, user)
	if err != nil {
		return id, keychain.Entry{}, err
	}
	entry, err := p.read(id)
	if err != nil {
		return id, keychain.Entry{}, err
	}
	if err := checkBinding(id, entry.Info, user); err != nil {
		return id, keychain.Entry{}, err
	}
	return id, entry, nil
}

// ReadRevealable returns an entry for an agent to see, if the flag that is stored with it allows that.
func (p *Policy) ReadRevealable(id SecretID) (keychain.Entry, error) {
	entry, err := p.read(id)
	if err != nil {
		return keychain.Entry{}, err
	}
	if !entry.Revealable {
		return keychain.Entry{}, fmt.Errorf("secret %s is not revealable", id)
	}
	return entry, nil
}

func (p *Policy) read(id SecretID) (keychain.Entry, error) {
	entry, err := p.store.Get(id.Key())
	if errors.Is(err, keychain.ErrMissing) {
		return keychain.Entry{}, missingSecret(id)
	}
	return entry, err
}
