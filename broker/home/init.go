package home

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/keychain"
	"github.com/warden/warden/preset/tomlfile"
)

// These are the ways in which setting up a home is refused.
var (
	ErrHasFileStore  = errors.New("this home keeps its secrets in an encrypted file")
	ErrHasOtherStore = errors.New("this home was set up with another store, whose secrets would be left behind")
	ErrKeyInsideHome = errors.New("a copy of the home would hold both")
	ErrNoKeyPlace    = errors.New("the key file has no default place")
)

func noEdit(*tx) error { return nil }

// InitKeychain sets the home up with the OS keychain.
func (h *Home) InitKeychain() error {
	keyFile, _ := h.KeyFile() // If store.toml has a fault, the change below reports it.
	if keyFile != "" && !keychain.InOS(h.Dir, rootItem) {
		return ErrHasFileStore
	}
	_, err := h.change(audit.Intent{Action: "init", Detail: "keychain"}, noEdit)
	return err
}

// InitFile sets the home up with an encrypted file, or tells it where its key has moved. It returns the key file,
// which is chosen here if keyFile is empty. It replaces no store and no key, so after an error it can be run again.
func (h *Home) InitFile(keyFile string) (string, error) {
	keyFile, err := h.folder.chooseKeyFile(keyFile)
	if err != nil {
		return "", err
	}
	err = h.folder.exclusively(func() error { return h.folder.createFileStore(keyFile) })
	if err != nil {
		return "", err
	}
	_, err = h.change(audit.Intent{Action: "init", Detail: "file"}, noEdit)
	return keyFile, err
}

func (f folder) createFileStore(keyFile string) error {
	_, err := os.Stat(f.path(secretsFile))
	hasSecretsElsewhere := err != nil && f.hasManifest()
	if hasSecretsElsewhere || keychain.InOS(f.dir, rootItem) {
		return ErrHasOtherStore
	}
	if err := keychain.CreateFile(f.path(secretsFile), keyFile); err != nil {
		return err
	}
	choice, err := tomlfile.Encode(storeChoice{Version: 1, KeyFile: keyFile})
	if err != nil {
		return err
	}
	place, err := f.destination(storeFile)
	if err != nil {
		return err
	}
	return rewrite(place, []byte("# This home keeps its secrets in "+secretsFile+".\n"+choice))
}

// chooseKeyFile returns the absolute path of the key file: the given one, else the home's present one, else a new one.
func (f folder) chooseKeyFile(keyFile string) (string, error) {
	if keyFile == "" {
		keyFile, _ = f.keyFile() // A store.toml that has a fault is about to be replaced.
	}
	if keyFile == "" {
		userHome, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("%w, since %w", ErrNoKeyPlace, err)
		}
		name := digest([]byte(f.dir))[:16] + ".key"
		keyFile = filepath.Join(userHome, ".local", "share", "warden-keys", name)
	}
	keyFile, err := filepath.Abs(keyFile)
	if err != nil {
		return "", err
	}
	if f.holds(keyFile) {
		return "", fmt.Errorf("the key file must be outside %s, or %w", f.dir, ErrKeyInsideHome)
	}
	return keyFile, nil
}

// holds reports whether path, or a folder above it, leads into the home. The file need not exist.
func (f folder) holds(path string) bool {
	for place := path; place != filepath.Dir(place); place = filepath.Dir(place) {
		resolved, err := filepath.EvalSymlinks(place)
		if err != nil {
			continue
		}
		if relative, err := filepath.Rel(f.dir, resolved); err == nil && filepath.IsLocal(relative) {
			return true
		}
	}
	return false
}
