package home

import (
	"errors"
	"fmt"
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
	const format = "this home was moved from %s to %s, and the keychain still holds its secrets under the old path"
	return fmt.Sprintf(format, e.From, e.To)
}

// ErrNotInKeychain is the ErrNoManifest of a home that the keychain does not know, and whose old path is not known.
var ErrNotInKeychain = fmt.Errorf("%w, since the keychain has no record of a home at this path", ErrNoManifest)

// ErrOtherHome means that the items under a home's supposed former path are not those of its files.
var ErrOtherHome = errors.New("the keychain's record of that path does not match this home's files")

// AddedAgainError means that a move would overwrite a value that was added at the home's new path.
type AddedAgainError struct{ Secret SecretID }

func (e *AddedAgainError) Error() string {
	return fmt.Sprintf("secret %s was added again since the move", e.Secret)
}

// checkNotMoved returns a MovedError if the keychain knows this home by another path.
func (f folder) checkNotMoved() error {
	for _, place := range f.formerPlaces() {
		r, err := readRoot(keychain.OS(place))
		if err != nil {
			return err
		}
		if f.isVouchedBy(r) {
			return &MovedError{From: place, To: f.dir}
		}
	}
	return nil
}

// formerPlaces guesses the real paths that the home may have had. Nothing here is trusted.
func (f folder) formerPlaces() []string {
	places := withLinksUndone(f.named)
	if recorded, err := readSmall(f.path(locationFile)); err == nil {
		places = append(places, strings.TrimRight(string(recorded), "\r\n"))
	}
	if usual, err := DefaultDir(); err == nil {
		places = append(places, withLinksUndone(usual)...)
	}
	return slices.DeleteFunc(sortedSet(places), func(place string) bool {
		return place == f.dir || f.isAnotherHome(place)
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
func (f folder) isAnotherHome(place string) bool {
	resolved, err := filepath.EvalSymlinks(place)
	if err != nil || resolved == f.dir {
		return false
	}
	return exists(filepath.Join(place, manifestFile))
}

// isVouchedBy reports whether r is the root of this home's files.
func (f folder) isVouchedBy(r root) bool {
	for _, path := range []string{f.path(manifestFile), f.path(stagingDir, manifestFile)} {
		if data, err := readRegular(path); err == nil && digest(data) == r.Manifest {
			return true
		}
	}
	return false
}

// InitMoved moves this home's keychain items from its former path to its present one.
// It deletes nothing until all is copied, so after a failure it can be run again.
func (h *Home) InitMoved(from string) ([]Effect, error) {
	keyFile, _ := h.KeyFile() // If store.toml has a fault, the change below reports it.
	if keyFile != "" {
		return nil, errors.New("this home keeps its secrets in an encrypted file, which moves with it")
	}
	place, err := h.folder.findFormerPlace(from)
	if err != nil {
		return nil, err
	}
	old := keychain.OS(place)
	// A lock that was taken at the old path while the keychain was out of reach is only a marker there.
	if exists(filepath.Join(place, markerFile)) {
		if err := h.store.pending.mark(); err != nil {
			return nil, err
		}
	}
	var secrets []string
	err = h.folder.exclusively(func() (err error) {
		secrets, err = h.folder.copyItems(old, keychain.OS(h.Dir))
		return err
	})
	if err != nil {
		return nil, err
	}
	effects, err := h.change(audit.Intent{Action: "init", Detail: "moved from " + from}, (*tx).listStoredSecrets)
	if err != nil {
		return nil, err
	}
	if err := deleteItems(old, secrets); err != nil {
		return nil, err
	}
	return effects, nil
}

// findFormerPlace returns the real path under which the keychain knows the home that was at from.
func (f folder) findFormerPlace(from string) (string, error) {
	from, err := filepath.Abs(from)
	if err != nil {
		return "", err
	}
	if f.isAnotherHome(from) {
		return "", fmt.Errorf("a home is still in use at %s, and would lose its secrets", from)
	}
	for _, place := range withLinksUndone(from) {
		r, err := readRoot(keychain.OS(place))
		if err != nil {
			return "", err
		}
		if r.Manifest != "" && place != f.dir {
			return place, nil
		}
	}
	return "", fmt.Errorf("the keychain has no record of another home at %s", from)
}

// copyItems copies what old holds, overwrites no secret, and returns the names of the secrets.
func (f folder) copyItems(old, store *keychain.Store) ([]string, error) {
	oldRoot, err := readRoot(old)
	if err != nil {
		return nil, err
	}
	r, err := readRoot(store)
	if err != nil {
		return nil, err
	}
	// If the home was confirmed afresh at its new path, that stands, and only the secrets are brought.
	sameFiles := f.isVouchedBy(oldRoot)
	if !sameFiles && f.hasManifest() && !f.isVouchedBy(r) {
		return nil, ErrOtherHome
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
		for _, name := range []string{anchorItem, loginsItem} {
			if err := copyState(old, store, name); err != nil {
				return nil, err
			}
		}
		r.Manifest = oldRoot.Manifest
	}
	r.Locked = r.Locked || oldRoot.Locked
	if err := store.PutState(rootItem, r); err != nil {
		return nil, err
	}
	return names, nil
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
		return &AddedAgainError{Secret: parseKey(name)}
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
	for _, name := range []string{anchorItem, loginsItem, rootItem} {
		if err := store.DeleteState(name); err != nil {
			return err
		}
	}
	return nil
}
