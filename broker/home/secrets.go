package home

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/keychain"
)

// SecretListing describes one value of a secret. It has no place for the value.
type SecretListing struct {
	SecretID
	keychain.Info
	Presets []string `json:"presets"`
	logins  []string
}

// Secrets lists the values that have every word of query in their name, environment, tags, note, origins, presets or logins.
func (p *Policy) Secrets(query string) []SecretListing {
	return p.SecretsFor(query, func(string) bool { return true })
}

// SecretsFor is Secrets for someone who may know of only some presets.
func (p *Policy) SecretsFor(query string, knows func(preset string) bool) []SecretListing {
	users := p.index.users
	var all []SecretListing
	for _, key := range slices.Sorted(maps.Keys(p.manifest.Secrets)) {
		s := SecretListing{SecretID: parseKey(key), Info: p.manifest.Secrets[key]}
		s.Presets = slices.DeleteFunc(slices.Clone(users[s.Name]), func(name string) bool { return !knows(name) })
		for _, name := range s.Presets {
			s.logins = append(s.logins, p.manifest.Presets[name].Login)
		}
		text := strings.ToLower(strings.Join(slices.Concat([]string{s.Name, s.Env, s.Note}, s.Tags, s.Origins, s.Presets, s.logins), " "))
		if !slices.ContainsFunc(strings.Fields(strings.ToLower(query)), func(word string) bool { return !strings.Contains(text, word) }) {
			all = append(all, s)
		}
	}
	return all
}

// Users lists the presets that name a secret, oldest first.
func (p *Policy) Users(name string) []string { return slices.Clone(p.index.users[name]) }

// users maps each secret's name to the presets that name it, oldest first.
func (m *manifest) users() map[string][]string {
	users := map[string][]string{}
	for _, name := range slices.SortedFunc(maps.Keys(m.Presets), func(a, b string) int {
		return cmp.Or(cmp.Compare(m.Presets[a].Added, m.Presets[b].Added), cmp.Compare(a, b))
	}) {
		for _, secret := range m.Presets[name].Secrets {
			users[secret] = append(users[secret], name)
		}
	}
	return users
}

// Secret returns what is known of one value, without reading it.
func (p *Policy) Secret(id SecretID) (keychain.Info, bool) {
	info, ok := p.manifest.Secrets[id.Key()]
	return info, ok
}

// SecretStamp changes when the value is added, replaced or removed, and at each lock.
func (p *Policy) SecretStamp(id SecretID) string {
	info, _ := p.Secret(id)
	return fmt.Sprintf("%d.%d", p.manifest.Locks, info.Rotated.UnixNano())
}

// UnboundError means that a preset would send a secret somewhere that its value was not entered for.
type UnboundError struct {
	Secret SecretID
	Origin string
	Bound  []string
}

func (e *UnboundError) Error() string {
	return fmt.Sprintf("secret %s is bound to %s, not to %s", e.Secret, cmp.Or(strings.Join(e.Bound, ", "), "no origin"), e.Origin)
}

func checkBinding(id SecretID, info keychain.Info, p *kind.Preset) error {
	for _, target := range p.Rules.Targets() {
		if !target.Related && !slices.Contains(info.Origins, target.Name) {
			return &UnboundError{Secret: id, Origin: target.Name, Bound: info.Origins}
		}
	}
	return nil
}

func missingSecret(id SecretID) error {
	return fmt.Errorf("secret %s is %w; the user can add it with `warden secret add %s`", id, keychain.ErrMissing, id.Args())
}

// ErrEnvRequired means that a call depends on the environment, and none is chosen.
var ErrEnvRequired = errors.New("differs by environment, and none is chosen")

// valueFor returns the value that user, in its environment, means by name.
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
	store := p.store.Snapshot()
	return func(id SecretID) error {
		entry, err := store.Get(id.Key())
		if err == nil && len(entry.Command) > 0 {
			_, err = exec.LookPath(entry.Command[0])
		}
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

func (p *Policy) read(id SecretID) (keychain.Entry, error) {
	entry, err := p.store.Get(id.Key())
	if errors.Is(err, keychain.ErrMissing) {
		err = missingSecret(id)
	}
	return entry, err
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
