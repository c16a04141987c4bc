// Package home is one Warden home: the policy that a person confirmed, and the only ways to change it.
//
// Anyone can edit a file, so none is trusted by itself. The root of trust is an item in the secret store. It holds the
// digest of the manifest, which holds the settings, the keys, the bindings and the digest of each preset.
//
// Start with policy.go, which reads the policy, and change.go, which every change goes through.
package home

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/keychain/lockfile"
)

// Home is safe for many goroutines, and its folder for many processes.
type Home struct {
	// Dir is the real path, which also names the home in the keychain.
	Dir string
	// Kinds are those that its presets can have.
	Kinds kind.Set
	// Actor is who the log says makes changes.
	Actor string

	Log *audit.Log
	// Anchor ties Log to the store.
	Anchor *LogAnchor
	// Logins is where the daemon keeps its browsers' logins.
	Logins Item

	folder  folder
	store   *storeAccess
	presets *presetFiles
	cache   policyCache
}

// DefaultDir returns the home of a user who names none.
func DefaultDir() (string, error) {
	config, err := os.UserConfigDir()
	if err != nil {
		return "", err
	}
	return filepath.Join(config, "warden"), nil
}

// Open opens the home at dir, and makes the folder if need be. It does not touch the store.
func Open(dir string, kinds kind.Set) (*Home, error) {
	f, err := openFolder(dir)
	if err != nil {
		return nil, fmt.Errorf("opening the home: %w", err)
	}
	store := newStoreAccess(f)
	h := &Home{
		Dir:     f.dir,
		Kinds:   kinds,
		Log:     audit.New(f.path(logFile), lockfile.New),
		Logins:  Item{store: store, name: loginsItem},
		folder:  f,
		store:   store,
		presets: &presetFiles{folder: f, kinds: kinds},
		cache:   policyCache{manifestPath: f.path(manifestFile)},
	}
	h.Anchor = &LogAnchor{home: h, saved: savedAnchor{store: store}}
	return h, nil
}

// Path returns the place of a file in the home.
func (h *Home) Path(name ...string) string { return h.folder.path(name...) }

// Close anchors what this process has logged.
func (h *Home) Close() error {
	var err error
	if !h.store.givenUp.Load() {
		err = h.Anchor.Advance()
	}
	return errors.Join(err, h.Log.Close())
}
