package home

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/natefinch/atomic"
)

// stage readies one file of a change, or removes it if content is nil. It refuses
// a file that could not be published, since by then the change would have happened.
func (h *Home) stage(name string, content []byte) error {
	if content == nil {
		return os.RemoveAll(h.Path(name))
	}
	place, err := h.destination(name)
	if err != nil {
		return err
	}
	if place != h.Path(name) {
		trial, err := os.CreateTemp(filepath.Dir(place), ".warden")
		if err != nil {
			return fmt.Errorf("%s links to %s, which cannot be replaced: %w", h.Path(name), place, err)
		}
		if err := errors.Join(trial.Close(), os.Remove(trial.Name())); err != nil {
			return err
		}
	}
	staged := h.Path(stagingDir, name)
	if err := os.MkdirAll(filepath.Dir(staged), 0o700); err != nil {
		return err
	}
	return atomic.WriteFile(staged, bytes.NewReader(content))
}

// destination returns where a file is written. People link the files that
// they edit into their dotfiles, so those are written through the link.
func (h *Home) destination(name string) (string, error) {
	path := h.Path(name)
	if name != ConfigFile && name != storeFile && filepath.Dir(name) != presetsDir {
		return path, nil
	}
	if _, err := os.Lstat(path); err == nil {
		place, err := filepath.EvalSymlinks(path)
		if err != nil {
			return "", fmt.Errorf("%s is a broken link; mend or remove it: %w", path, err)
		}
		return place, nil
	}
	folder, err := filepath.EvalSymlinks(filepath.Dir(path))
	if errors.Is(err, fs.ErrNotExist) {
		return path, nil
	}
	return filepath.Join(folder, filepath.Base(path)), err
}

// publish moves the staged files into place if r vouches for them, and clears them if not.
func (h *Home) publish(r root) error {
	staging := h.Path(stagingDir)
	staged, err := os.ReadFile(filepath.Join(staging, manifestFile))
	if err != nil || digest(staged) != r.Manifest {
		return os.RemoveAll(staging)
	}
	err = fs.WalkDir(os.DirFS(staging), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || name == manifestFile {
			return err
		}
		return h.publishFile(filepath.FromSlash(name))
	})
	if err != nil {
		return err
	}
	// The manifest goes last, so that a crash before it leaves the job to be finished.
	if err := h.publishFile(manifestFile); err != nil {
		return err
	}
	return os.RemoveAll(staging)
}

func (h *Home) publishFile(name string) error {
	staged := h.Path(stagingDir, name)
	if err := os.MkdirAll(filepath.Dir(h.Path(name)), 0o700); err != nil {
		return err
	}
	place, err := h.destination(name)
	if err != nil {
		return err
	}
	if place == h.Path(name) {
		return atomic.ReplaceFile(staged, place)
	}
	// A link can lead to another file system, which a rename cannot reach.
	content, err := os.ReadFile(staged)
	if err != nil {
		return err
	}
	if err := atomic.WriteFile(place, bytes.NewReader(content)); err != nil {
		return err
	}
	return os.Remove(staged)
}
