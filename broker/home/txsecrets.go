package home

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/warden/warden/keychain"
)

// secret returns a value's entry, or nil if there is none. The store is the truth, so this also puts the manifest's
// copy right, as after a crash or a lost manifest.
func (t *tx) secret(id SecretID) (*keychain.Entry, error) {
	if entry, ok := t.entries[id.Key()]; ok {
		return entry, nil
	}
	entry, err := t.snapshot.Get(id.Key())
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

func (t *tx) putSecret(id SecretID, entry keychain.Entry) {
	t.listSecret(id, &entry)
	t.changed[id.Key()] = true
}

func (t *tx) deleteSecret(id SecretID) {
	t.entries[id.Key()] = nil
	t.changed[id.Key()] = true
	delete(t.manifest.Secrets, id.Key())
}

// recoverSecrets lists again every value that the store holds, if the manifest was lost.
func (t *tx) recoverSecrets() error {
	if t.lost == nil {
		return nil
	}
	return t.listStoredSecrets()
}

func (t *tx) listStoredSecrets() error {
	keys, err := t.snapshot.Names()
	for _, key := range keys {
		_, readErr := t.secret(parseKey(key))
		err = errors.Join(err, readErr)
	}
	t.index = newIndex(t.manifest)
	return err
}

// checkReplaceable is CheckPresent, but a listed item that cannot be read passes. A rotation or removal mends it.
func (t *tx) checkReplaceable(id SecretID) error {
	_, readErr := t.secret(id)
	if err := t.CheckPresent(id); err != nil {
		return cmp.Or(readErr, err)
	}
	return nil
}

// enterValue stores a value that has just been given. This is the only way in which a binding can grow.
func (t *tx) enterValue(c SecretChange) {
	info, _ := t.Secret(c.SecretID)
	info.Rotated = time.Now().UTC()
	info.Origins = sortedSet(slices.Concat(info.Origins, c.Origins))
	users := t.Users(c.Name)
	if len(info.Origins) == 0 && len(users) > 0 {
		info.Origins = firstBinding(c.SecretID, t.manifest.Presets[users[0]].Bindings)
	}
	info.Command = nil
	info.FirstLine = false
	if c.Describe != nil {
		c.Describe(&info)
	}
	t.putSecret(c.SecretID, keychain.Entry{Info: info, Value: c.Value})

	if len(info.Command) > 0 {
		t.note(Effect{Type: SecretFromCommand, Secret: c.SecretID, List: info.Command})
	} else {
		t.note(Effect{Type: SecretStored, Secret: c.SecretID, Detail: t.Store()})
	}
	t.noteBinding(c.SecretID, info.Origins)
}
