package home

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/warden/warden/keychain"
)

// VacatedError means that the keychain knows a home at this path, and that none of its files is there. The home may
// have been moved. It then still needs its root and its anchor, so nothing that is done here may overwrite them.
type VacatedError struct{ Dir string }

func (e *VacatedError) Error() string {
	return fmt.Sprintf("the keychain has a record of a home at %s, but that home's files are gone from there", e.Dir)
}

// Unwrap makes it one of the cases of ErrNoManifest.
func (e *VacatedError) Unwrap() error { return ErrNoManifest }

// isBare reports whether the folder has none of the files that setting up a home, or changing it, leaves behind.
// A log or a lock does not count, since any command may write one.
func (h *Home) isBare() bool {
	// The staged files come first, so that a manifest is not missed while it is renamed into place.
	for _, name := range []string{stagingDir, manifestFile, locationFile, confirmedDir, secretsFile} {
		if _, err := os.Lstat(h.Path(name)); !errors.Is(err, fs.ErrNotExist) {
			return false
		}
	}
	return true
}

// isVacated reports whether r, which was read from store, is the root of a home that has left this folder.
func (h *Home) isVacated(store *keychain.Store, r root) bool {
	return store.InOS() && r.Manifest != "" && h.isBare()
}

// checkNotVacated returns a VacatedError if the home has left this folder, or the store's error if it cannot tell.
func (h *Home) checkNotVacated() error {
	if !h.isBare() {
		return nil
	}
	store, r, err := h.openStore()
	if err != nil {
		return err
	}
	if h.isVacated(store, r) {
		return &VacatedError{Dir: h.Dir}
	}
	return nil
}
