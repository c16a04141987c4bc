package home

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/keychain"
)

// MovedError means that the keychain holds this home's items under the path that the home had before.
type MovedError struct{ From, To string }

func (e *MovedError) Error() string {
	return fmt.Sprintf("this home was moved from %s to %s, and the keychain still holds its secrets under the old path",
		e.From, e.To)
}

// ErrNotInKeychain is the ErrNoManifest of a home that the keychain does not know, and whose old path is not known.
var ErrNotInKeychain = fmt.Errorf("%w, since the keychain has no record of a home at this path", ErrNoManifest)

// checkNotMoved returns a MovedError if the keychain knows this home by another path.
func (h *Home) checkNotMoved() error {
	for _, place := range h.formerPlaces() {
		r, err := readRoot(keychain.OS(place))
		if err != nil {
			return err
		}
		if h.isVouchedBy(r) {
			return &MovedError{From: place, To: h.Dir}
		}
	}
	return nil
}

// formerPlaces guesses the real paths that the home may have had. Nothing here is trusted.
func (h *Home) formerPlaces() []string {
	places := withLinksUndone(h.named)
	if recorded, err := readSmall(h.Path(locationFile)); err == nil {
		places = append(places, strings.TrimRight(string(recorded), "\r\n"))
	}
	if usual, err := DefaultDir(); err == nil {
		places = append(places, withLinksUndone(usual)...)
	}
	return slices.DeleteFunc(sortedSet(places), func(place string) bool {
		return place == h.Dir || h.isAnotherHome(place)
	})
}

// withLinksUndone returns each real path that path had, if its last links were once folders.
func withLinksUndone(path string) []string {
	places := []string{path}
	rest := ""
	for path != filepath.Dir(path) {
		rest = filepath.Join(filepath.Base(path), rest)
		path = filepath.Dir(path)
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			places = append(places, filepath.Join(resolved, rest))
		}
	}
	return places
}

// isAnotherHome reports whether a different home is in use at place, as when this one is a copy of it.
func (h *Home) isAnotherHome(place string) bool {
	resolved, err := filepath.EvalSymlinks(place)
	if err != nil || resolved == h.Dir {
		return false
	}
	_, err = os.Lstat(filepath.Join(place, manifestFile))
	return err == nil
}

// isVouchedBy reports whether r is the root of this home's files.
func (h *Home) isVouchedBy(r root) bool {
	for _, path := range []string{h.Path(manifestFile), h.Path(stagingDir, manifestFile)} {
		if data, err := readRegular(path); err == nil && digest(data) == r.Manifest {
			return true
		}
	}
	return false
}

// InitMoved moves this home's keychain items from its former path to its present one.
// It deletes nothing until all is copied, so after a failure it can be run again.
func (h *Home) InitMoved(from string) (notes []string, err error) {
	if keyFile, _ := h.KeyFile(); keyFile != "" {
		return nil, errors.New("this home keeps its secrets in an encrypted file, which moves with it")
	}
	old, err := h.formerStore(from)
	if err != nil {
		return nil, err
	}
	var names []string
	err = h.exclusively(func() (err error) {
		names, err = h.copyItems(old, keychain.OS(h.Dir))
		return err
	})
	if err != nil {
		return nil, err
	}
	notes, err = h.change(audit.Intent{Action: "init", Detail: "moved from " + from}, func(t *tx) error {
		t.notef("Moved this home's keychain items to its new path. Restart any server that runs on it.")
		return t.listStoredSecrets()
	})
	if err != nil {
		return nil, err
	}
	return notes, deleteItems(old, names)
}

// formerStore returns the items of the home that was at from.
func (h *Home) formerStore(from string) (*keychain.Store, error) {
	from, err := filepath.Abs(from)
	if err != nil {
		return nil, err
	}
	if h.isAnotherHome(from) {
		return nil, fmt.Errorf("a home is still in use at %s, and would lose its secrets", from)
	}
	for _, place := range withLinksUndone(from) {
		store := keychain.OS(place)
		r, err := readRoot(store)
		if err != nil {
			return nil, err
		}
		if r.Manifest != "" && place != h.Dir {
			return store, nil
		}
	}
	return nil, fmt.Errorf("the keychain has no record of another home at %s", from)
}

// copyItems copies what old holds, overwrites no secret, and returns the names of the secrets.
func (h *Home) copyItems(old, store *keychain.Store) ([]string, error) {
	oldRoot, err := readRoot(old)
	if err != nil {
		return nil, err
	}
	r, err := readRoot(store)
	if err != nil {
		return nil, err
	}
	// If the home was confirmed afresh at its new path, that stands, and only the secrets are brought.
	sameFiles := h.isVouchedBy(oldRoot)
	if !sameFiles && h.hasManifest() && !h.isVouchedBy(r) {
		return nil, errors.New("the keychain's record of that path does not match this home's files; check the path. " +
			"If it is right, run `warden confirm` first")
	}
	names, err := old.Names()
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if err := copySecret(old, store, name); err != nil {
			return nil, err
		}
	}
	if sameFiles {
		if err := errors.Join(copyState(old, store, anchorItem), copyState(old, store, sessionsItem)); err != nil {
			return nil, err
		}
		r.Manifest = oldRoot.Manifest
	}
	r.Locked = r.Locked || oldRoot.Locked
	return names, store.PutState(rootItem, r)
}

func copySecret(old, store *keychain.Store, name string) error {
	entry, err := old.Get(name)
	if err != nil {
		return err
	}
	present, err := store.Get(name)
	if errors.Is(err, keychain.ErrMissing) {
		return store.Put(name, entry)
	}
	if err != nil {
		return err
	}
	if present.Value.Digest() != entry.Value.Digest() || !reflect.DeepEqual(present.Info, entry.Info) {
		id := parseKey(name)
		return fmt.Errorf("secret %s was added again since the move; run `warden secret remove %s` first", id, id.Args())
	}
	return nil
}

func copyState(old, store *keychain.Store, name string) error {
	var value jsontext.Value
	err := old.GetState(name, &value)
	if errors.Is(err, keychain.ErrMissing) {
		return nil
	}
	if err != nil {
		return err
	}
	return store.PutState(name, value)
}

// deleteItems removes the root last, since that is how a second try finds the rest.
func deleteItems(store *keychain.Store, secrets []string) error {
	for _, name := range secrets {
		if err := store.Delete(name); err != nil {
			return err
		}
	}
	if err := store.Sweep(); err != nil {
		return err
	}
	for _, name := range []string{anchorItem, sessionsItem, rootItem} {
		if err := store.DeleteState(name); err != nil {
			return err
		}
	}
	return nil
}
