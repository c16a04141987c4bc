//go:build unix

package lockfile

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// reopenAfter bounds how long a process goes on locking a file that someone has deleted, which would exclude nobody.
const reopenAfter = time.Second

// A lockableFile stays open between uses. gofrs/flock opens its file for each use, which makes an append to the
// audit log take half as long again.
type lockableFile struct {
	file     *os.File
	openedAt time.Time
}

func (f *lockableFile) tryLock(path string) (locked bool, err error) {
	if f.file == nil || time.Since(f.openedAt) > reopenAfter {
		if err := f.reopen(path); err != nil {
			return false, err
		}
	}
	err = unix.Flock(int(f.file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return false, nil
	}
	return err == nil, err
}

func (f *lockableFile) reopen(path string) error {
	f.close()
	// NFS locks only a file that is open for writing, and opening a pipe only for reading would block.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	f.file = file
	f.openedAt = time.Now()
	return nil
}

func (f *lockableFile) unlock() {
	if err := unix.Flock(int(f.file.Fd()), unix.LOCK_UN); err != nil {
		f.close() // Closing the file unlocks it too.
	}
}

func (f *lockableFile) close() {
	if f.file != nil {
		_ = f.file.Close() // Nothing was written to it.
		f.file = nil
	}
}
