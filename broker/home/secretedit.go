package home

import (
	"cmp"
	"errors"
	"strings"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/keychain"
	"github.com/warden/warden/preset"
)

// SecretChange is a change to one value.
type SecretChange struct {
	SecretID
	// Value is unset if Describe gives a command, or if the value stays.
	Value keychain.Secret
	// Origins are added to the binding.
	Origins []string
	// Describe, if set, changes the rest of the value's Info.
	Describe func(*keychain.Info)
	// ApprovedAt is set for an agent's change, and is the value's stamp when a person approved it. The change needs
	// that stamp to hold, and the home to be unlocked. The broker's pipeline has logged it, so the home does not.
	ApprovedAt string
}

// AddSecret stores a new value. With no origins, its first preset binds it.
func (h *Home) AddSecret(c SecretChange) ([]Effect, error) {
	return h.changeSecret("secret.add", c, (*tx).addSecret)
}

// RotateSecret replaces a value.
func (h *Home) RotateSecret(c SecretChange) ([]Effect, error) {
	return h.changeSecret("secret.rotate", c, (*tx).rotateSecret)
}

// DescribeSecret changes a value's tags or note.
func (h *Home) DescribeSecret(c SecretChange) ([]Effect, error) {
	return h.changeSecret("secret.edit", c, (*tx).describeSecret)
}

// RemoveSecret deletes a value. Its effects name the presets that this breaks.
func (h *Home) RemoveSecret(c SecretChange) ([]Effect, error) {
	return h.changeSecret("secret.remove", c, (*tx).removeSecret)
}

func (h *Home) changeSecret(action string, c SecretChange, apply func(*tx, SecretChange) error) ([]Effect, error) {
	if err := preset.CheckName(c.Name); err != nil {
		return nil, err
	}
	if c.ApprovedAt == "" {
		intent := audit.Intent{Action: action, Secret: c.Name, Env: c.Env, Target: strings.Join(c.Origins, " ")}
		return h.change(intent, func(t *tx) error { return apply(t, c) })
	}
	err := h.changeUnlogged(func(t *tx) error {
		if t.Locked() || t.SecretStamp(c.SecretID) != c.ApprovedAt {
			return errors.New("the secret or the lock changed after the user approved")
		}
		return apply(t, c)
	})
	return nil, err
}

// ImportSecrets adds each value that is new, in one change, and returns those that it left as they were.
func (h *Home) ImportSecrets(changes []SecretChange) (kept []SecretID, err error) {
	var names []string
	for _, c := range changes {
		if err := preset.CheckName(c.Name); err != nil {
			return nil, err
		}
		names = append(names, c.Key())
	}
	intent := audit.Intent{Action: "secret.import", Detail: strings.Join(names, ", ")}
	_, err = h.change(intent, func(t *tx) error {
		for _, c := range changes {
			added, err := t.importSecret(c)
			if err != nil {
				return err
			}
			if !added {
				kept = append(kept, c.SecretID)
			}
		}
		return nil
	})
	return kept, err
}

func (t *tx) importSecret(c SecretChange) (added bool, err error) {
	// A value for one environment would take the place of a plain one that is in use.
	if t.hasPlain(c.Name) && !t.Varies(c.Name) {
		return false, nil
	}
	err = t.addSecret(c)
	if _, isThere := errors.AsType[*SecretExistsError](err); isThere {
		return false, nil
	}
	return err == nil, err
}

func (t *tx) addSecret(c SecretChange) error {
	// A crash may have left a value in the store that the manifest does not list. Reading it lists it.
	if _, isListed := t.Secret(c.SecretID); !isListed {
		if _, err := t.secret(c.SecretID); err != nil {
			return err
		}
	}
	if err := t.CheckNew(c.SecretID); err != nil {
		return err
	}
	t.enterValue(c)
	varies := c.Env != "" || t.Varies(c.Name)
	if varies && t.hasPlain(c.Name) {
		t.note(Effect{Type: PlainValueUnused, Secret: SecretID{Name: c.Name}})
	}
	return nil
}

func (t *tx) rotateSecret(c SecretChange) error {
	if err := t.checkReplaceable(c.SecretID); err != nil {
		return err
	}
	t.enterValue(c)
	return nil
}

func (t *tx) describeSecret(c SecretChange) error {
	entry, err := t.secret(c.SecretID)
	if err != nil {
		return err
	}
	if entry == nil {
		return cmp.Or(t.CheckPresent(c.SecretID), missingSecret(c.SecretID))
	}
	c.Describe(&entry.Info)
	t.putSecret(c.SecretID, *entry)
	t.note(Effect{Type: SecretDescribed, Secret: c.SecretID})
	return nil
}

func (t *tx) removeSecret(c SecretChange) error {
	if err := t.checkReplaceable(c.SecretID); err != nil {
		// An interrupted add or remove leaves pieces and no secret.
		sweepErr := t.store.Sweep()
		return errors.Join(err, sweepErr)
	}
	t.deleteSecret(c.SecretID)
	t.note(Effect{Type: SecretRemoved, Secret: c.SecretID})

	users := t.Users(c.Name)
	wasUnusedPlain := c.Env == "" && t.Varies(c.Name)
	if len(users) == 0 || wasUnusedPlain {
		return nil
	}
	if t.ShadowsPlain(c.SecretID) {
		t.note(Effect{Type: PresetsUsePlainValue, List: users})
	} else {
		t.note(Effect{Type: PresetsLackSecret, List: users})
	}
	return nil
}

// SaveSuccessor stores the value that an upstream gave in exchange for an entry's last one. It does nothing if a
// person has removed or replaced the secret meanwhile. The manifest stays as it is, since no policy has changed, and
// other servers' access tokens are still good.
func (h *Home) SaveSuccessor(id SecretID, renewed keychain.Entry) error {
	return h.folder.exclusively(func() error {
		store, err := h.store.known()
		if err != nil {
			return err
		}
		stored, err := store.Get(id.Key())
		if errors.Is(err, keychain.ErrMissing) {
			return nil
		}
		if err != nil {
			return err
		}
		if !stored.Rotated.Equal(renewed.Rotated) {
			return nil
		}
		stored.Value = renewed.Value
		return store.Put(id.Key(), stored)
	})
}
