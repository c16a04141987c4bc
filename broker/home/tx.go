package home

import (
	"errors"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/warden/warden/keychain"
)

// A tx is one change in the making. Nothing is written until commit.
type tx struct {
	// Policy is the transaction's own copy, which edits change.
	*Policy
	// lost says why the manifest had to be started afresh, or is nil.
	lost error
	// snapshot is for reading secrets. It decrypts the file store only once.
	snapshot *keychain.Store
	// unlocks is set by the one change that may lift a lock.
	unlocks bool
	// files are what is to be written, by path in the home. Nil content removes the file.
	files map[string][]byte
	// entries are the secrets that were read or changed, as they will be. Nil means that there is none.
	entries map[string]*keychain.Entry
	// changed says which of entries are to be written.
	changed map[string]bool
	effects []Effect
}

// begin starts a transaction. It first finishes, or discards, a change whose process died.
// The caller must hold the policy's lock file.
func begin(h *Home) (*tx, error) {
	store, r, err := h.store.openSettled()
	if err != nil {
		return nil, err
	}
	if err := h.folder.publish(r); err != nil {
		return nil, err
	}
	t := &tx{
		snapshot: store.Snapshot(),
		files:    map[string][]byte{},
		entries:  map[string]*keychain.Entry{},
		changed:  map[string]bool{},
	}
	m, err := h.folder.readManifest(r)
	if errors.Is(err, ErrNoManifest) {
		m = newManifest()
		t.lost = h.folder.whyLost(store, r)
	} else if err != nil {
		return nil, err
	}
	t.Policy = newPolicy(h, store, r, m)
	return t, nil
}

// whyLost returns the ErrNoManifest that best explains why no file matches r.
func (f folder) whyLost(store *keychain.Store, r root) error {
	switch {
	case f.isVacated(store, r):
		return &VacatedError{Dir: f.dir}
	case store.InOS() && r.Manifest == "":
		return ErrNotInKeychain
	default:
		return ErrNoManifest
	}
}

func (t *tx) note(effect Effect) { t.effects = append(t.effects, effect) }

// commit stages the new files, and then writes the root. That one write decides whether the change happened.
func (t *tx) commit() error {
	f := t.home.folder
	data, err := json.Marshal(t.manifest, json.Deterministic(true))
	if err != nil {
		return err
	}
	t.files[manifestFile] = data
	if t.store.InOS() {
		t.files[locationFile] = []byte(f.dir + "\n")
	}
	for name, content := range t.files {
		if err := f.stage(name, content); err != nil {
			return err
		}
	}
	t.root.Manifest = digest(data)
	t.addSealingKey()
	if err := t.store.Batch(t.writeItems); err != nil {
		return err
	}
	if err := f.publish(t.root); err != nil {
		return err
	}
	t.sweep()
	t.noteFingerprints()
	return nil
}

// writeItems writes the secrets and then the root. A secret's item is whole by itself, so it can go first.
func (t *tx) writeItems(store *keychain.Store) error {
	for name := range t.changed {
		if err := writeEntry(store, name, t.entries[name]); err != nil {
			return err
		}
	}
	// Lock does not wait for a slow change, which must then not undo it.
	current, err := readRoot(store)
	if err != nil {
		return err
	}
	if current.Locked && !t.unlocks {
		t.root.Locked = true
	}
	return store.PutState(rootItem, t.root)
}

func writeEntry(store *keychain.Store, name string, entry *keychain.Entry) error {
	if entry == nil {
		return store.Delete(name)
	}
	return store.Put(name, *entry)
}

// sweep removes what interrupted writes of the changed secrets left in the keychain.
func (t *tx) sweep() {
	if len(t.changed) == 0 {
		return
	}
	names := slices.Collect(maps.Keys(t.changed))
	if err := t.store.Sweep(names...); err != nil {
		t.note(Effect{Type: PiecesRemain, Detail: err.Error()})
	}
}
