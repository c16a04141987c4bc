package home

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/keychain"
	"github.com/warden/warden/keychain/lockfile"
)

// A lock begins as a marker, which is an empty file. That needs no store, and is safe to
// trust since it can only narrow. The first process that sees the marker and reaches the
// store moves the lock into the root, where no change to a file can lift it.

const (
	// lockPatience is how long Lock waits for the store, once the marker is in force.
	lockPatience = 2 * time.Second
	// busyPatience is how long a lock waits for another process's change.
	busyPatience = time.Second
)

// pendingLock is a lock that may not be in the store yet.
type pendingLock struct {
	marker string
	// seen is when this process last knew of the lock. It outlasts a marker that is deleted.
	seen atomic.Pointer[time.Time]
}

// lastSeen returns when the lock was last known of, or nil if none is pending.
func (l *pendingLock) lastSeen() *time.Time {
	now := time.Now()
	if _, err := os.Lstat(l.marker); err == nil {
		l.seen.Store(&now)
	}
	return l.seen.Load()
}

// missingFrom reports whether there is a lock that r does not hold, and that nobody has lifted.
func (l *pendingLock) missingFrom(r root) bool {
	if _, err := os.Lstat(l.marker); err == nil {
		return !r.Locked
	}
	seen := l.seen.Load()
	if seen == nil {
		return false
	}
	// An unlocking that lies in the future means that the clock was set back, and lifts nothing.
	lifted := r.Unlocked.After(*seen) && !r.Unlocked.After(time.Now())
	if r.Locked || lifted {
		l.seen.CompareAndSwap(seen, nil)
		return false
	}
	return true
}

// Lock stops every server at its next call. by is who asks, if it is not the actor.
// It fails only if neither the home's folder nor the store can be written.
func (h *Home) Lock(by string) error {
	h.pending.seen.Store(new(time.Now()))
	intent := audit.Intent{Action: "lock", Client: cmp.Or(by, h.Actor), Actor: h.Actor}
	if unmarked := h.markLocked(); unmarked != nil {
		err := h.storeLock()
		_ = h.Log.Note(intent, failure(err)) // a full disk must not disarm the lock
		if err != nil {
			return fmt.Errorf("the lock could not be saved, as a file (%w) or in the store: %w", unmarked, err)
		}
		h.alertServers()
		return nil
	}
	h.alertServers()
	err := within(lockPatience, func() error {
		var steps sync.WaitGroup // a stuck log and a stuck store must not hold each other up
		steps.Go(func() { _ = h.Log.Note(intent, audit.Outcome{}) })
		err := h.storeLock()
		steps.Wait()
		if err != nil {
			return err
		}
		return h.AnchorLog()
	})
	h.skipAnchor.Store(err != nil)
	return nil
}

func (h *Home) markLocked() error {
	marker, err := os.OpenFile(h.pending.marker, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return errors.Join(marker.Sync(), marker.Close())
}

// alertServers returns once every server's next call will read the lock.
// It changes the manifest's file status, which is all that a call looks at.
func (h *Home) alertServers() {
	path := h.Path(manifestFile)
	before, err := os.Stat(path)
	if err != nil {
		return // without a manifest, no server has a policy to keep
	}
	_ = os.Chtimes(path, time.Time{}, time.Now()) // what matters is the result, below
	after, _ := os.Stat(path)
	if unchanged(before, after) {
		time.Sleep(recheck)
	}
}

// storeLock moves a pending lock into the root. The caller must not hold the policy's lock file.
func (h *Home) storeLock() error {
	entered := false
	err := lockfile.With(h.Path(lockFile), busyPatience, func() error {
		entered = true
		_, _, err := h.openSettled()
		return err
	})
	if entered {
		return err
	}
	// A stuck process or a spoilt lock file must not keep the lock out of the store.
	// The marker stays, in case that process writes the root over this.
	_, _, err = h.openWithLock()
	return err
}

// openWithLock is openStore, but first writes a pending lock to the root.
func (h *Home) openWithLock() (*keychain.Store, root, error) {
	store, r, err := h.openStore()
	if err != nil || !h.pending.missingFrom(r) {
		return store, r, err
	}
	r.Locked = true
	return store, r, store.PutState(rootItem, r)
}

// openSettled is openWithLock, and then removes the marker. It needs the policy's lock file.
func (h *Home) openSettled() (*keychain.Store, root, error) {
	store, r, err := h.openWithLock()
	if err != nil || !r.Locked {
		return store, r, err
	}
	// A keychain that does not know this home may not be the one that its servers use.
	if r.Manifest == "" && h.hasManifest() {
		return store, r, nil
	}
	return store, r, os.RemoveAll(h.pending.marker)
}

// Unlock lets calls go again. It needs the store.
func (h *Home) Unlock() error {
	_, err := h.change(audit.Intent{Action: "unlock"}, func(t *tx) error {
		if t.root.Locked {
			t.manifest.Locks++ // so that no approval outlasts the lock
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
	m := h.lastManifest.Load()
	if err != nil {
		if onDisk := h.untrustedManifest(); onDisk != nil && (m == nil || onDisk.Serial > m.Serial) {
			m = onDisk
		}
	}
	if m == nil {
		return Key{}, false
	}
	key := m.Keys[hash]
	return key, key.Admin && !key.Expired()
}

// within stops waiting for f after limit, and leaves it running.
func within(limit time.Duration, f func() error) error {
	done := make(chan error, 1)
	go func() { done <- f() }()
	select {
	case err := <-done:
		return err
	case <-time.After(limit):
		return os.ErrDeadlineExceeded
	}
}
