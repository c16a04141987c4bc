package audit

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"
)

const lockPatience = 5 * time.Second

// ErrUnwritable means that a record was not written.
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

	mu     sync.Mutex
	lock   Lock
	file   *os.File
	opened os.FileInfo
	chain  linker
	// The last record that this process wrote, and the last that it anchored.
	written, anchored Mark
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

// Begin records an intent. If durable, it is on the disk when Begin returns.
func (l *Log) Begin(intent Intent, durable bool) (Ref, error) {
	r := record{Open: true, Intent: intent}
	err := l.append(&r, durable)
	return Ref(r.Seq), err
}

// End records the outcome of an intent.
func (l *Log) End(ref Ref, outcome Outcome) error {
	return l.append(&record{Ref: uint64(ref), Outcome: outcome}, false)
}

// Note records something that is already over, such as a refusal.
func (l *Log) Note(intent Intent, outcome Outcome) error {
	return l.append(&record{Intent: intent, Outcome: outcome}, false)
}

// CheckWritable says whether a record could be written, and writes none.
func (l *Log) CheckWritable() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, _, err := l.open()
	return err
}

// Close releases the file.
func (l *Log) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lock.Close(); l.file == nil {
		return nil
	}
	file := l.file
	l.file = nil
	return file.Close()
}

func (l *Log) append(r *record, durable bool) error {
	r.clip()
	if err := r.Details.checkKeys(); err != nil {
		return fmt.Errorf("%w: %w", ErrUnwritable, err)
	}
	var file *os.File
	err := l.locked(func(tip Mark) (err error) {
		// A file that cannot be set aside grows, and the next record tries again. Nothing is lost by that.
		if tip.End >= l.rollAt && l.setAside(tip.Seq) == nil {
			if tip.End, _, err = l.open(); err != nil {
				return err
			}
		}
		file = l.file
		return l.write(r, tip)
	})
	if err == nil && durable {
		// Outside the lock, so other calls do not wait for the disk. A file is synced as it is closed.
		if err = file.Sync(); errors.Is(err, os.ErrClosed) {
			err = nil
		}
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnwritable, err)
	}
	return nil
}

// locked runs use with the current file open, and the chain's tip, while no other process writes.
func (l *Log) locked(use func(tip Mark) error) error {
	deadline := time.Now().Add(lockPatience)
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.lock.Acquire(deadline); err != nil {
		return err
	}
	defer l.lock.Release()
	size, reopened, err := l.open()
	tip := l.written
	if err == nil && (reopened || size != tip.End) {
		tip, err = l.catchUp(size)
	}
	if err != nil {
		return err
	}
	return use(tip)
}

// open makes sure that l.file is the file now at the path: a record written
// to a deleted or replaced file would be no record at all.
func (l *Log) open() (size int64, reopened bool, err error) {
	if now, err := os.Stat(l.path); err == nil && l.file != nil && os.SameFile(now, l.opened) {
		return now.Size(), false, nil
	}
	// Closed first, since Windows can keep a removed file's name taken for as long as the file is open.
	if l.file != nil {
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
		err = fmt.Errorf("%s is not a regular file", l.path)
	}
	if err != nil {
		return 0, false, errors.Join(err, file.Close())
	}
	l.file, l.opened = file, info
	return info.Size(), true, nil
}

func (l *Log) write(r *record, tip Mark) error {
	line, tip, err := l.chain.seal(r, tip)
	if err != nil {
		return err
	}
	if _, err := l.file.Write(line); err != nil {
		return err
	}
	l.written = tip
	return nil
}

// catchUp finds the tip after other processes have written, and mends a torn last line.
func (l *Log) catchUp(size int64) (Mark, error) {
	var tip Mark
	var torn []byte
	for line, err := range linesBackward(l.file, size) {
		if err != nil {
			return tip, err
		}
		if !bytes.HasSuffix(line, []byte("\n")) {
			torn = bytes.Clone(line)
		} else if f, err := unframe(line); err == nil {
			tip = Mark{Seq: f.seq, Hash: string(f.hash)}
			break
		}
	}
	if f, err := unframe(append(torn, '\n')); err == nil { // whole but for its line end
		_, err := l.file.WriteString("\n")
		return f.mark(size + 1), err
	}
	if tip.Seq == 0 { // the file is new, so the chain goes on from the last segment
		segments, err := l.segments()
		if err == nil {
			tip, err = view{segments: segments}.tip()
		}
		if err != nil {
			return tip, err
		}
	}
	if tip.Seq <= l.written.Seq {
		tip = l.written // if records have vanished, going on from ours leaves the gap for verify to find
	}
	tip.End = size - int64(len(torn))
	if len(torn) == 0 {
		return tip, nil
	}
	if err := os.Truncate(l.path, tip.End); err != nil {
		return tip, err
	}
	note := record{Intent: Intent{Action: "audit.torn", Detail: fmt.Sprintf("a write was cut short after %d bytes: %s", len(torn), torn)}}
	note.clip()
	err := l.write(&note, tip)
	return l.written, err
}
