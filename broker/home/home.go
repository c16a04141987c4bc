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
	"io"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/keychain"
	"github.com/warden/warden/preset/tomlfile"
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
)

// Home is safe for many goroutines, and its folder for many processes.
type Home struct {
	// Dir is the real path, which also names the home in the keychain.
	Dir string
	Log *audit.Log
	// Actor is who the log says makes changes.
	Actor string

	// pinned is set once a store is seen to hold the root, and is never swapped.
	pinned atomic.Pointer[keychain.Store]

	policyMu sync.Mutex
	cached   cachedPolicy

	presets sync.Map // name → *presetFile
	unsaved sync.Map // name → keychain.Entry, a refresh token that the store has yet to take
}

// Open opens the home at dir, and makes the folder if need be. It does not touch the store.
func Open(dir string) (*Home, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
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
	return &Home{Dir: dir, Log: audit.New(filepath.Join(dir, logFile))}, nil
}

// Path returns the place of a file in the home.
func (h *Home) Path(name ...string) string { return filepath.Join(h.Dir, filepath.Join(name...)) }

// Close anchors what this process has logged.
func (h *Home) Close() error { return errors.Join(h.saveAllRefreshed(), h.AnchorLog(), h.Log.Close()) }

// readSmall reads a file that people edit. It refuses a pipe or device, which could block for ever.
func readSmall(path string) ([]byte, error) {
	if info, err := os.Stat(path); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, tomlfile.MaxSize+1))
	if len(data) > tomlfile.MaxSize {
		return nil, fmt.Errorf("%s is larger than 1 MiB", path)
	}
	return data, err
}

func unchanged(before, now os.FileInfo) bool {
	if before == nil || now == nil {
		return before == nil && now == nil
	}
	return os.SameFile(before, now) && before.Size() == now.Size() && before.ModTime().Equal(now.ModTime())
}
