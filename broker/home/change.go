package home

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/keychain"
	"github.com/warden/warden/keychain/lockfile"
)

// A tx is one change in the making. Nothing is written until commit.
type tx struct {
	*Policy
	// lost says why the manifest had to be started afresh, if it had.
	lost error
	// stored is for reading secrets, and decrypts the file store once.
	stored  *keychain.Store
	unlocks bool
	files   map[string][]byte          // by path in the home; nil removes the file
	entries map[string]*keychain.Entry // secrets as they will be; nil if there is none
	dirty   map[string]bool            // which of entries to write
	// notes tell the person what came with the change.
	notes []string
}

func (t *tx) notef(format string, args ...any) {
	t.notes = append(t.notes, fmt.Sprintf(format, args...))
}

// exclusively runs f while no other process changes the home.
func (h *Home) exclusively(f func() error) error {
	return lockfile.With(h.Path(lockFile), 15*time.Second, f)
}

// begin needs the lock. It first finishes, or discards, a change whose process died.
func (h *Home) begin() (*tx, error) {
	store, r, err := h.openSettled()
	if err != nil {
		return nil, err
	}
	if err := h.publish(r); err != nil {
		return nil, err
	}
	t := &tx{
		stored: store.Snapshot(),
		files:  map[string][]byte{}, entries: map[string]*keychain.Entry{}, dirty: map[string]bool{},
	}
	m, err := h.readManifest(r)
	switch {
	case errors.Is(err, ErrNoManifest):
		m = newManifest()
		t.lost = h.whyLost(store, r)
	case err != nil:
		return nil, err
	}
	t.Policy = h.newPolicy(store, r, m)
	return t, nil
}

// whyLost returns the ErrNoManifest that best explains why no file matches r.
func (h *Home) whyLost(store *keychain.Store, r root) error {
	switch {
	case h.isVacated(store, r):
		return &VacatedError{Dir: h.Dir}
	case store.InOS() && r.Manifest == "":
		return ErrNotInKeychain
	default:
		return ErrNoManifest
	}
}

// An edit makes a change within a transaction.
type edit func(*tx) error

// unlessLost refuses to build on a manifest that was started afresh, which only a confirmation may do.
func unlessLost(apply edit) edit {
	return func(t *tx) error {
		if t.lost != nil {
			return t.lost
		}
		return apply(t)
	}
}

// prepare begins a transaction and applies a change to it. It needs the policy's lock file.
func (h *Home) prepare(apply edit) (*tx, error) {
	t, err := h.begin()
	if err != nil {
		return nil, err
	}
	t.manifest.Serial++
	return t, apply(t)
}

// change logs and commits what apply does, and returns the notes that it left.
func (h *Home) change(intent audit.Intent, apply edit) ([]string, error) {
	return h.changeEvenIfLost(intent, unlessLost(apply))
}

func (h *Home) changeEvenIfLost(intent audit.Intent, apply edit) (notes []string, err error) {
	intent.Client = cmp.Or(intent.Client, h.Actor)
	intent.Actor = h.Actor
	err = h.exclusively(func() error {
		t, err := h.prepare(apply)
		if err != nil {
			intent.Decision = audit.Refused
			_ = h.Log.Note(intent, failure(err)) // The refusal is the error to show.
			return err
		}
		ref, err := h.Log.Begin(intent, true)
		if err != nil {
			return err
		}
		err = t.commit()
		notes = t.notes
		if unlogged := h.Log.End(ref, failure(err)); unlogged != nil && err == nil {
			notes = append(notes, "The change was made, but "+unlogged.Error()+".")
		}
		return err
	})
	return notes, err
}

// changeUnlogged is change for a caller that has logged its intent, and will log the outcome.
func (h *Home) changeUnlogged(apply edit) error {
	return h.exclusively(func() error {
		t, err := h.prepare(unlessLost(apply))
		if err != nil {
			return err
		}
		return t.commit()
	})
}

func failure(err error) audit.Outcome {
	if err == nil {
		return audit.Outcome{}
	}
	return audit.Outcome{Code: "failed", Error: err.Error()}
}

// commit stages the new files, and then writes the root: that one write decides
// whether the change happened. A secret's item is whole by itself, so it goes first.
func (t *tx) commit() error {
	h := t.home
	data, err := json.Marshal(t.manifest, json.Deterministic(true))
	if err != nil {
		return err
	}
	t.files[manifestFile] = data
	if t.store.InOS() {
		t.files[locationFile] = []byte(h.Dir + "\n")
	}
	for name, content := range t.files {
		if err := h.stage(name, content); err != nil {
			return err
		}
	}
	t.root.Manifest = digest(data)
	if err := t.store.Batch(t.writeItems); err != nil {
		return err
	}
	if err := h.publish(t.root); err != nil {
		return err
	}
	if len(t.dirty) > 0 {
		if err := t.store.Sweep(slices.Collect(maps.Keys(t.dirty))...); err != nil {
			t.notef("Warning: pieces of an earlier value may remain in the keychain: %v.", err)
		}
	}
	return nil
}

func (t *tx) writeItems(store *keychain.Store) error {
	for name := range t.dirty {
		var err error
		if entry := t.entries[name]; entry == nil {
			err = store.Delete(name)
		} else {
			err = store.Put(name, *entry)
		}
		if err != nil {
			return err
		}
	}
	// Lock does not wait for a slow change, which must then not undo it.
	now, err := readRoot(store)
	if err != nil {
		return err
	}
	if now.Locked && !t.unlocks {
		t.root.Locked = true
	}
	return store.PutState(rootItem, t.root)
}
