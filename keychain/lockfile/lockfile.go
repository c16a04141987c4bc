// Package lockfile makes a home's processes take turns. The system releases a lock when its process ends.
package lockfile

import (
	"errors"
	"fmt"
	"time"
)

// retryPause is the time between two tries for a lock that another process holds.
const retryPause = 200 * time.Microsecond

var errHeld = errors.New("another process holds it")

// With runs f while it holds the lock file at path, and returns f's error.
// If the lock cannot be had within patience, With returns an error and f is not run.
func With(path string, patience time.Duration, f func() error) error {
	lock := New(path)
	defer lock.Close()
	if err := lock.Acquire(time.Now().Add(patience)); err != nil {
		return err
	}
	defer lock.Release()
	return f()
}

// Lock is a lock file for a caller that takes it many times. Only one goroutine may use it at a time.
type Lock struct {
	path string
	file lockableFile
}

// New returns the lock at path, which the first Acquire creates. The caller must close it.
func New(path string) *Lock {
	return &Lock{path: path}
}

// Acquire waits for the lock until deadline. If it fails, the caller must leave alone what the lock guards.
func (l *Lock) Acquire(deadline time.Time) error {
	for {
		locked, err := l.file.tryLock(l.path)
		if err != nil {
			return fmt.Errorf("locking %s: %w", l.path, err)
		}
		if locked {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("locking %s: %w", l.path, errHeld)
		}
		time.Sleep(retryPause)
	}
}

// Release gives up the lock, which the caller must hold.
func (l *Lock) Release() {
	l.file.unlock()
}

// Close closes the lock's file. A later Acquire opens it again.
func (l *Lock) Close() {
	l.file.close()
}
