package nolink

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// OpenRoot opens a folder, within which the caller can write. Each folder on the way to it must be readable.
func OpenRoot(path string) (*os.Root, error) {
	if path == filepath.Dir(path) {
		return os.OpenRoot(path)
	}
	parent, err := OpenRoot(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	defer parent.Close()
	root, err := parent.OpenRoot(filepath.Base(path) + "/.")
	if err != nil {
		return nil, err
	}
	opened, _ := root.Stat(".")
	if !isNamed(parent, path, opened) {
		_ = root.Close()
		return nil, &fs.PathError{Op: "open", Path: path, Err: syscall.ELOOP}
	}
	return root, nil
}

func isNamed(parent *os.Root, path string, opened fs.FileInfo) bool {
	named, err := parent.Lstat(filepath.Base(path))
	return err == nil && os.SameFile(named, opened)
}
