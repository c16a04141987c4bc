package keychain

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/zalando/go-keyring"
)

var (
	// osTurns is shared by every store, since a process has one keychain.
	osTurns   = newTurns()
	errLocked = fmt.Errorf("%w; unlock it (%s) and try again", ErrLocked, unlockHint)
	errKept   = errors.New("the OS keychain kept an item that it was told to delete; try again, and allow it")
)

// OS returns the part of the OS keychain that belongs to the home at realPath.
func OS(realPath string) *Store {
	return &Store{items: chunked{osItems{service: serviceName(realPath)}}, name: "the OS keychain"}
}

// InOS reports whether s is a part of the OS keychain.
func (s *Store) InOS() bool {
	_, ok := s.items.(chunked)
	return ok
}

// InOS reports whether the OS keychain, locked or not, is known to hold the state item called name for the home at
// realPath. It also returns false if the keychain cannot be reached.
func InOS(realPath, name string) bool {
	_, err := osTurns.run(connect, func() (string, error) {
		if !itemExists(serviceName(realPath), statePrefix+name) {
			return "", ErrMissing
		}
		return "", nil
	})
	return err == nil
}

// serviceName returns the name that a home's items are kept under.
// It holds a hash of the path, because Windows and macOS limit its length.
func serviceName(realPath string) string {
	sum := sha256.Sum256([]byte(realPath))
	return fmt.Sprintf("warden-%x", sum[:8])
}

// osItems are the items of one service in the OS keychain, whose size the platform limits.
type osItems struct{ service string }

func (o osItems) get(name string) (string, error) {
	return whenUnlocked(func() (string, error) { return keyring.Get(o.service, name) })
}

func (o osItems) set(name, text string) error {
	_, err := whenUnlocked(func() (string, error) { return "", keyring.Set(o.service, name, text) })
	return err
}

// delete looks again, because go-keyring reports success when a person refuses the keychain's prompt.
func (o osItems) delete(name string) error {
	_, err := whenUnlocked(func() (string, error) { return "", keyring.Delete(o.service, name) })
	if err != nil {
		return err
	}
	_, err = o.get(name)
	if errors.Is(err, ErrMissing) {
		return nil
	}
	return cmp.Or(err, errKept)
}

func (o osItems) names() ([]string, error) {
	list, err := whenUnlocked(func() (string, error) {
		names, err := keyring.ListUsers(o.service)
		return strings.Join(names, " "), err // An operation returns one text, and no name holds a space.
	})
	if errors.Is(err, ErrMissing) {
		return nil, nil
	}
	return strings.Fields(list), err
}

// whenUnlocked runs operation in its turn, unless the keychain is known to be locked.
// Every error is an ErrMissing, an ErrLocked or an ErrUnreachable.
func whenUnlocked(operation func() (string, error)) (string, error) {
	return osTurns.run(connectUnlocked, func() (string, error) {
		text, err := operation()
		switch {
		case err == nil:
			return text, nil
		case errors.Is(err, keyring.ErrNotFound):
			return "", ErrMissing
		default:
			return "", classify(err)
		}
	})
}

func connectUnlocked() (probe, error) {
	if err := checkUnlocked(); err != nil {
		return nil, err
	}
	return connect()
}
