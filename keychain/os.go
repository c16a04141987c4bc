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
	osTurns   = newTurns()
	errLocked = fmt.Errorf("%w; unlock it (%s) and try again", ErrLocked, unlockHint)
	errKept   = errors.New("the OS keychain kept an item that it was told to delete; try again, and allow it")
)

// OS returns the part of the OS keychain that belongs to the home at realPath.
func OS(realPath string) *Store {
	return &Store{items: chunked{osItems{service(realPath)}}, name: "the OS keychain"}
}

// InOS reports whether s is a part of the OS keychain.
func (s *Store) InOS() bool {
	_, ok := s.items.(chunked)
	return ok
}

// InOS reports whether the OS keychain, locked or not, is known to hold that home's state item.
func InOS(realPath, name string) bool {
	_, err := osTurns.run(connect, func() (string, error) {
		if !exists(service(realPath), statePrefix+name) {
			return "", ErrMissing
		}
		return "", nil
	})
	return err == nil
}

// service is hashed because Windows and macOS limit its length.
func service(realPath string) string {
	sum := sha256.Sum256([]byte(realPath))
	return fmt.Sprintf("warden-%x", sum[:8])
}

type osItems struct{ service string }

func (o osItems) get(name string) (string, error) {
	return whenReady(func() (string, error) { return keyring.Get(o.service, name) })
}

func (o osItems) set(name, text string) error {
	_, err := whenReady(func() (string, error) { return "", keyring.Set(o.service, name, text) })
	return err
}

// delete looks again, because go-keyring reports success when a person refuses the keychain's prompt.
func (o osItems) delete(name string) error {
	_, err := whenReady(func() (string, error) { return "", keyring.Delete(o.service, name) })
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
	list, err := whenReady(func() (string, error) {
		names, err := keyring.ListUsers(o.service)
		return strings.Join(names, " "), err
	})
	if errors.Is(err, ErrMissing) {
		return nil, nil
	}
	return strings.Fields(list), err
}

// whenReady runs op unless the keychain is known to be locked, and names its failure.
func whenReady(op func() (string, error)) (string, error) {
	return osTurns.run(connectUnlocked, func() (string, error) {
		text, err := op()
		switch {
		case err == nil:
			return text, nil
		case errors.Is(err, keyring.ErrNotFound):
			return "", ErrMissing
		default:
			return "", explain(err)
		}
	})
}

func connectUnlocked() (probe, error) {
	if err := ready(); err != nil {
		return nil, err
	}
	return connect()
}
