package home

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/rogpeppe/go-internal/robustio"

	"github.com/warden/warden/keychain"
)

const manifestVersion = 1

// ErrNoManifest means that the record of what was confirmed is gone, or is not the latest.
var ErrNoManifest = errors.New("the confirmed copy of this home's policy is missing or was replaced")

// root is the item that everything else is trusted through.
type root struct {
	// Manifest is the manifest's digest. It is empty in a new home.
	Manifest string `json:"manifest"`
	Locked   bool   `json:"locked"`
	// Unlocked is when a lock was last lifted.
	Unlocked time.Time `json:"unlocked,omitzero"`
	// SealingKey opens the file of fingerprints.
	SealingKey string `json:"sealing_key,omitempty"`
}

// readRoot returns the root in store, or an empty one if there is none.
func readRoot(store *keychain.Store) (root, error) {
	var r root
	err := store.GetState(rootItem, &r)
	if errors.Is(err, keychain.ErrMissing) {
		return root{}, nil
	}
	return r, err
}

// manifest is the record of all that was confirmed.
type manifest struct {
	Version int `json:"version"`
	// Serial counts changes.
	Serial uint64 `json:"serial"`
	// Locks counts the times that a lock was lifted.
	Locks    uint64                     `json:"locks"`
	Settings Settings                   `json:"settings"`
	Presets  map[string]confirmedPreset `json:"presets"`
	// Keys are by the hash of their token.
	Keys map[string]Key `json:"keys"`
	// Secrets copies each value's Info, so that a call is checked without reading the secret.
	Secrets map[string]keychain.Info `json:"secrets"`
}

type confirmedPreset struct {
	Digest string `json:"digest"`
	// Type is empty for the default kind.
	Type string `json:"type,omitempty"`
	// Added is the serial of the change that added the preset.
	Added uint64 `json:"added"`
	// Revision is part of the stamp. It is random, since serials start again if the manifest is lost.
	Revision string   `json:"revision"`
	Secrets  []string `json:"secrets,omitempty"`
	Login    string   `json:"login,omitempty"`
	// Bindings has the key "", and one for each environment that the preset has a table for.
	Bindings map[string][]string `json:"bindings"`
}

func newManifest() *manifest {
	return &manifest{
		Version:  manifestVersion,
		Settings: Settings{Version: settingsVersion},
		Presets:  map[string]confirmedPreset{},
		Keys:     map[string]Key{},
		Secrets:  map[string]keychain.Info{},
	}
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// readManifest returns the manifest that r vouches for, or ErrNoManifest.
func (f folder) readManifest(r root) (*manifest, error) {
	path := f.path(manifestFile)
	err := checkRegular(path)
	if errors.Is(err, fs.ErrNotExist) && r.Manifest == "" {
		return newManifest(), nil
	}
	if err != nil {
		return nil, ErrNoManifest
	}
	data, err := robustio.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if digest(data) != r.Manifest {
		return nil, ErrNoManifest
	}
	m := newManifest()
	// An unknown field could be a restriction, so it is never passed over.
	err = json.Unmarshal(data, m, json.RejectUnknownMembers(true))
	if err != nil || m.Version != manifestVersion {
		return nil, fmt.Errorf("%s was written by a newer warden; upgrade this one", path)
	}
	return m, nil
}

// untrustedManifest returns what the manifest's file says, though nothing vouches for it, or nil if it is unreadable.
func (f folder) untrustedManifest() *manifest {
	data, err := readRegular(f.path(manifestFile))
	if err != nil {
		return nil
	}
	m := newManifest()
	if err := json.Unmarshal(data, m); err != nil {
		return nil
	}
	return m
}
