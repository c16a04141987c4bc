// Package tree walks the folders that a command can write, once for all who look for names in them.
package tree

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
)

// A Listing is what a walk found. Each list is sorted.
type Listing struct {
	// Names are the files, links and folders that may be of interest: those whose name starts with a dot or ends in
	// .env, .json, .jsonc or .toml, and each HEAD, which marks a bare repository.
	Names []Name
	// Folders are those that were read, in which a new name may matter.
	Folders []string
	// Closed are the folders that could not be read. Anything may be in them.
	Closed []string
}

// A Name is one entry of a folder.
type Name struct {
	Path string
	// Type is as in fs.DirEntry.
	Type fs.FileMode
}

// A Tree is the folders that a command can write.
type Tree struct {
	// First returns the listing from the start of the run, and waits for it if need be. It must not be changed.
	First func() Listing

	roots []string
}

// Start begins the first walk in the background. No folder on the way to a root may be a link.
func Start(roots ...string) *Tree {
	t := &Tree{roots: roots}
	t.First = sync.OnceValue(t.Again)
	go t.First()
	return t
}

// Again returns what is there now.
func (t *Tree) Again() Listing { return walk(t.roots) }

// Below returns what a path that is new in one of a listing's Folders adds to that listing.
func Below(path string) Listing {
	info, err := os.Lstat(path)
	if err != nil {
		return Listing{}
	}
	var found Listing
	if info.IsDir() && !isLeftOut(info.Name()) {
		found = walk([]string{path})
	}
	if isOfInterest(info.Name()) {
		found.Names = slices.Insert(found.Names, 0, Name{Path: path, Type: info.Mode().Type()})
	}
	return found
}

func isOfInterest(name string) bool {
	switch strings.ToLower(filepath.Ext(name)) {
	case ".env", ".json", ".jsonc", ".toml":
		return true
	}
	return name[0] == '.' || name == "HEAD"
}

// isLeftOut reports whether a folder is one that tools fill, and that is often most of a tree. Only its name counts:
// a command could plant a marker such as CACHEDIR.TAG or a line in .gitignore, to keep a secret from the next walk.
func isLeftOut(name string) bool {
	switch name {
	case ".git", "node_modules", "site-packages", "__pycache__", ".pnpm-store", ".mypy_cache", ".fingerprint":
		return true
	}
	return false
}

// A walker reads folders on all processors.
type walker struct {
	group errgroup.Group
	mu    sync.Mutex
	found Listing
}

func walk(roots []string) Listing {
	var w walker
	w.group.SetLimit(runtime.GOMAXPROCS(0))
	for _, root := range roots {
		w.read(root)
	}
	_ = w.group.Wait() // A folder that fails is in Closed.

	// One root may lie in another.
	slices.SortFunc(w.found.Names, func(a, b Name) int { return strings.Compare(a.Path, b.Path) })
	slices.Sort(w.found.Folders)
	slices.Sort(w.found.Closed)
	return Listing{
		Names:   slices.Compact(w.found.Names),
		Folders: slices.Compact(w.found.Folders),
		Closed:  slices.Compact(w.found.Closed),
	}
}

func (w *walker) read(folder string) {
	entries, err := readFolder(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return
	}
	w.record(folder, entries, err)
	for _, entry := range entries {
		if !entry.IsDir() || isLeftOut(entry.Name()) {
			continue
		}
		readBelow := func() error {
			w.read(filepath.Join(folder, entry.Name()))
			return nil
		}
		if !w.group.TryGo(readBelow) {
			_ = readBelow()
		}
	}
}

func (w *walker) record(folder string, entries []fs.DirEntry, failure error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if failure != nil {
		w.found.Closed = append(w.found.Closed, folder)
		return
	}
	w.found.Folders = append(w.found.Folders, folder)
	for _, entry := range entries {
		if isOfInterest(entry.Name()) {
			w.found.Names = append(w.found.Names, Name{Path: filepath.Join(folder, entry.Name()), Type: entry.Type()})
		}
	}
}
