package home

import (
	"errors"
	"fmt"
	"time"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/keychain"
	"github.com/warden/warden/keychain/lockfile"
	"github.com/warden/warden/preset"
)

// RefreshSecret lets exchange trade a refresh token for its successor. Such a
// token works once, so processes take turns, and each reads it afresh.
func (p *Policy) RefreshSecret(name string, user *preset.Preset, exchange func(keychain.Secret) (keychain.Secret, bool, error)) error {
	h, key := p.home, p.Resolve(name, user.Env()).key()
	return lockfile.With(h.Path("refresh-"+digest([]byte(key))[:16]+".lock"), 30*time.Second, func() error {
		if err := h.saveRefreshed(key); err != nil {
			return err
		}
		id, entry, err := p.readBound(name, user)
		if err != nil {
			return err
		}
		if len(entry.Command) > 0 {
			return fmt.Errorf("secret %s comes from a command, so its successor could not be saved; the user must store it in Warden", id)
		}
		if entry.Value, err = p.valueUnlessLocked(id, entry); err != nil {
			return err
		}
		var changed bool
		if entry.Value, changed, err = exchange(entry.Value); err != nil || !changed {
			return err
		}
		// Held in memory until the store has it, since there is no other copy.
		h.unsaved.Store(key, entry)
		_ = h.Log.Note(audit.Intent{Action: "secret.refresh", Client: h.Actor, Secret: name, Env: id.Env, Preset: user.Name}, audit.Outcome{}) // saving matters more
		return h.saveRefreshed(key)
	})
}

// saveRefreshed leaves the manifest alone: no policy has changed, and other servers' access tokens stay good.
func (h *Home) saveRefreshed(name string) error {
	held, _ := h.unsaved.Load(name)
	entry, ok := held.(keychain.Entry)
	if !ok {
		return nil
	}
	err := h.exclusively(func() error {
		store, err := h.knownStore()
		if err != nil {
			return err
		}
		now, err := store.Get(name)
		if errors.Is(err, keychain.ErrMissing) || err == nil && !now.Rotated.Equal(entry.Rotated) {
			return nil // a person has removed or replaced it meanwhile
		}
		if now.Value = entry.Value; err != nil {
			return err
		}
		return store.Put(name, now)
	})
	if err != nil {
		return fmt.Errorf("the new value of secret %s is not saved yet, and is lost if this process ends: %w", name, err)
	}
	h.unsaved.Delete(name)
	return nil
}

func (h *Home) saveAllRefreshed() (err error) {
	for name := range h.unsaved.Range {
		err = errors.Join(err, h.saveRefreshed(fmt.Sprint(name)))
	}
	return err
}
