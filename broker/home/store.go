package home

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/warden/warden/keychain"
	"github.com/warden/warden/preset/tomlfile"
)

// These are Warden's own items in a home's store. A move must bring each of them.
const (
	rootItem   = "root"
	anchorItem = "audit-anchor"
	loginsItem = "sessions"
)

// ErrNoStore means that this home has never been set up, and no keychain is there to do it in.
var ErrNoStore = errors.New("where there is no keychain, run `warden init --store file` to use an encrypted file")

// storeAccess finds which store is the home's, and reaches Warden's own items in it.
type storeAccess struct {
	folder folder
	// pinned is set once a store is seen to hold the root, so that no file can switch a running server to another.
	pinned  atomic.Pointer[keychain.Store]
	pending pendingLock
	// givenUp keeps Close from waiting for a store that Lock could not reach.
	givenUp atomic.Bool
}

func newStoreAccess(f folder) *storeAccess {
	return &storeAccess{folder: f, pending: pendingLock{marker: f.path(markerFile)}}
}

// open returns the home's store, and the root in it. The root is empty if there is none.
func (s *storeAccess) open() (*keychain.Store, root, error) {
	store, err := s.choose()
	if err != nil {
		return nil, root{}, err
	}
	var r root
	err = store.GetState(rootItem, &r)
	switch {
	case err == nil:
		s.pinned.Store(store)
	case errors.Is(err, keychain.ErrUnreachable) && !s.folder.hasManifest():
		return nil, root{}, fmt.Errorf("%w. Or, %w", err, ErrNoStore)
	case !errors.Is(err, keychain.ErrMissing):
		return nil, root{}, err
	}
	if r.Manifest == "" && store.InOS() && s.folder.hasManifest() {
		if err := s.folder.checkNotMoved(); err != nil {
			return nil, root{}, err
		}
	}
	return store, r, nil
}

// choose picks the home's store. Anyone can write store.toml, so it counts only if the keychain does not know the home.
func (s *storeAccess) choose() (*keychain.Store, error) {
	if store := s.pinned.Load(); store != nil {
		return store, nil
	}
	keyFile, err := s.folder.keyFile()
	asksForFile := keyFile != "" || err != nil
	if !asksForFile || keychain.InOS(s.folder.dir, rootItem) {
		return keychain.OS(s.folder.dir), nil
	}
	if err != nil {
		return nil, err
	}
	return keychain.File(s.folder.path(secretsFile), keyFile), nil
}

// known returns the home's store. It spares the read of the root where it can.
func (s *storeAccess) known() (*keychain.Store, error) {
	if store := s.pinned.Load(); store != nil {
		return store, nil
	}
	store, _, err := s.open()
	return store, err
}

// getState reads one of Warden's own items, and leaves into as it is if there is none.
func (s *storeAccess) getState(name string, into any) error {
	store, err := s.known()
	if err != nil {
		return err
	}
	err = store.GetState(name, into)
	if errors.Is(err, keychain.ErrMissing) {
		return nil
	}
	return err
}

func (s *storeAccess) putState(name string, value any) error {
	store, err := s.known()
	if err != nil {
		return err
	}
	return store.PutState(name, value)
}

// An Item is a value that another package keeps in the home's store, where no file can forge it.
type Item struct {
	store *storeAccess
	name  string
}

// Read decodes the item, and leaves into as it is if there is none.
func (i Item) Read(into any) error { return i.store.getState(i.name, into) }

// Update reads the item into value, calls change, and saves value. No other process changes the item meanwhile.
func (i Item) Update(value any, change func()) error {
	return i.store.folder.exclusively(func() error {
		if err := i.Read(value); err != nil {
			return err
		}
		change()
		return i.store.putState(i.name, value)
	})
}

// storeChoice is store.toml, which only a home with the file store has.
type storeChoice struct {
	Version int    `toml:"version"`
	KeyFile string `toml:"key_file"`
}

// KeyFile returns the file store's key file, or "" if the home names none.
func (h *Home) KeyFile() (string, error) { return h.folder.keyFile() }

func (f folder) keyFile() (string, error) {
	path := f.path(storeFile)
	data, err := readSmall(path)
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Stat(f.path(secretsFile)); err == nil {
			const advice = "run `warden init --store file`, with --key-file if you chose one"
			return "", fmt.Errorf("%s is missing; %s", path, advice)
		}
		return "", nil
	}
	if err != nil {
		return "", err
	}
	file, err := tomlfile.Open(storeFile, data)
	if err != nil {
		return "", err
	}
	var choice storeChoice
	if err := file.Decode(&choice); err != nil {
		return "", err
	}
	if choice.Version != 1 || !filepath.IsAbs(choice.KeyFile) {
		return "", fmt.Errorf("%s needs version = 1 and an absolute key_file", path)
	}
	return choice.KeyFile, nil
}
