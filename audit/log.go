package audit

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"time"
)

// lockPatience is how long a record waits for other writers before it fails.
const lockPatience = 5 * time.Second

// ErrUnwritable means that a record was not written, or may not have reached the disk.
var ErrUnwritable = errors.New("the audit log cannot be written")

// Lock is a lock that processes share. Only one goroutine uses it at a time.
type Lock interface {
	// Acquire waits for the lock, and fails if it is not free by deadline.
	Acquire(deadline time.Time) error
	// Release gives up the lock after Acquire has succeeded.
	Release()
	// Close frees what the lock keeps between uses. Acquire may still follow.
	Close()
}

// Log appends to the file at one path. It is safe for many goroutines and processes.
type Log struct {
	path    string
	newLock func(path string) Lock
	rollAt  int64

	// mu guards the fields below against other goroutines, and lock guards the file against other processes.
	mu       sync.Mutex
	lock     Lock
	file     *os.File
	fileInfo os.FileInfo
	sealer   sealer
	// written is the last record that this process wrote, and anchored is the last of those that it anchored.
	written  Mark
	anchored Mark
}

// New returns the log at path, which the first record creates. The caller must close it.
// newLock returns the lock on the file at a path, as lockfile.New does.
func New[L Lock](path string, newLock func(path string) L) *Log {
	return &Log{
		path:    path,
		newLock: func(path string) Lock { return newLock(path) },
		rollAt:  segmentSize,
		lock:    newLock(path + ".lock"),
	}
}

// Ref names an intent, for End.
type Ref uint64

// Begin records an intent whose outcome is to follow. If durable is set, the record is on the disk when Begin returns.
// If Begin fails, the caller must not do what it intended. The error is an ErrUnwritable.
func (l *Log) Begin(intent Intent, durable bool) (Ref, error) {
	r := record{Open: true, Intent: intent}
	err := l.append(&r, durable)
	return Ref(r.Seq), err
}

// End records the outcome of an intent. If it fails, the intent shows as unfinished, and the caller must tell its
// client that the action took place all the same.
func (l *Log) End(ref Ref, outcome Outcome) error {
	return l.append(&record{Ref: uint64(ref), Outcome: outcome}, false)
}

// Note records an intent together with its outcome, for something that is already over, such as a refusal.
// If it fails, the caller must withhold whatever may be given out only on the record.
func (l *Log) Note(intent Intent, outcome Outcome) error {
	return l.append(&record{Intent: intent, Outcome: outcome}, false)
}

// CheckWritable fails if the log's file cannot be opened for appending. It writes no record.
func (l *Log) CheckWritable() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, _, err := l.open()
	return err
}

// Close releases the log's files. A later record opens them again.
func (l *Log) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lock.Close()
	if l.file == nil {
		return nil
	}
	err := l.file.Close()
	l.file = nil
	return err
}

// append adds r to the chain, and gives it its number. Every error is an ErrUnwritable.
func (l *Log) append(r *record, durable bool) error {
	var file *os.File
	err := l.withTip(func(tip Mark) error {
		tip, err := l.rollIfFull(tip)
		if err != nil {
			return err
		}
		file = l.file
		return l.write(r, tip)
	})
	if err == nil && durable {
		// This is outside the lock, so that other calls do not wait for the disk.
		err = syncUnlessClosed(file)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnwritable, err)
	}
	return nil
}

// syncUnlessClosed passes over a file that has been closed meanwhile, since open syncs a file as it replaces it.
func syncUnlessClosed(file *os.File) error {
	err := file.Sync()
	if errors.Is(err, os.ErrClosed) {
		return nil
	}
	return err
}

// withTip calls use with the chain's last record, while l.file is the current file and no other process writes.
func (l *Log) withTip(use func(tip Mark) error) error {
	// The time spent behind other goroutines counts too, so that a stuck process cannot make a queue of waits.
	deadline := time.Now().Add(lockPatience)
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.lock.Acquire(deadline); err != nil {
		return err
	}
	defer l.lock.Release()

	size, reopened, err := l.open()
	if err != nil {
		return err
	}
	if !reopened && size == l.written.End {
		return use(l.written)
	}
	tip, err := l.catchUp(size)
	if err != nil {
		return err
	}
	return use(tip)
}

// rollIfFull starts a new file if the current one is full. It returns tip, with its End in the file that is now open.
func (l *Log) rollIfFull(tip Mark) (Mark, error) {
	// A file that cannot be set aside grows, and the next record tries again. Nothing is lost by that.
	if tip.End >= l.rollAt && l.setAside(tip.Seq) == nil {
		size, _, err := l.open()
		tip.End = size
		return tip, err
	}
	return tip, nil
}

// open makes sure that l.file is the file that is now at the path, since a record that went to a deleted or replaced
// file would be no record at all.
func (l *Log) open() (size int64, reopened bool, err error) {
	if l.file != nil {
		atPath, err := os.Stat(l.path)
		if err == nil && os.SameFile(atPath, l.fileInfo) {
			return atPath.Size(), false, nil
		}
		// The old file is closed first, since Windows can keep a removed file's name taken for as long as it is open.
		_ = l.file.Sync()
		_ = l.file.Close()
		l.file = nil
	}

	file, err := openToAppend(l.path)
	if err != nil {
		return 0, false, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		// A link to the null device would take every record, and keep none.
		err = fmt.Errorf("%s is not a regular file", l.path)
	}
	if err != nil {
		return 0, false, errors.Join(err, file.Close())
	}
	l.file = file
	l.fileInfo = info
	return info.Size(), true, nil
}

// write adds r after tip. Every record passes through here, so none escapes the limits. It needs withTip's locks.
func (l *Log) write(r *record, tip Mark) error {
	r.clip()
	if err := r.Details.checkKeys(); err != nil {
		return err
	}
	line, newTip, err := l.sealer.seal(r, tip)
	if err != nil {
		return err
	}
	if _, err := l.file.Write(line); err != nil {
		return err
	}
	l.written = newTip
	return nil
}
