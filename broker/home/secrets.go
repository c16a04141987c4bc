package home

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/keychain"
	"github.com/warden/warden/preset"
)

// SecretListing describes a secret. It has no place for a value.
type SecretListing struct {
	Name string `json:"name"`
	keychain.Info
	Presets []string `json:"presets"`
}

// Secrets lists the secrets by name.
func (p *Policy) Secrets() []SecretListing {
	users := p.manifest.users()
	var all []SecretListing
	for _, name := range slices.Sorted(maps.Keys(p.manifest.Secrets)) {
		all = append(all, SecretListing{Name: name, Info: p.manifest.Secrets[name], Presets: users[name]})
	}
	return all
}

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

// HasSecret reports whether there is a secret called name.
func (p *Policy) HasSecret(name string) bool {
	_, ok := p.manifest.Secrets[name]
	return ok
}

// UnboundError means that a preset would send a secret somewhere that its value was not entered for.
type UnboundError struct {
	Secret, Origin string
	Bound          []string
}

func (e *UnboundError) Error() string {
	return fmt.Sprintf("secret %s is bound to %s, not to %s", e.Secret, cmp.Or(strings.Join(e.Bound, ", "), "no origin"), e.Origin)
}

func checkBinding(name string, info keychain.Info, p *preset.Preset) error {
	for _, origin := range p.Origins() {
		if !slices.Contains(info.Origins, origin) {
			return &UnboundError{Secret: name, Origin: origin, Bound: info.Origins}
		}
	}
	return nil
}

func missingSecret(name string) error {
	return fmt.Errorf("secret %s is %w; the user can add it with `warden secret add %[1]s`", name, keychain.ErrMissing)
}

// CheckSecrets says, without reading them, whether user's secrets are there and may go where it sends them.
func (p *Policy) CheckSecrets(user *preset.Preset) error {
	for _, name := range user.Secrets() {
		info, ok := p.manifest.Secrets[name]
		if !ok {
			return missingSecret(name)
		}
		if err := checkBinding(name, info, user); err != nil {
			return err
		}
	}
	return nil
}

// CheckStored says whether the store really holds a secret that is listed.
func (p *Policy) CheckStored(secret SecretListing) error {
	_, err := p.store.Get(secret.Name)
	return err
}

// SecretsStamp changes when a person replaces one of user's secrets.
func (p *Policy) SecretsStamp(user *preset.Preset) (stamp string) {
	for _, name := range user.Secrets() {
		stamp += fmt.Sprint(" ", p.manifest.Secrets[name].Rotated.UnixNano())
	}
	return stamp
}

// ReadSecret returns a value for user to send, if the binding stored with the value allows it.
func (p *Policy) ReadSecret(name string, user *preset.Preset) (keychain.Secret, error) {
	entry, err := p.readEntry(name, user)
	return entry.Value, err
}

func (p *Policy) readEntry(name string, user *preset.Preset) (keychain.Entry, error) {
	entry, err := p.store.Get(name)
	if errors.Is(err, keychain.ErrMissing) {
		err = missingSecret(name)
	}
	if err == nil {
		err = checkBinding(name, entry.Info, user)
	}
	if err != nil {
		return keychain.Entry{}, err
	}
	return entry, nil
}

// secret returns the entry called name, or nil. The store is the truth: the
// manifest's copy is put right from it, as after a crash or a lost manifest.
func (t *tx) secret(name string) (*keychain.Entry, error) {
	if entry, ok := t.entries[name]; ok {
		return entry, nil
	}
	entry, err := t.store.Get(name)
	if errors.Is(err, keychain.ErrMissing) {
		t.entries[name] = nil
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	t.entries[name], t.manifest.Secrets[name] = &entry, entry.Info
	return &entry, nil
}

func (t *tx) putSecret(name string, entry keychain.Entry) {
	t.entries[name], t.dirty[name], t.manifest.Secrets[name] = &entry, true, entry.Info
}

// bind ties p's secrets to its service if it is their first preset, and otherwise checks that they are.
func (t *tx) bind(p *preset.Preset) error {
	for _, name := range p.Secrets() {
		switch entry, err := t.secret(name); {
		case err != nil:
			return err
		case entry == nil:
			t.notef("Secret %s does not exist yet; add it with `warden secret add %[1]s`.", name)
		case len(entry.Origins) == 0:
			entry.Origins = p.Binding()
			t.putSecret(name, *entry)
			t.noteBinding(name)
		default:
			if err := checkBinding(name, entry.Info, p); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *tx) noteBinding(name string) {
	if origins := t.manifest.Secrets[name].Origins; len(origins) > 0 {
		t.notef("Secret %s is bound to %s.", name, strings.Join(origins, ", "))
	}
}

// ErrSecretExists is the refusal to overwrite.
var ErrSecretExists = errors.New("already exists")

// SecretExists is the error for adding name a second time.
func SecretExists(name string) error {
	return fmt.Errorf("secret %s %w; replace its value with `warden secret rotate %[1]s`", name, ErrSecretExists)
}

// NoSuchSecret is the error for changing a secret that is not there.
func NoSuchSecret(name string) error {
	return fmt.Errorf("there is no secret %s; `warden secret list` shows them, and `warden secret add %[1]s` makes one", name)
}

func secretIntent(action, name string, origins []string) audit.Intent {
	return audit.Intent{Action: action, Secret: name, Host: strings.Join(origins, " ")}
}

// AddSecret stores a new secret. With no origins, its first preset binds it.
func (h *Home) AddSecret(name string, value keychain.Secret, origins []string) ([]string, error) {
	if err := preset.CheckName(name); err != nil {
		return nil, err
	}
	return h.change(secretIntent("secret.add", name, origins), func(t *tx) error {
		for other := range t.manifest.Secrets {
			if other != name && strings.EqualFold(other, name) { // Windows would take them for one
				return SecretExists(other)
			}
		}
		if entry, err := t.secret(name); err != nil {
			return err
		} else if entry != nil {
			return SecretExists(name)
		}
		t.enter(name, value, origins)
		return nil
	})
}

// RotateSecret replaces a secret's value, and binds it to origins as well.
func (h *Home) RotateSecret(name string, value keychain.Secret, origins []string) ([]string, error) {
	if err := preset.CheckName(name); err != nil {
		return nil, err
	}
	return h.change(secretIntent("secret.rotate", name, origins), func(t *tx) error {
		// An item that cannot be read is just what a rotation mends.
		if _, err := t.secret(name); !t.HasSecret(name) {
			return cmp.Or(err, NoSuchSecret(name))
		}
		t.enter(name, value, slices.Concat(t.manifest.Secrets[name].Origins, origins))
		return nil
	})
}

func (t *tx) enter(name string, value keychain.Secret, origins []string) {
	if users := t.manifest.users()[name]; len(origins) == 0 && len(users) > 0 {
		origins = t.manifest.Presets[users[0]].Binding
	}
	info := keychain.Info{Origins: slices.Compact(slices.Sorted(slices.Values(origins))), Rotated: time.Now().UTC()}
	t.putSecret(name, keychain.Entry{Info: info, Value: value})
	t.notef("Stored %s in %s.", name, t.store)
	t.noteBinding(name)
}

// RemoveSecret deletes a secret, and notes the presets that this breaks.
func (h *Home) RemoveSecret(name string) ([]string, error) {
	if err := preset.CheckName(name); err != nil {
		return nil, err
	}
	return h.change(secretIntent("secret.remove", name, nil), func(t *tx) error {
		if _, err := t.secret(name); !t.HasSecret(name) {
			return cmp.Or(err, NoSuchSecret(name))
		}
		t.entries[name], t.dirty[name] = nil, true
		delete(t.manifest.Secrets, name)
		t.notef("Removed %s.", name)
		if users := t.manifest.users()[name]; len(users) > 0 {
			t.notef("These presets will not work until it is added again: %s.", strings.Join(users, ", "))
		}
		return nil
	})
}
