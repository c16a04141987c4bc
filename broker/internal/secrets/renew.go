package secrets

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/keychain"
	"github.com/warden/warden/keychain/lockfile"
)

// turnPatience is how long a renewal waits for another process's.
const turnPatience = 30 * time.Second

// Exchange trades a secret for its successor. It returns "" or the same value if there is none.
type Exchange func(current string) (next string, err error)

// Renew lets exchange use a secret that works only once, such as a refresh token, and stores its successor. Processes
// take turns, and each reads the secret afresh.
func (r *Reader) Renew(user home.Confirmed, name string, exchange Exchange) error {
	id := user.Policy.Resolve(name, user.Env)
	sum := sha256.Sum256([]byte(id.Key()))
	turn := r.home.Path(fmt.Sprintf("refresh-%x.lock", sum[:8]))
	return lockfile.With(turn, turnPatience, func() error {
		if err := r.save(id); err != nil {
			return err
		}
		return r.renewInTurn(user, name, exchange)
	})
}

func (r *Reader) renewInTurn(user home.Confirmed, name string, exchange Exchange) error {
	id, entry, err := user.Policy.ReadBound(name, user.Preset)
	if err != nil {
		return err
	}
	if len(entry.Command) > 0 {
		return fmt.Errorf("secret %s comes from a command, so its successor could not be saved; "+
			"the user must store it in Warden", id)
	}
	current := entry.Value.Reveal()
	next, err := exchange(current)
	if err != nil || next == "" || next == current {
		return err
	}
	// The successor is held in memory until the store has it, since there is no other copy.
	entry.Value = keychain.NewSecret(next)
	r.unsaved.Store(id, entry)
	intent := audit.Intent{Action: "secret.refresh", Client: r.home.Actor, Secret: name, Env: id.Env, Preset: user.Name}
	_ = r.home.Log.Note(intent, audit.Outcome{}) // A log that fails must not lose the secret.
	return r.save(id)
}

// save stores the successor of id, if one is waiting.
func (r *Reader) save(id home.SecretID) error {
	held, _ := r.unsaved.Load(id)
	entry, isWaiting := held.(keychain.Entry)
	if !isWaiting {
		return nil
	}
	if err := r.home.SaveSuccessor(id, entry); err != nil {
		return fmt.Errorf("the new value of secret %s is not saved yet, and is lost if this process ends: %w", id, err)
	}
	r.unsaved.Delete(id)
	return nil
}

func (r *Reader) saveAll() error {
	var errs []error
	for key := range r.unsaved.Range {
		id, _ := key.(home.SecretID)
		errs = append(errs, r.save(id))
	}
	return errors.Join(errs...)
}
