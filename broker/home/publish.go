package home

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/natefinch/atomic"
	"github.com/rogpeppe/go-internal/robustio"
)

// On Windows a file cannot be replaced or removed while another process reads it, nor be read while it is being
// replaced. So files that servers read go through robustio, which waits that out.

// stage readies one file of a change, or removes it if content is nil. It refuses
// a file that could not be published, since by then the change would have happened.
func (h *Home) stage(name string, content []byte) error {
	path := h.Path(name)
	if content == nil {
		return robustio.RemoveAll(path)
	}
	place, err := h.destination(name)
	if err != nil {
		return err
	}
	if place != path {
		if err := checkWritable(filepath.Dir(place)); err != nil {
			return fmt.Errorf("%s links to %s, which cannot be replaced: %w", path, place, err)
		}
	}
	staged := h.Path(stagingDir, name)
	if err := os.MkdirAll(filepath.Dir(staged), 0o700); err != nil {
		return err
	}
	return atomic.WriteFile(staged, bytes.NewReader(content))
}

func checkWritable(folder string) error {
	trial, err := os.CreateTemp(folder, ".warden")
	if err != nil {
		return err
	}
	return errors.Join(trial.Close(), os.Remove(trial.Name()))
}

// destination returns where a file is written. People link the files that
// they edit into their dotfiles, so those are written through the link.
func (h *Home) destination(name string) (string, error) {
	path := h.Path(name)
	mayBeLinked := name == ConfigFile || name == storeFile || filepath.Dir(name) == presetsDir
	if !mayBeLinked {
		return path, nil
	}
	folder, err := followLink(filepath.Dir(path))
	if err != nil {
		return "", err
	}
	return followLink(filepath.Join(folder, filepath.Base(path)))
}

// followLink returns the real path of what is at path, or path itself if nothing is there yet.
func followLink(path string) (string, error) {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return path, nil
	}
	place, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", fmt.Errorf("%s is a broken link; mend or remove it: %w", path, err)
	}
	return place, nil
}

// publish moves the staged files into place if r vouches for them, and clears them if not.
func (h *Home) publish(r root) error {
	staging := h.Path(stagingDir)
	staged, err := os.ReadFile(filepath.Join(staging, manifestFile))
	if err != nil || digest(staged) != r.Manifest {
		return robustio.RemoveAll(staging)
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
	return robustio.RemoveAll(staging)
}

func (h *Home) publishFile(name string) error {
	path := h.Path(name)
	staged := h.Path(stagingDir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	place, err := h.destination(name)
	if err != nil {
		return err
	}
	if place == path {
		return robustio.Rename(staged, place)
	}
	// A link can lead to another file system, which a rename cannot reach.
	content, err := os.ReadFile(staged)
	if err != nil {
		return err
	}
	if err := replaceFile(place, content); err != nil {
		return err
	}
	return os.Remove(staged)
}

// replaceFile writes the file at path so that a crash leaves the old content or the new. The file keeps its mode.
func replaceFile(path string, content []byte) error {
	draft := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".draft")
	if err := atomic.WriteFile(draft, bytes.NewReader(content)); err != nil {
		return err
	}
	defer os.RemoveAll(draft)
	if info, err := os.Stat(path); err == nil {
		if err := os.Chmod(draft, info.Mode()); err != nil {
			return err
		}
	}
	return robustio.Rename(draft, path)
}
