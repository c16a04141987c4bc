// Package secrets turns what a home stores into values that can be sent. Outside the keychain's own package, it is
// the one place where a value is revealed.
//
// Reading can wait long for a person, so a caller must look at the lock again before it uses a value.
package secrets

import (
	"context"
	"sync"

	"github.com/warden/warden/broker/home"
)

// Reader reads one home's secrets. It is safe for concurrent use.
type Reader struct {
	home *home.Home

	// closing ends the commands that are still running.
	closing  context.Context //nolint:containedctx // It stands for the reader's life, and not for a call's.
	stop     context.CancelFunc
	commands sync.RWMutex

	// unsaved maps a home.SecretID to the keychain.Entry of a renewed secret that the store has yet to take.
	unsaved sync.Map
}

// NewReader returns a Reader, which the caller must close.
func NewReader(h *home.Home) *Reader {
	closing, stop := context.WithCancel(context.Background())
	return &Reader{home: h, closing: closing, stop: stop}
}

// Close ends the commands that are running. An error means that a renewed secret is lost.
func (r *Reader) Close() error {
	r.stop()
	r.commands.Lock()
	defer r.commands.Unlock()
	return r.saveAll()
}

// Read returns a value for user to send, if the binding that is stored with the value allows it.
func (r *Reader) Read(user home.Confirmed, name string) (string, error) {
	id, entry, err := user.Policy.ReadBound(name, user.Preset)
	if err != nil {
		return "", err
	}
	value, err := r.valueOf(id, entry)
	return value.Reveal(), err
}

// Disclose returns a value for an agent to see, if the flag that is stored with the value allows it.
func (r *Reader) Disclose(policy *home.Policy, id home.SecretID) (string, error) {
	entry, err := policy.ReadRevealable(id)
	if err != nil {
		return "", err
	}
	value, err := r.valueOf(id, entry)
	return value.Reveal(), err
}
