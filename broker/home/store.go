package home

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/keychain"
	"github.com/warden/warden/preset/tomlfile"
)

// ErrNoStore means that this home has never been set up, and no keychain is there to do it in.
var ErrNoStore = errors.New("where there is no keychain, run `warden init --store file` to use an encrypted file")

// storeChoice is store.toml, which only a home with the file store has.
type storeChoice struct {
	Version int    `toml:"version"`
	KeyFile string `toml:"key_file"`
}

// KeyFile returns the file store's key file, or "" if the home names none.
func (h *Home) KeyFile() (string, error) {
	data, err := readSmall(h.Path(storeFile))
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Stat(h.Path(secretsFile)); err == nil {
			return "", fmt.Errorf("%s is missing; run `warden init --store file`, with --key-file if you chose one", h.Path(storeFile))
		}
		return "", nil
	}
	if err != nil {
		return "", err
	}
	var choice storeChoice
	if err := decodeFile(storeFile, data, &choice); err != nil {
		return "", err
	}
	if choice.Version != 1 || !filepath.IsAbs(choice.KeyFile) {
		return "", fmt.Errorf("%s needs version = 1 and an absolute key_file", h.Path(storeFile))
	}
	return choice.KeyFile, nil
}

func decodeFile(name string, data []byte, into any) error {
	file, err := tomlfile.Open(name, data)
	if err != nil {
		return err
	}
	return file.Decode(into)
}

// openStore returns the home's store, and the root in it if there is one.
func (h *Home) openStore() (*keychain.Store, root, error) {
	store := h.pinned.Load()
	if store == nil {
		store = keychain.OS(h.Dir)
		// A file may choose the store only if the keychain has not: anyone can write a file.
		if keyFile, err := h.KeyFile(); (keyFile != "" || err != nil) && !keychain.InOS(h.Dir, rootItem) {
			if err != nil {
				return nil, root{}, err
			}
			store = keychain.File(h.Path(secretsFile), keyFile)
		}
	}
	var r root
	switch err := store.GetState(rootItem, &r); {
	case err == nil:
		h.pinned.Store(store)
	case errors.Is(err, keychain.ErrUnreachable) && !h.hasManifest():
		return nil, r, fmt.Errorf("%w. Or, %w", err, ErrNoStore)
	case !errors.Is(err, keychain.ErrMissing):
		return nil, r, err
	}
	if r.Manifest == "" && store.InOS() && h.hasManifest() {
		if err := h.checkNotMoved(); err != nil {
			return nil, r, err
		}
	}
	return store, r, nil
}

// knownStore spares the read of the root where it can.
func (h *Home) knownStore() (*keychain.Store, error) {
	if store := h.pinned.Load(); store != nil {
		return store, nil
	}
	store, _, err := h.openStore()
	return store, err
}

// getState reads one of Warden's own items, and leaves into as it is if there is none.
func (h *Home) getState(name string, into any) error {
	store, err := h.knownStore()
	if err == nil {
		err = store.GetState(name, into)
	}
	if errors.Is(err, keychain.ErrMissing) {
		return nil
	}
	return err
}

func (h *Home) putState(name string, value any) error {
	store, err := h.knownStore()
	if err != nil {
		return err
	}
	return store.PutState(name, value)
}

func (h *Home) hasManifest() bool { return exists(h.Path(manifestFile)) }

// InitKeychain sets the home up with the OS keychain.
func (h *Home) InitKeychain() error {
	if keyFile, _ := h.KeyFile(); keyFile != "" && !keychain.InOS(h.Dir, rootItem) {
		return errors.New("this home keeps its secrets in an encrypted file; for the keychain, make another home with --home")
	}
	return h.finishInit("keychain")
}

// InitFile sets the home up with an encrypted file, or tells it where its key has moved.
// It returns the key file, which is chosen here if keyFile is empty.
func (h *Home) InitFile(keyFile string) (string, error) {
	keyFile, err := h.chooseKeyFile(keyFile)
	if err != nil {
		return "", err
	}
	err = h.exclusively(func() error {
		_, noSecrets := os.Stat(h.Path(secretsFile))
		if keychain.InOS(h.Dir, rootItem) || h.hasManifest() && noSecrets != nil {
			return errors.New("this home was set up with another store, whose secrets would be left behind; make a new home with --home")
		}
		if err := keychain.CreateFile(h.Path(secretsFile), keyFile); err != nil {
			return err
		}
		choice, err := tomlfile.Encode(storeChoice{Version: 1, KeyFile: keyFile})
		if err != nil {
			return err
		}
		place, err := h.destination(storeFile)
		if err != nil {
			return err
		}
		return replaceFile(place, []byte("# This home keeps its secrets in "+secretsFile+".\n"+choice))
	})
	if err != nil {
		return "", err
	}
	return keyFile, h.finishInit("file")
}

func (h *Home) finishInit(store string) error {
	_, err := h.change(audit.Intent{Action: "init", Detail: store}, func(*tx) error { return nil })
	return err
}

func (h *Home) chooseKeyFile(keyFile string) (string, error) {
	if keyFile == "" {
		keyFile, _ = h.KeyFile()
	}
	if keyFile == "" {
		userHome, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("%w; name the key's place with --key-file", err)
		}
		keyFile = filepath.Join(userHome, ".local", "share", "warden-keys", digest([]byte(h.Dir))[:16]+".key")
	}
	keyFile, err := filepath.Abs(keyFile)
	if err != nil {
		return "", err
	}
	for place := keyFile; place != filepath.Dir(place); place = filepath.Dir(place) {
		resolved, _ := filepath.EvalSymlinks(place)
		if inside, err := filepath.Rel(h.Dir, resolved); err == nil && filepath.IsLocal(inside) {
			return "", fmt.Errorf("the key file must be outside %s, or a copy of the home would hold both; choose another with --key-file", h.Dir)
		}
	}
	return keyFile, nil
}
