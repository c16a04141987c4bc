//go:build unix

package audit

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// fileLock keeps its file open between uses. gofrs/flock opens it each time, which was a tenth of a call.
type fileLock struct {
	path   string
	file   *os.File
	opened time.Time
}

func (l *fileLock) try() (locked bool, err error) {
	// Opened again now and then, in case someone has deleted it.
	if l.file == nil || time.Since(l.opened) > time.Second {
		l.close()
		// For writing, which NFS needs, and which does not block on a pipe.
		if l.file, err = os.OpenFile(l.path, os.O_CREATE|os.O_RDWR, 0o600); err != nil {
			return false, err
		}
		l.opened = time.Now()
	}
	if err = unix.Flock(int(l.file.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return false, nil
	}
	return err == nil, err
}

func (l *fileLock) unlock() {
	if unix.Flock(int(l.file.Fd()), unix.LOCK_UN) != nil {
		l.close()
	}
}

func (l *fileLock) close() {
	if l.file != nil {
		_ = l.file.Close() // which unlocks it too
		l.file = nil
	}
}
