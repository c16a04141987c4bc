// Package furnish makes a plan's private folders ready for a run: it seeds their settings, makes their links, and
// clears a place for each entry that is shown within them.
//
// Earlier runs have written those folders, and another may be writing them now. So every step stays within an os.Root,
// and a link that is in the way is removed and never followed.
package furnish

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/warden/warden/cmd/warden/internal/sandbox"
)

const (
	folderMode = 0o700
	fileMode   = 0o600
)

// PrivateFolders furnishes the private folders of plan. state is the project's, where it notes what it has seeded.
func PrivateFolders(plan *sandbox.Plan, state string) error {
	if err := os.MkdirAll(state, folderMode); err != nil {
		return err
	}
	seeds := readSeeds(state)
	entries := plan.Entries()
	for _, entry := range entries {
		if !entry.IsPrivateFolder() {
			continue
		}
		if _, err := os.Lstat(entry.Source); errors.Is(err, fs.ErrNotExist) {
			if err := os.MkdirAll(entry.Source, folderMode); err != nil {
				return err
			}
		}
	}
	folders := map[string]*folder{}
	for _, entry := range entries {
		around := plan.Around(entry)
		if !around.IsPrivateFolder() {
			continue
		}
		if folders[around.Path] == nil {
			opened, err := openFolder(around)
			if err != nil {
				return err
			}
			defer opened.root.Close()
			folders[around.Path] = opened
			opened.removeOldSeeds(plan, seeds)
		}
		if err := folders[around.Path].furnish(entry, seeds); err != nil {
			return fmt.Errorf("cannot prepare %s in %s: %w", entry.Path, around.Source, err)
		}
	}
	return seeds.save()
}

// EmptyFile makes a file at a path of the sandbox's during a run, if that lies in a private folder and is free.
func EmptyFile(plan *sandbox.Plan, path string) error {
	around := plan.Covering(path)
	if !around.IsPrivateFolder() {
		return nil
	}
	f, err := openFolder(around)
	if err != nil {
		return err
	}
	defer f.root.Close()
	if err := f.root.MkdirAll(filepath.Dir(f.nameOf(path)), folderMode); err != nil {
		return err
	}
	return unlessThere(f.create(f.nameOf(path), nil))
}

// A folder is one private folder.
type folder struct {
	sandbox.Entry
	root *os.Root
	// ready has the folders in it that are known to be real ones.
	ready map[string]bool
}

func openFolder(entry sandbox.Entry) (*folder, error) {
	// A run can take the permissions from its own home.
	if err := os.Chmod(entry.Source, folderMode); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(entry.Source)
	if err != nil {
		return nil, err
	}
	return &folder{Entry: entry, root: root, ready: map[string]bool{".": true}}, nil
}

// nameOf returns a path of the sandbox's as a name within the folder.
func (f *folder) nameOf(path string) string {
	name, _ := filepath.Rel(f.Path, path) // Both are absolute.
	return name
}

func (f *folder) furnish(entry sandbox.Entry, seeds *seeds) error {
	name := f.nameOf(entry.Path)
	if err := f.makeFolder(filepath.Dir(name)); err != nil {
		return err
	}
	switch {
	case entry.Access == sandbox.Link:
		return f.makeLink(name, entry.Target)
	case entry.Access == sandbox.Seeded:
		return f.seed(entry, seeds)
	case isFolder(entry):
		return f.makeFolder(name)
	default:
		return f.makeFile(name)
	}
}

func isFolder(entry sandbox.Entry) bool {
	if entry.Access == sandbox.Generated {
		return false
	}
	path := entry.Path
	if entry.Source != "" {
		path = entry.Source
	}
	info, err := os.Lstat(path)
	return err != nil || info.IsDir()
}

// makeFolder makes name, and each folder on the way to it, a real folder that its owner can use.
func (f *folder) makeFolder(name string) error {
	if f.ready[name] {
		return nil
	}
	if err := f.makeFolder(filepath.Dir(name)); err != nil {
		return err
	}
	f.ready[name] = true
	info, err := f.root.Lstat(name)
	if err == nil && info.IsDir() {
		if info.Mode().Perm()&folderMode == folderMode {
			return nil
		}
		return f.root.Chmod(name, info.Mode().Perm()|folderMode)
	}
	if err := f.clear(name); err != nil {
		return err
	}
	return unlessThere(f.root.Mkdir(name, folderMode))
}

// makeFile makes name a regular file. What is in one that is there already is only covered, and so not lost.
func (f *folder) makeFile(name string) error {
	if info, err := f.root.Lstat(name); err == nil && info.Mode().IsRegular() {
		return nil
	}
	if err := f.clear(name); err != nil {
		return err
	}
	return unlessThere(f.create(name, nil))
}

// makeLink makes name a link, unless the command has put a file or folder of its own there.
func (f *folder) makeLink(name, target string) error {
	if present, _ := f.root.Readlink(name); present == target {
		return nil
	}
	if info, err := f.root.Lstat(name); err == nil && !f.removeIfEmpty(name, info) {
		return nil
	}
	return unlessThere(f.root.Symlink(target, name))
}

// clear frees name. What holds data is set aside, since it may be the command's work.
func (f *folder) clear(name string) error {
	info, err := f.root.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if f.removeIfEmpty(name, info) {
		return nil
	}
	return f.root.Rename(name, name+".set-aside-"+randomSuffix())
}

// removeIfEmpty removes a link, an empty file or an empty folder, and reports whether it did.
func (f *folder) removeIfEmpty(name string, info fs.FileInfo) bool {
	if info.Mode().IsRegular() && info.Size() > 0 {
		return false
	}
	return f.root.Remove(name) == nil
}

// create makes a new file. It opens nothing that is there, such as a pipe.
func (f *folder) create(name string, content []byte) error {
	file, err := f.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}

// unlessThere passes over the error that another run, which is starting too, has made the same thing first.
func unlessThere(err error) error {
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

func randomSuffix() string { return rand.Text()[:8] }
