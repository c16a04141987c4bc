// Package atomicfile replaces a file that other processes may be reading.
package atomicfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/rogpeppe/go-internal/robustio"
)

// Replace writes the file at path, or the one that it links to, so that a crash leaves the old content or the new.
// After an error the old content is still there.
func Replace(path string, content io.Reader, mode fs.FileMode) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	// The draft always has the same name. One that a crash left may hold secrets that have since been removed, and this
	// way the next write deletes it.
	draftPath := path + ".warden-draft"
	if err := os.RemoveAll(draftPath); err != nil {
		return err
	}
	draft, err := os.OpenFile(draftPath, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	defer os.RemoveAll(draftPath)
	_, writeErr := io.Copy(draft, content)
	syncErr := draft.Sync()
	closeErr := draft.Close()
	if err := errors.Join(writeErr, syncErr, closeErr); err != nil {
		return err
	}
	return Rename(draftPath, path)
}

// Rename moves a file over another. On Windows a file cannot be replaced while another process reads it, so Rename
// waits a moment for that to end.
func Rename(from, to string) error { return robustio.Rename(from, to) }
