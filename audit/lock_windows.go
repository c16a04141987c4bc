package audit

import "github.com/gofrs/flock"

type fileLock struct {
	path string
	held *flock.Flock
}

func (l *fileLock) try() (locked bool, err error) {
	l.held = flock.New(l.path)
	return l.held.TryLock()
}

func (l *fileLock) unlock() { l.close() }

func (l *fileLock) close() {
	if l.held != nil {
		_ = l.held.Close() // which unlocks it too
	}
}
