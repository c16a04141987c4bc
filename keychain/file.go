package keychain

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"filippo.io/age"
	"github.com/natefinch/atomic"

	"github.com/warden/warden/keychain/lockfile"
)

// File returns the store in the age-encrypted file at path.
func File(path, keyFile string) *Store {
	return &Store{items: fileItems{path: path, keyFile: keyFile}, name: "the encrypted file"}
}

// CreateFile makes the store at path, and its key unless keyFile holds one.
// If the store is there already, it only checks that the key opens it.
func CreateFile(path, keyFile string) error {
	f := fileItems{path: path, keyFile: keyFile}
	if _, err := os.Stat(path); err == nil {
		_, err := f.load()
		return err
	}
	if _, err := os.Stat(keyFile); errors.Is(err, fs.ErrNotExist) {
		identity, err := age.GenerateHybridIdentity()
		if err != nil {
			return err
		}
		if err := os.MkdirAll(filepath.Dir(keyFile), 0o700); err != nil {
			return err
		}
		if err := atomic.WriteFile(keyFile, strings.NewReader(identity.String()+"\n")); err != nil {
			return err
		}
	}
	return f.save(memoryItems{})
}

// Snapshot returns s for a run of reads. The file is then decrypted once, and later changes are not seen.
func (s *Store) Snapshot() *Store {
	f, ok := s.items.(fileItems)
	if !ok {
		return s
	}
	f.loaded = sync.OnceValues(f.load)
	return &Store{items: f, name: s.name}
}

// Batch runs change on a store that stands for s. With the file, all that change writes becomes
// one write, or none if it fails. With the OS keychain, each write takes effect as it is made.
func (s *Store) Batch(change func(*Store) error) error {
	f, ok := s.items.(fileItems)
	if !ok {
		return change(s)
	}
	return f.update(func(all memoryItems) error { return change(&Store{items: all, name: s.name}) })
}

// memoryItems is the file's content, decrypted.
type memoryItems map[string]string

func (m memoryItems) get(name string) (string, error) {
	text, ok := m[name]
	if !ok {
		return "", ErrMissing
	}
	return text, nil
}

func (m memoryItems) set(name, text string) error {
	m[name] = text
	return nil
}

func (m memoryItems) delete(name string) error {
	delete(m, name)
	return nil
}

func (m memoryItems) names() ([]string, error) { return slices.Collect(maps.Keys(m)), nil }

type fileItems struct {
	path, keyFile string
	loaded        func() (memoryItems, error) // set in a snapshot
}

func (f fileItems) get(name string) (string, error) {
	load := f.load
	if f.loaded != nil {
		load = f.loaded
	}
	all, err := load()
	if err != nil {
		return "", err
	}
	return all.get(name)
}

func (f fileItems) set(name, text string) error {
	return f.update(func(all memoryItems) error { return all.set(name, text) })
}

func (f fileItems) delete(name string) error {
	return f.update(func(all memoryItems) error { return all.delete(name) })
}

func (f fileItems) names() ([]string, error) {
	all, err := f.load()
	if err != nil {
		return nil, err
	}
	return all.names()
}

func (f fileItems) update(change func(memoryItems) error) error {
	return lockfile.With(f.path+".lock", patience, func() error {
		all, err := f.load()
		if err != nil {
			return err
		}
		if err := change(all); err != nil {
			return err
		}
		return f.save(all)
	})
}

// key drops the parser's error, which could quote the key.
func (f fileItems) key() (age.Identity, age.Recipient, error) {
	file, err := os.Open(f.keyFile)
	if err != nil {
		return nil, nil, fmt.Errorf("the store's key file cannot be read (%w); put it back, or name its new place with `warden init --store file --key-file PATH`", err)
	}
	defer file.Close()
	if key, err := ReadSecret(file); err == nil {
		if identities, err := age.ParseIdentities(strings.NewReader(strings.TrimSpace(key.Reveal()))); err == nil {
			switch identity := identities[0].(type) {
			case *age.HybridIdentity:
				return identity, identity.Recipient(), nil
			case *age.X25519Identity:
				return identity, identity.Recipient(), nil
			}
		}
	}
	return nil, nil, fmt.Errorf("%s is not an age key file", f.keyFile)
}

func (f fileItems) load() (memoryItems, error) {
	identity, _, err := f.key()
	if err != nil {
		return nil, err
	}
	sealed, err := os.ReadFile(f.path)
	if err != nil {
		return nil, fmt.Errorf("the encrypted store cannot be read (%w); restore it from a backup", err)
	}
	opened, err := age.Decrypt(bytes.NewReader(sealed), identity)
	var plain []byte
	if err == nil {
		plain, err = io.ReadAll(opened)
	}
	if err != nil {
		return nil, fmt.Errorf("%s does not open with the key in %s: it is damaged, or has another key", f.path, f.keyFile)
	}
	all := memoryItems{}
	return all, decode(f.path, plain, &all)
}

func (f fileItems) save(all memoryItems) error {
	_, recipient, err := f.key()
	if err != nil {
		return err
	}
	plain, err := encode(all)
	if err != nil {
		return errors.New("the store cannot be encoded")
	}
	sealed, err := age.EncryptReader(bytes.NewReader(plain), recipient)
	if err != nil {
		return err
	}
	return replaceFile(f.path, sealed)
}

// replaceFile writes the file at path, or the one that it links to. The draft always has the same
// name, so that one left by a crash, with values that may since be removed, ends at the next write.
func replaceFile(path string, content io.Reader) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	draftPath := path + ".draft"
	if err := os.RemoveAll(draftPath); err != nil {
		return err
	}
	draft, err := os.OpenFile(draftPath, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer os.RemoveAll(draftPath)
	_, err = io.Copy(draft, content)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return atomic.ReplaceFile(draftPath, path)
}
