package home

import (
	"fmt"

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

// isVacated reports whether r, which was read from store, is the root of a home that has left this folder.
func (f folder) isVacated(store *keychain.Store, r root) bool {
	return store.InOS() && r.Manifest != "" && f.isBare()
}

// checkNotVacated returns a VacatedError if the home has left its folder, or the store's error if it cannot tell.
func (s *storeAccess) checkNotVacated() error {
	if !s.folder.isBare() {
		return nil
	}
	store, r, err := s.open()
	if err != nil {
		return err
	}
	if s.folder.isVacated(store, r) {
		return &VacatedError{Dir: s.folder.dir}
	}
	return nil
}
