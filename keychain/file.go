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
	"time"

	"filippo.io/age"
	"github.com/natefinch/atomic"
	"github.com/rogpeppe/go-internal/robustio"

	"github.com/warden/warden/keychain/atomicfile"
	"github.com/warden/warden/keychain/lockfile"
)

// fileLockPatience is how long a write waits for other processes' writes to the file.
const fileLockPatience = 4 * time.Second

// File returns the store in the age-encrypted file at path, whose key is in keyFile. It reads neither yet.
func File(path, keyFile string) *Store {
	return &Store{items: fileItems{path: path, keyFile: keyFile}, name: "the encrypted file"}
}

// CreateFile makes the store at path, and its key unless keyFile holds one. If the store is there already, it only
// checks that the key opens it. It replaces neither, so after a failure it is safe to call it again.
func CreateFile(path, keyFile string) error {
	f := fileItems{path: path, keyFile: keyFile}
	if _, err := os.Stat(path); err == nil {
		_, err := f.load()
		return err
	}
	if _, err := os.Stat(keyFile); errors.Is(err, fs.ErrNotExist) {
		if err := createKey(keyFile); err != nil {
			return err
		}
	}
	return f.save(memoryItems{})
}

func createKey(keyFile string) error {
	identity, err := age.GenerateHybridIdentity()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(keyFile), 0o700); err != nil {
		return err
	}
	return atomic.WriteFile(keyFile, strings.NewReader(identity.String()+"\n"))
}

// Snapshot returns s for a run of reads. The file is then decrypted once, and later changes are not seen.
func (s *Store) Snapshot() *Store {
	f, ok := s.items.(fileItems)
	if !ok {
		return s
	}
	f.loadOnce = sync.OnceValues(f.load)
	return &Store{items: f, name: s.name}
}

// Batch runs change on a store that stands for s. With the file, all that change writes becomes
// one write, or none if it fails. With the OS keychain, each write takes effect as it is made.
func (s *Store) Batch(change func(*Store) error) error {
	f, ok := s.items.(fileItems)
	if !ok {
		return change(s)
	}
	return f.update(func(all memoryItems) error {
		return change(&Store{items: all, name: s.name})
	})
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

// fileItems keeps all items in one encrypted file, which each write replaces whole.
type fileItems struct {
	path    string
	keyFile string
	// loadOnce takes the place of load for the reads of a snapshot. Otherwise it is nil.
	loadOnce func() (memoryItems, error)
}

func (f fileItems) get(name string) (string, error) {
	load := f.load
	if f.loadOnce != nil {
		load = f.loadOnce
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

// update saves what change makes of the items, unless it fails. The lock keeps two writers from undoing each other.
func (f fileItems) update(change func(memoryItems) error) error {
	return lockfile.With(f.path+".lock", fileLockPatience, func() error {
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

// readKey returns the key that decrypts the file, and its public half, which encrypts it.
func (f fileItems) readKey() (age.Identity, age.Recipient, error) {
	file, err := os.Open(f.keyFile)
	if err != nil {
		const advice = "put it back, or name its new place with `warden init --store file --key-file PATH`"
		return nil, nil, fmt.Errorf("the store's key file cannot be read (%w); %s", err, advice)
	}
	defer file.Close()
	switch identity := parseIdentity(file).(type) {
	case *age.HybridIdentity:
		return identity, identity.Recipient(), nil
	case *age.X25519Identity:
		return identity, identity.Recipient(), nil
	default:
		return nil, nil, fmt.Errorf("%s is not an age key file", f.keyFile)
	}
}

// parseIdentity returns the first key in a key file, or nil. It drops the parser's error, which could quote the key.
func parseIdentity(keyFile io.Reader) age.Identity {
	text, err := ReadSecret(keyFile)
	if err != nil {
		return nil
	}
	identities, err := age.ParseIdentities(strings.NewReader(strings.TrimSpace(text.Reveal())))
	if err != nil {
		return nil
	}
	return identities[0]
}

func (f fileItems) load() (memoryItems, error) {
	identity, _, err := f.readKey()
	if err != nil {
		return nil, err
	}
	// On Windows a file cannot be opened while it is being replaced, and robustio waits that out.
	sealed, err := robustio.ReadFile(f.path)
	if err != nil {
		return nil, fmt.Errorf("the encrypted store cannot be read (%w); restore it from a backup", err)
	}
	plain, err := decrypt(sealed, identity)
	if err != nil {
		const causes = "it is damaged, or has another key"
		return nil, fmt.Errorf("%s does not open with the key in %s: %s", f.path, f.keyFile, causes)
	}
	all := memoryItems{}
	if err := decode(f.path, plain, &all); err != nil {
		return nil, err
	}
	return all, nil
}

func decrypt(sealed []byte, identity age.Identity) ([]byte, error) {
	plain, err := age.Decrypt(bytes.NewReader(sealed), identity)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(plain)
}

func (f fileItems) save(all memoryItems) error {
	_, recipient, err := f.readKey()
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
	return atomicfile.Replace(f.path, sealed, 0o600)
}
