package home

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/warden/warden/audit"
)

const (
	// lockPatience is how long Lock waits for the store, once the marker is in force.
	lockPatience = 2 * time.Second
	// busyPatience is how long a lock waits for another process's change.
	busyPatience = time.Second
)

// ErrLocked means that a person has stopped all calls.
var ErrLocked = errors.New("the user has locked Warden")

// Lock stops every server at its next call. by is who asks, if that is not the actor.
// It fails only if neither the home's folder nor the store can be written.
func (h *Home) Lock(by string) error {
	intent := audit.Intent{Action: "lock", Client: cmp.Or(by, h.Actor), Actor: h.Actor}
	if markErr := h.store.pending.mark(); markErr != nil {
		storeErr := h.store.saveLock()
		_ = h.Log.Note(intent, outcomeOf(storeErr)) // A full disk must not keep the lock from taking effect.
		if storeErr != nil {
			return fmt.Errorf("the lock could not be saved, as a file (%w) or in the store: %w", markErr, storeErr)
		}
		h.folder.alertServers()
		return nil
	}
	h.folder.alertServers()

	// The lock is now in force, so what follows may fail or be left unfinished.
	err := within(lockPatience, func() error {
		// A stuck log and a stuck store must not hold each other up.
		var logging sync.WaitGroup
		logging.Go(func() { _ = h.Log.Note(intent, audit.Outcome{}) })
		err := h.store.saveLock()
		logging.Wait()
		if err != nil {
			return err
		}
		return h.Anchor.Advance()
	})
	h.store.givenUp.Store(err != nil)
	return nil
}

// alertServers returns once every server's next call will read the lock.
// It changes the manifest's file status, which is all that a call looks at.
func (f folder) alertServers() {
	path := f.path(manifestFile)
	before := statOrNil(path)
	if before == nil {
		return // Without a manifest, no server has a policy to keep.
	}
	_ = os.Chtimes(path, time.Time{}, time.Now()) // If this fails or has no effect, the wait below does the job.
	if unchanged(before, statOrNil(path)) {
		time.Sleep(recheck)
	}
}

// Unlock lets calls go again. It needs the store.
func (h *Home) Unlock() error {
	_, err := h.change(audit.Intent{Action: "unlock"}, func(t *tx) error {
		if t.root.Locked {
			t.manifest.Locks++ // This changes every stamp, so that no approval outlasts the lock.
		}
		t.root.Locked = false
		t.root.Unlocked = time.Now().UTC()
		t.unlocks = true
		return nil
	})
	return err
}

// KeyForLock returns the admin key with this hash, for locking and nothing else.
//
// If the policy cannot be read at once, the newer of two manifests decides: the last that this process
// read, and the one on the disk, which nothing vouches for. Whoever can forge that can write the marker too.
func (h *Home) KeyForLock(hash string) (Key, bool) {
	err := within(busyPatience, func() error {
		_, err := h.Policy()
		return err
	})
	m := h.cache.lastManifest.Load()
	if err != nil {
		m = newerManifest(m, h.folder.untrustedManifest())
	}
	if m == nil {
		return Key{}, false
	}
	key := m.Keys[hash]
	return key, key.Admin && !key.Expired()
}

// newerManifest prefers trusted unless other is newer. Either may be nil.
func newerManifest(trusted, other *manifest) *manifest {
	if trusted == nil {
		return other
	}
	if other != nil && other.Serial > trusted.Serial {
		return other
	}
	return trusted
}

// within stops waiting for do after limit, and leaves it running.
func within(limit time.Duration, do func() error) error {
	done := make(chan error, 1)
	go func() { done <- do() }()
	select {
	case err := <-done:
		return err
	case <-time.After(limit):
		return os.ErrDeadlineExceeded
	}
}
