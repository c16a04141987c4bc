package home

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/keychain"
	"github.com/warden/warden/preset"
)

// secret returns a value's entry, or nil. The store is the truth: the manifest's
// copy is put right from it, as after a crash or a lost manifest.
func (t *tx) secret(id SecretID) (*keychain.Entry, error) {
	if entry, ok := t.entries[id.Key()]; ok {
		return entry, nil
	}
	entry, err := t.stored.Get(id.Key())
	if errors.Is(err, keychain.ErrMissing) {
		t.entries[id.Key()] = nil
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	t.listSecret(id, &entry)
	return &entry, nil
}

func (t *tx) listSecret(id SecretID, entry *keychain.Entry) {
	t.entries[id.Key()] = entry
	t.manifest.Secrets[id.Key()] = entry.Info
	t.index.addSpelling(id)
}

// recoverSecrets lists again every value that the store holds, if the manifest was lost.
func (t *tx) recoverSecrets() error {
	if t.lost == nil {
		return nil
	}
	return t.listStoredSecrets()
}

func (t *tx) listStoredSecrets() error {
	keys, err := t.stored.Names()
	for _, key := range keys {
		_, unreadable := t.secret(parseKey(key))
		err = errors.Join(err, unreadable)
	}
	t.index = t.manifest.newIndex()
	return err
}

func (t *tx) putSecret(id SecretID, entry keychain.Entry) {
	t.listSecret(id, &entry)
	t.dirty[id.Key()] = true
}

// SecretChange is a change to one value.
type SecretChange struct {
	SecretID
	// Value is unset if Describe gives a command, or the value stays.
	Value keychain.Secret
	// Origins are added to the binding.
	Origins []string
	// Describe, if set, changes the rest of the value's Info.
	Describe func(*keychain.Info)
	// ApprovedAt is set for an agent's change, and is the value's stamp when a person approved it. The change needs
	// that stamp to hold, and the home to be unlocked. The broker's pipeline has logged it, so the home does not.
	ApprovedAt string
}

func (h *Home) changeSecret(action string, c SecretChange, edit func(*tx) error) ([]string, error) {
	if err := preset.CheckName(c.Name); err != nil {
		return nil, err
	}
	if c.ApprovedAt == "" {
		intent := audit.Intent{Action: action, Secret: c.Name, Env: c.Env, Target: strings.Join(c.Origins, " ")}
		return h.change(intent, edit)
	}
	return nil, h.changeUnlogged(func(t *tx) error {
		if t.Locked() || t.SecretStamp(c.SecretID) != c.ApprovedAt {
			return errors.New("the secret or the lock changed after the user approved")
		}
		return edit(t)
	})
}

// CheckNew says whether id could be added.
func (p *Policy) CheckNew(id SecretID) error {
	for _, other := range p.index.spellings[strings.ToLower(id.Name)] {
		// Windows would take two spellings for one item.
		if other.Name != id.Name || other.Env == id.Env {
			return fmt.Errorf("secret %s %w; replace its value with `warden secret rotate %s`", other, ErrSecretExists, other.Args())
		}
	}
	return nil
}

// ErrSecretExists is the refusal to overwrite.
var ErrSecretExists = errors.New("already exists")

// CheckPresent says whether id is there to be changed.
func (p *Policy) CheckPresent(id SecretID) error {
	if _, ok := p.Secret(id); ok {
		return nil
	}
	if envs := p.index.envsOf[id.Name]; len(envs) > 0 && id.Env == "" {
		return fmt.Errorf("secret %s has values only for environments; give --env with one of %s", id.Name, strings.Join(sortedSet(envs), ", "))
	}
	return fmt.Errorf("there is no secret %s; `warden secret list` shows them, and `warden secret add %s` makes one", id, id.Args())
}

// present lets an item that cannot be read count, since that is just what a rotation or removal mends.
func (t *tx) present(id SecretID) error {
	_, unreadable := t.secret(id)
	if err := t.CheckPresent(id); err != nil {
		return cmp.Or(unreadable, err)
	}
	return nil
}

func (t *tx) add(c SecretChange) error {
	if _, listed := t.Secret(c.SecretID); !listed {
		if _, err := t.secret(c.SecretID); err != nil {
			return err
		}
	}
	if err := t.CheckNew(c.SecretID); err != nil {
		return err
	}
	t.enter(c)
	_, plain := t.Secret(SecretID{Name: c.Name})
	if plain && (c.Env != "" || t.Varies(c.Name)) {
		t.notef("No call uses the plain value of %s while it has a value for an environment.", c.Name)
	}
	return nil
}

func (t *tx) enter(c SecretChange) {
	info, _ := t.Secret(c.SecretID)
	info.Origins, info.Rotated = sortedSet(slices.Concat(info.Origins, c.Origins)), time.Now().UTC()
	if len(info.Origins) == 0 {
		if users := t.Users(c.Name); len(users) > 0 {
			info.Origins = firstBinding(c.SecretID, t.manifest.Presets[users[0]].Bindings)
		}
	}
	if info.Command, info.FirstLine = nil, false; c.Describe != nil {
		c.Describe(&info)
	}
	t.putSecret(c.SecretID, keychain.Entry{Info: info, Value: c.Value})
	if len(info.Command) > 0 {
		t.notef("Secret %s is read from %q.", c.SecretID, info.Command)
	} else {
		t.notef("Stored %s in %s.", c.SecretID, t.store)
	}
	t.noteBinding(c.SecretID)
}

// AddSecret stores a new value. With no origins, its first preset binds it.
func (h *Home) AddSecret(c SecretChange) ([]string, error) {
	return h.changeSecret("secret.add", c, func(t *tx) error { return t.add(c) })
}

// ImportSecrets adds each value that is new, in one change, and returns those that were not.
func (h *Home) ImportSecrets(changes []SecretChange) (kept []SecretID, err error) {
	var names []string
	for _, c := range changes {
		names = append(names, c.Key())
	}
	_, err = h.change(audit.Intent{Action: "secret.import", Detail: strings.Join(names, ", ")}, func(t *tx) error {
		for _, c := range changes {
			if err := preset.CheckName(c.Name); err != nil {
				return err
			}
			// A value for one environment would take the place of a plain one that is in use.
			if _, plain := t.Secret(SecretID{Name: c.Name}); plain && !t.Varies(c.Name) {
				kept = append(kept, c.SecretID)
				continue
			}
			err := t.add(c)
			if errors.Is(err, ErrSecretExists) {
				kept = append(kept, c.SecretID)
			} else if err != nil {
				return err
			}
		}
		return nil
	})
	return kept, err
}

// RotateSecret replaces a value.
func (h *Home) RotateSecret(c SecretChange) ([]string, error) {
	return h.changeSecret("secret.rotate", c, func(t *tx) error {
		err := t.present(c.SecretID)
		if err == nil {
			t.enter(c)
		}
		return err
	})
}

// DescribeSecret changes a value's tags or note.
func (h *Home) DescribeSecret(c SecretChange) ([]string, error) {
	return h.changeSecret("secret.edit", c, func(t *tx) error {
		entry, err := t.secret(c.SecretID)
		if err != nil || entry == nil {
			return cmp.Or(err, t.CheckPresent(c.SecretID), missingSecret(c.SecretID))
		}
		c.Describe(&entry.Info)
		t.putSecret(c.SecretID, *entry)
		t.notef("Changed %s.", c.SecretID)
		return nil
	})
}

// RemoveSecret deletes a value, and notes the presets that this breaks.
func (h *Home) RemoveSecret(c SecretChange) ([]string, error) {
	return h.changeSecret("secret.remove", c, func(t *tx) error {
		if err := t.present(c.SecretID); err != nil {
			return errors.Join(err, t.store.Sweep()) // an interrupted add or remove leaves pieces and no secret
		}
		t.entries[c.Key()] = nil
		t.dirty[c.Key()] = true
		delete(t.manifest.Secrets, c.Key())
		t.notef("Removed %s.", c.SecretID)
		users := strings.Join(t.Users(c.Name), ", ")
		switch {
		case users == "" || c.Env == "" && t.Varies(c.Name):
		case t.ShadowsPlain(c.SecretID):
			t.notef("These presets now use its plain value: %s.", users)
		default:
			t.notef("These presets will not work until it is added again: %s.", users)
		}
		return nil
	})
}

// SaveSuccessor stores the value that an upstream gave in exchange for an entry's last one. It does nothing if a
// person has removed or replaced the secret meanwhile. The manifest stays as it is, since no policy has changed, and
// other servers' access tokens are still good.
func (h *Home) SaveSuccessor(id SecretID, renewed keychain.Entry) error {
	return h.exclusively(func() error {
		store, err := h.knownStore()
		if err != nil {
			return err
		}
		stored, err := store.Get(id.Key())
		if errors.Is(err, keychain.ErrMissing) {
			return nil
		}
		if err != nil || !stored.Rotated.Equal(renewed.Rotated) {
			return err
		}
		stored.Value = renewed.Value
		return store.Put(id.Key(), stored)
	})
}
