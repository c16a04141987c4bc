package lockfile_test

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/warden/warden/keychain/lockfile"
)

func TestOneHolderAtATime(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	errRan := errors.New("it ran")
	tryWith := func() error {
		return lockfile.With(path, 5*time.Millisecond, func() error { return errRan })
	}
	lock := lockfile.New(path)
	defer lock.Close()

	// The second round shows that With has released the lock, and that a Lock can be taken again.
	for range 2 {
		if err := lock.Acquire(time.Now()); err != nil {
			t.Fatal(err)
		}
		if err := tryWith(); !strings.Contains(err.Error(), "another process holds it") {
			t.Errorf("while the lock was held: %v", err)
		}
		lock.Release()
		if err := tryWith(); !errors.Is(err, errRan) {
			t.Errorf("after the lock was released: %v", err)
		}
	}
}
