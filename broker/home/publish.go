package home

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/natefinch/atomic"
	"github.com/rogpeppe/go-internal/robustio"

	"github.com/warden/warden/keychain/atomicfile"
)

// removalSuffix ends the name of an empty staged file, which says that the file of that name is to be removed.
const removalSuffix = ".removed"

// stage readies one file of a change, or its removal if content is nil. It touches nothing outside the staging folder.
// It refuses what could not be published, since by then the change would have happened.
func (f folder) stage(name string, content []byte) error {
	staged := f.path(stagingDir, name)
	check := f.checkReplaceable
	if content == nil {
		staged += removalSuffix
		check = f.checkRemovable
	}
	if err := check(name); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(staged), 0o700); err != nil {
		return err
	}
	return atomic.WriteFile(staged, bytes.NewReader(content))
}

func (f folder) checkReplaceable(name string) error {
	path := f.path(name)
	place, err := f.destination(name)
	if err != nil {
		return err
	}
	dir := filepath.Dir(place)
	if dir == f.dir {
		return nil // Staging itself fails if this cannot be written.
	}
	err = checkWritable(dir)
	switch {
	case err == nil:
		return nil
	case place != path:
		return fmt.Errorf("%s links to %s, which cannot be replaced: %w", path, place, err)
	default:
		return fmt.Errorf("%s cannot be written: %w", path, err)
	}
}

// checkRemovable does not follow a link to a file, since only the link is removed.
func (f folder) checkRemovable(name string) error {
	path := f.path(name)
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil && info.IsDir() {
		err = checkWritable(path)
	}
	if err == nil {
		err = checkWritable(filepath.Dir(path))
	}
	if err != nil {
		return fmt.Errorf("%s cannot be removed: %w", path, err)
	}
	return nil
}

// checkWritable passes a folder that has yet to be made.
func checkWritable(dir string) error {
	trial, err := os.CreateTemp(dir, ".warden")
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	closeErr := trial.Close()
	return errors.Join(closeErr, os.Remove(trial.Name()))
}

// destination returns where a file is written. People link the files that
// they edit into their dotfiles, so those are written through the link.
func (f folder) destination(name string) (string, error) {
	path := f.path(name)
	mayBeLinked := name == ConfigFile || name == storeFile || filepath.Dir(name) == presetsDir
	if !mayBeLinked {
		return path, nil
	}
	dir, err := followLink(filepath.Dir(path))
	if err != nil {
		return "", err
	}
	return followLink(filepath.Join(dir, filepath.Base(path)))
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
func (f folder) publish(r root) error {
	staging := f.path(stagingDir)
	staged, err := os.ReadFile(filepath.Join(staging, manifestFile))
	if err != nil || digest(staged) != r.Manifest {
		return robustio.RemoveAll(staging)
	}
	err = fs.WalkDir(os.DirFS(staging), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || name == manifestFile {
			return err
		}
		name = filepath.FromSlash(name)
		if removed, isRemoval := strings.CutSuffix(name, removalSuffix); isRemoval {
			return f.publishRemoval(removed)
		}
		return f.publishFile(name)
	})
	if err != nil {
		return err
	}
	// The manifest goes last, so that a crash before it leaves the job to be finished.
	if err := f.publishFile(manifestFile); err != nil {
		return err
	}
	return robustio.RemoveAll(staging)
}

func (f folder) publishRemoval(name string) error {
	if err := robustio.RemoveAll(f.path(name)); err != nil {
		return err
	}
	return os.Remove(f.path(stagingDir, name+removalSuffix))
}

func (f folder) publishFile(name string) error {
	path := f.path(name)
	staged := f.path(stagingDir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	place, err := f.destination(name)
	if err != nil {
		return err
	}
	if place == path {
		return atomicfile.Rename(staged, place)
	}
	// A link can lead to another file system, which a rename cannot reach.
	content, err := os.ReadFile(staged)
	if err != nil {
		return err
	}
	if err := rewrite(place, content); err != nil {
		return err
	}
	return os.Remove(staged)
}

// rewrite replaces a file that may be the person's own, and keeps its mode.
func rewrite(path string, content []byte) error {
	mode := fs.FileMode(0o600)
	if info := statOrNil(path); info != nil {
		mode = info.Mode().Perm()
	}
	return atomicfile.Replace(path, bytes.NewReader(content), mode)
}
