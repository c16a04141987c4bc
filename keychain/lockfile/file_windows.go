package lockfile

import (
	"os"

	"github.com/gofrs/flock"
)

// A lockableFile is open only while it is locked, since Windows would not let the home be moved otherwise.
type lockableFile struct {
	lock *flock.Flock
}

func (f *lockableFile) tryLock(path string) (locked bool, err error) {
	f.lock = flock.New(path, flock.SetFlag(os.O_CREATE|os.O_RDWR))
	return f.lock.TryLock()
}

func (f *lockableFile) unlock() {
	f.close()
}

func (f *lockableFile) close() {
	if f.lock != nil {
		_ = f.lock.Close() // Nothing was written to it.
	}
}
