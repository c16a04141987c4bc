package home

import (
	"errors"
	"io/fs"
	"os"
	"sync/atomic"
	"time"

	"github.com/warden/warden/keychain"
	"github.com/warden/warden/keychain/lockfile"
)

// pendingLock is a lock that may not be in the store yet.
//
// A lock begins as a marker, which is an empty file. That needs no store, and is safe to trust since it can only
// narrow. The first process that sees the marker and reaches the store moves the lock into the root, where no change to
// a file can lift it.
type pendingLock struct {
	marker string
	// seen is when this process last knew of the lock. It outlasts a marker that is deleted.
	seen atomic.Pointer[time.Time]
}

// mark makes a lock pending. After an error it is still pending in this process, and no other knows of it.
func (l *pendingLock) mark() error {
	l.seen.Store(new(time.Now()))
	marker, err := os.OpenFile(l.marker, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	syncErr := marker.Sync()
	return errors.Join(syncErr, marker.Close())
}

// lastSeen looks for the marker. It returns when the lock was last known of, or nil if none is pending.
func (l *pendingLock) lastSeen() *time.Time {
	now := time.Now()
	if exists(l.marker) {
		l.seen.Store(&now)
	}
	return l.seen.Load()
}

// missingFrom reports whether there is a lock that r does not hold, and that nobody has lifted.
func (l *pendingLock) missingFrom(r root) bool {
	if exists(l.marker) {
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

// saveLock moves a pending lock into the root. The caller must not hold the policy's lock file.
func (s *storeAccess) saveLock() error {
	gotLockFile := false
	err := lockfile.With(s.folder.path(lockFile), busyPatience, func() error {
		gotLockFile = true
		_, _, err := s.openSettled()
		return err
	})
	if gotLockFile {
		return err
	}
	// A stuck process or a spoilt lock file must not keep the lock out of the store.
	// The marker stays, in case that process writes the root over this.
	_, _, err = s.openWithLock()
	return err
}

// openWithLock is open, but first writes a pending lock to the root.
func (s *storeAccess) openWithLock() (*keychain.Store, root, error) {
	store, r, err := s.open()
	if err != nil || !s.pending.missingFrom(r) {
		return store, r, err
	}
	r.Locked = true
	err = store.PutState(rootItem, r)
	return store, r, err
}

// openSettled is openWithLock, and then removes the marker. The caller must hold the policy's lock file.
func (s *storeAccess) openSettled() (*keychain.Store, root, error) {
	store, r, err := s.openWithLock()
	if err != nil || !r.Locked {
		return store, r, err
	}
	// A keychain that does not know this home may not be the one that its servers use, so the marker must stay.
	if r.Manifest == "" && s.folder.hasManifest() {
		return store, r, nil
	}
	err = os.RemoveAll(s.pending.marker)
	return store, r, err
}
