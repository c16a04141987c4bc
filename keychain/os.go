package keychain

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/zalando/go-keyring"
)

// patience bounds one operation, since go-keyring has no timeout of its own.
const patience = 4 * time.Second

// OS returns the part of the OS keychain that belongs to the home at realPath.
func OS(realPath string) *Store {
	return &Store{items: chunked{osItems{service(realPath)}}, name: "the OS keychain"}
}

// InOS reports whether the OS keychain, locked or not, is known to hold that home's state item.
func InOS(realPath, name string) bool {
	found, _ := bounded(func() (bool, error) { return exists(service(realPath), statePrefix+name), nil })
	return found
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

func (o osItems) delete(name string) error {
	_, err := whenReady(func() (string, error) { return "", keyring.Delete(o.service, name) })
	return err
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

// whenReady runs op unless it would block on a prompt, and names its failure.
func whenReady(op func() (string, error)) (string, error) {
	return bounded(func() (string, error) {
		if err := ready(); err != nil {
			return "", err
		}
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

// turn lets one operation run at a time, so a hung keychain holds one goroutine and not one a call.
var turn = make(chan struct{}, 1)

func bounded[T any](op func() (T, error)) (T, error) {
	var value, none T
	timeout := time.NewTimer(patience)
	defer timeout.Stop()
	done := make(chan error, 1)
	select {
	case turn <- struct{}{}:
		go func() {
			defer func() { <-turn }()
			var err error
			value, err = op()
			done <- err
		}()
	case <-timeout.C:
		return none, errSilent
	}
	select {
	case err := <-done:
		return value, err
	case <-timeout.C:
		return none, errSilent
	}
}

var (
	errSilent = fmt.Errorf("%w: it did not answer within %s; answer its prompt, or restart it", ErrUnreachable, patience)
	errLocked = fmt.Errorf("%w; unlock it (%s) and try again", ErrLocked, unlockHint)
)
