// Package keychain keeps secrets, and Warden's root of trust, in the OS
// keychain or in an encrypted file.
package keychain

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

// These are the ways in which an operation fails. Only ErrMissing says that an item is absent. The caller must not take
// any other error for that, or a locked keychain would look like a home with no policy.
var (
	// ErrMissing means that the store was read, and has no such item.
	ErrMissing = errors.New("not in the store")
	// ErrLocked means that a person must unlock the OS keychain.
	ErrLocked = errors.New("the OS keychain is locked")
	// ErrUnreachable means that the OS keychain is absent, silent or refusing. A write may still take effect later.
	ErrUnreachable = errors.New("the OS keychain cannot be reached")
)

// formatVersion is the version in every envelope.
const formatVersion = 1

// items is raw storage, which holds texts by name. Its get fails with ErrMissing for a name that has none, and its
// delete may.
type items interface {
	get(name string) (string, error)
	set(name, text string) error
	delete(name string) error
	names() ([]string, error)
}

// Store holds one home's items.
type Store struct {
	items items
	name  string
}

// String says where the items are.
func (s *Store) String() string { return s.name }

// Info is all that is known about a secret but its value.
type Info struct {
	// Origins are the targets to which the value may be sent.
	Origins []string  `json:"origins,omitempty"`
	Rotated time.Time `json:"rotated"`
	Tags    []string  `json:"tags,omitempty"`
	Note    string    `json:"note,omitempty"`
	// Revealable lets an agent ask to see the value.
	Revealable bool `json:"revealable,omitzero"`
	// Command, if set, prints the value, which is then not stored.
	Command []string `json:"command,omitempty"`
	// FirstLine means that only the first line that Command prints is the value.
	FirstLine bool `json:"first_line,omitzero"`
}

// Entry is a secret's value with its binding. The two are one item, so no
// crash can pair a value with another value's origins.
type Entry struct {
	Info
	Value Secret
}

// A storedEntry is an Entry as it is encoded. An Entry itself would encode its value as the placeholder.
type storedEntry struct {
	Info  Info   `json:"info"`
	Value string `json:"value"`
}

// The prefixes keep a secret's name from ever naming one of Warden's own items.
const (
	secretPrefix = "secret/"
	statePrefix  = "state/"
)

// Get reads the secret called name. It fails with ErrMissing if there is none.
func (s *Store) Get(name string) (Entry, error) {
	var stored storedEntry
	if err := s.read(secretPrefix+name, &stored); err != nil {
		return Entry{}, err
	}
	return Entry{Info: stored.Info, Value: NewSecret(stored.Value)}, nil
}

// Put writes the secret called name. If it fails, the store holds either the old entry or the new, whole.
func (s *Store) Put(name string, e Entry) error {
	return s.write(secretPrefix+name, storedEntry{Info: e.Info, Value: e.Value.Reveal()})
}

// Delete removes the secret called name, if it is there. If it fails, the caller must assume that the value remains.
func (s *Store) Delete(name string) error { return s.delete(secretPrefix + name) }

func (s *Store) delete(name string) error {
	err := s.items.delete(name)
	if errors.Is(err, ErrMissing) {
		return nil
	}
	return err
}

// Names lists the secrets. It is slow, and is meant for when the home's own list of them is lost.
func (s *Store) Names() ([]string, error) {
	all, err := s.items.names()
	var names []string
	for _, item := range all {
		if name, ok := strings.CutPrefix(item, secretPrefix); ok {
			names = append(names, name)
		}
	}
	return names, err
}

// GetState reads one of Warden's own items into value. It fails with ErrMissing if there is none.
func (s *Store) GetState(name string, value any) error { return s.read(statePrefix+name, value) }

// PutState writes one of Warden's own items. If it fails, the store holds either the old item or the new, whole.
func (s *Store) PutState(name string, value any) error { return s.write(statePrefix+name, value) }

// DeleteState removes one of Warden's own items, if it is there.
func (s *Store) DeleteState(name string) error { return s.delete(statePrefix + name) }

// An envelope surrounds everything that is stored, so that an older warden can tell a newer format from damage.
type envelope struct {
	Version int `json:"version"`
	Item    any `json:"item"`
}

func (s *Store) read(name string, into any) error {
	text, err := s.items.get(name)
	if err != nil {
		return err
	}
	return decode("item "+name, []byte(text), into)
}

// decode opens an envelope, which errors call what. It drops the parser's error, which could quote a value.
func decode(what string, data []byte, into any) error {
	stored := envelope{Item: into}
	err := json.Unmarshal(data, &stored)
	if stored.Version > formatVersion {
		return fmt.Errorf("%s was written by a newer warden; upgrade this one", what)
	}
	if err != nil || stored.Version != formatVersion {
		return fmt.Errorf("%s is damaged", what)
	}
	return nil
}

func encode(value any) ([]byte, error) {
	return json.Marshal(envelope{Version: formatVersion, Item: value}, json.Deterministic(true))
}

// write reads the item back, because a keychain can report success and keep nothing.
func (s *Store) write(name string, value any) error {
	data, err := encode(value)
	if err != nil {
		return fmt.Errorf("item %s cannot be encoded", name)
	}
	if err := s.items.set(name, string(data)); err != nil {
		return err
	}
	kept, err := s.items.get(name)
	if errors.Is(err, ErrMissing) || (err == nil && kept != string(data)) {
		return fmt.Errorf("%s did not keep what was written to it; try again", s)
	}
	return err
}
