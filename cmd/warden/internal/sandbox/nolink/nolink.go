// Package nolink reads in folders that a run can write. It follows no link anywhere in a path, and opens no pipe or
// device for reading, whatever another run does to the folders meanwhile. Paths must be absolute.
package nolink

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
)

var (
	// ErrNotRegular means that something other than a plain file is at a path.
	ErrNotRegular = errors.New("is not a plain file")
	// ErrTooLarge means that a file is larger than its reader allows.
	ErrTooLarge = errors.New("is too large")
)

// Open opens a plain file.
func Open(path string) (*os.File, error) {
	file, err := open(path, false)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		_ = file.Close()
		return nil, &fs.PathError{Op: "open", Path: path, Err: ErrNotRegular}
	}
	return file, nil
}

// ReadFile returns the content of a plain file that has at most limit bytes.
func ReadFile(path string, limit int64) ([]byte, error) {
	file, err := Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(data)) > limit {
		return nil, &fs.PathError{Op: "read", Path: path, Err: ErrTooLarge}
	}
	return data, err
}

// ReadDir returns what is in a folder, in no order.
func ReadDir(path string) ([]fs.DirEntry, error) {
	folder, err := open(path, true)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	return folder.ReadDir(-1)
}

// IsAbsent reports whether err means that nothing is at a path.
func IsAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}
