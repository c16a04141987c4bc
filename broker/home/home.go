// Package home is one Warden home: its files, the policy that a person
// confirmed, and the only ways to change it.
//
// Files can be edited by anyone, so none is trusted by itself. The root of
// trust is an item in the secret store. It holds the digest of the manifest,
// which holds the settings, the bindings and the digest of each preset.
package home

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/keychain"
	"github.com/warden/warden/keychain/lockfile"
)

// Files, relative to the home.
const (
	ConfigFile   = "config.toml"
	storeFile    = "store.toml"
	secretsFile  = "secrets.age"
	manifestFile = "manifest.json"
	logFile      = "audit.jsonl"
	presetsDir   = "presets"
	confirmedDir = "confirmed" // copies of what the manifest has digests of
	stagingDir   = "staged"
	lockFile     = "policy.lock"
	markerFile   = "locked"   // a lock that is not in the store yet
	locationFile = "location" // the real path at which a keychain home was last changed
)

// Home is safe for many goroutines, and its folder for many processes.
type Home struct {
	// Dir is the real path, which also names the home in the keychain.
	Dir string
	Log *audit.Log
	// Kinds are those that its presets can have.
	Kinds kind.Set
	// Actor is who the log says makes changes.
	Actor string

	// named is the path that the home was opened by, with its links.
	named string
	// pinned is set once a store is seen to hold the root, and is never swapped.
	pinned atomic.Pointer[keychain.Store]

	policyMu sync.Mutex
	cached   cachedPolicy
	// lastManifest is that of the last policy that could be read.
	lastManifest atomic.Pointer[manifest]

	pending pendingLock
	// skipAnchor keeps Close from waiting for a store that Lock has given up on.
	skipAnchor atomic.Bool

	presets sync.Map // name → *presetFile
}

// DefaultDir returns the home of a user who names none.
func DefaultDir() (string, error) {
	config, err := os.UserConfigDir()
	return filepath.Join(config, "warden"), err
}

// Open opens the home at dir, and makes the folder if need be. It does not touch the store.
func Open(dir string, kinds kind.Set) (*Home, error) {
	named, err := filepath.Abs(dir)
	if err == nil {
		err = os.MkdirAll(named, 0o700)
	}
	if err == nil {
		dir, err = filepath.EvalSymlinks(named)
	}
	if err != nil {
		return nil, fmt.Errorf("opening the home: %w", err)
	}
	// A folder with other things in it is not ours to close.
	if entries, err := os.ReadDir(dir); err == nil && len(entries) == 0 {
		if err := os.Chmod(dir, 0o700); err != nil { //nolint:gosec // a folder needs its search bit
			return nil, fmt.Errorf("opening the home: %w", err)
		}
	}
	h := &Home{Dir: dir, Log: audit.New(filepath.Join(dir, logFile), lockfile.New), Kinds: kinds, named: named}
	h.pending.marker = h.Path(markerFile)
	return h, nil
}

// Path returns the place of a file in the home.
func (h *Home) Path(name ...string) string { return filepath.Join(h.Dir, filepath.Join(name...)) }

// Close anchors what this process has logged.
func (h *Home) Close() error {
	var err error
	if !h.skipAnchor.Load() {
		err = h.AnchorLog()
	}
	return errors.Join(err, h.Log.Close())
}
