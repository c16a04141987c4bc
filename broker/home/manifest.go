package home

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/rogpeppe/go-internal/robustio"

	"github.com/warden/warden/keychain"
)

const (
	rootItem        = "root"
	manifestVersion = 1
)

// root is the item that everything else is trusted through.
type root struct {
	Manifest string `json:"manifest"` // its SHA-256; empty in a new home
	Locked   bool   `json:"locked"`
	// Unlocked is when a lock was last lifted.
	Unlocked time.Time `json:"unlocked,omitzero"`
}

// readRoot returns the root in store, or an empty one if there is none.
func readRoot(store *keychain.Store) (root, error) {
	var r root
	err := store.GetState(rootItem, &r)
	if errors.Is(err, keychain.ErrMissing) {
		return r, nil
	}
	return r, err
}

type manifest struct {
	Version int `json:"version"`
	// Serial counts changes, and Locks the times that a lock was lifted.
	Serial   uint64                     `json:"serial"`
	Locks    uint64                     `json:"locks"`
	Settings Settings                   `json:"settings"`
	Presets  map[string]confirmedPreset `json:"presets"`
	Keys     map[string]Key             `json:"keys"` // by hash
	// Secrets copies each secret's Info, so that a call is checked without reading the secret.
	Secrets map[string]keychain.Info `json:"secrets"`
}

type confirmedPreset struct {
	Digest string `json:"digest"`
	// Type is empty for the default kind.
	Type  string `json:"type,omitempty"`
	Added uint64 `json:"added"` // a serial
	// Revision is random, since serials start again if the manifest is lost.
	Revision string   `json:"revision"`
	Secrets  []string `json:"secrets,omitempty"`
	Login    string   `json:"login,omitempty"`
	// Bindings has the key "", and one for each environment that the preset has a table for.
	Bindings map[string][]string `json:"bindings"`
}

func newManifest() *manifest {
	return &manifest{
		Version: manifestVersion, Settings: Settings{Version: settingsVersion},
		Presets: map[string]confirmedPreset{}, Secrets: map[string]keychain.Info{}, Keys: map[string]Key{},
	}
}

// ErrNoManifest means that the record of what was confirmed is gone, or is not the latest.
var ErrNoManifest = errors.New("the confirmed copy of this home's policy is missing or was replaced")

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// readManifest returns the manifest that r vouches for.
func (h *Home) readManifest(r root) (*manifest, error) {
	m := newManifest()
	info, err := os.Stat(h.Path(manifestFile))
	if errors.Is(err, fs.ErrNotExist) && r.Manifest == "" {
		return m, nil
	}
	if err != nil || !info.Mode().IsRegular() {
		return nil, ErrNoManifest
	}
	data, err := robustio.ReadFile(h.Path(manifestFile))
	if err != nil {
		return nil, err
	}
	if digest(data) != r.Manifest {
		return nil, ErrNoManifest
	}
	// An unknown field could be a restriction, so it is never passed over.
	if err := json.Unmarshal(data, m, json.RejectUnknownMembers(true)); err != nil || m.Version != manifestVersion {
		return nil, fmt.Errorf("%s was written by a newer warden; upgrade this one", h.Path(manifestFile))
	}
	return m, nil
}

// untrustedManifest returns what the manifest's file says, though nothing vouches for it, or nil if it is unreadable.
func (h *Home) untrustedManifest() *manifest {
	data, err := readRegular(h.Path(manifestFile))
	if err != nil {
		return nil
	}
	m := newManifest()
	if err := json.Unmarshal(data, m); err != nil {
		return nil
	}
	return m
}
