//go:build !linux

package nolink

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// open is for a system that cannot refuse links by itself. It opens one name at a time, and checks that
// what it has opened is what has that name.
func open(path string, _ bool) (*os.File, error) {
	path = filepath.Clean(path)
	parent, err := OpenRoot(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	defer parent.Close()
	file, err := parent.OpenFile(filepath.Base(path), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	opened, _ := file.Stat()
	if !isNamed(parent, path, opened) {
		_ = file.Close()
		return nil, &fs.PathError{Op: "open", Path: path, Err: syscall.ELOOP}
	}
	return file, nil
}

// Reopen gives the owner of a folder all permissions on it.
func Reopen(string) error { return errors.ErrUnsupported }
