package git

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/warden/warden/cmd/warden/internal/sandbox/git/object"
	"github.com/warden/warden/cmd/warden/internal/sandbox/nolink"
)

const (
	// maxRefTable bounds a file that holds many refs.
	maxRefTable = 256 << 20
	// symbolicPrefix starts a ref that names another.
	symbolicPrefix = "ref: "
	// maxSymbolic is how many such refs git follows.
	maxSymbolic = 5
)

// A ref's value is an ID, or the name of another ref after symbolicPrefix.
type ref struct{ name, value string }

// readTips returns all that a repository's refs name, in any of its worktrees. After an error there may be more.
func readTips(common string) ([]object.ID, error) {
	folders := []string{common}
	worktrees, err := nolink.ReadDir(filepath.Join(common, "worktrees"))
	failure := unlessAbsent(err)
	for _, entry := range worktrees {
		folders = append(folders, filepath.Join(common, "worktrees", entry.Name()))
	}
	var tips []object.ID
	for _, folder := range folders {
		tabled, tableErr := readTabledRefs(folder)
		loose, looseErr := readLooseRefs(folder, "refs")
		head, headErr := readLooseRef(folder, "HEAD")
		failure = errors.Join(failure, tableErr, looseErr, unlessAbsent(headErr))
		for _, found := range slices.Concat([]ref{head}, loose, tabled) {
			if id, ok := object.ParseID(found.value); ok {
				tips = append(tips, id)
			}
		}
	}
	return tips, failure
}

// readHead returns the commit that is checked out.
func readHead(tree worktree) (object.ID, bool) {
	value := symbolicPrefix + "HEAD"
	for range maxSymbolic {
		name, isSymbolic := strings.CutPrefix(value, symbolicPrefix)
		switch {
		case !isSymbolic:
			return object.ParseID(value)
		case name == "HEAD":
			value = lookUpRef(tree.own, name)
		case filepath.IsLocal(name):
			value = lookUpRef(tree.common, name)
		}
	}
	return "", false
}

func lookUpRef(folder, name string) string {
	if !exists(folder, "reftable") {
		if loose, err := readLooseRef(folder, name); err == nil {
			return loose.value
		}
	}
	var value string
	tabled, _ := readTabledRefs(folder)
	for _, found := range tabled {
		if found.name == name {
			value = found.value
		}
	}
	return value
}

func readLooseRef(folder, name string) (ref, error) {
	data, err := nolink.ReadFile(filepath.Join(folder, name), maxPointer)
	return ref{name: name, value: strings.TrimSpace(string(data))}, err
}

// readLooseRefs returns the refs that are files below dir, which is relative to a git folder.
func readLooseRefs(folder, dir string) ([]ref, error) {
	entries, err := nolink.ReadDir(filepath.Join(folder, dir))
	failure := unlessAbsent(err)
	var refs []ref
	for _, entry := range entries {
		name := dir + "/" + entry.Name()
		if entry.IsDir() {
			below, err := readLooseRefs(folder, name)
			refs = append(refs, below...)
			failure = errors.Join(failure, err)
			continue
		}
		found, err := readLooseRef(folder, name)
		refs = append(refs, found)
		failure = errors.Join(failure, unlessAbsent(err))
	}
	return refs, failure
}

// readTabledRefs returns the refs in packed-refs and in reftables. Of two with one name, the later counts.
func readTabledRefs(folder string) ([]ref, error) {
	packed, err := nolink.ReadFile(filepath.Join(folder, "packed-refs"), maxRefTable)
	failure := unlessAbsent(err)
	var refs []ref
	for line := range strings.Lines(string(packed)) {
		value, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		refs = append(refs, ref{name: name, value: value})
	}
	list, err := nolink.ReadFile(filepath.Join(folder, "reftable", "tables.list"), maxConfig)
	failure = errors.Join(failure, unlessAbsent(err))
	for line := range strings.Lines(string(list)) {
		name := strings.TrimSuffix(line, "\n")
		if !filepath.IsLocal(name) {
			return refs, fmt.Errorf("%s names a reftable outside itself", folder)
		}
		table, err := readReftable(filepath.Join(folder, "reftable", name))
		refs = append(refs, table...)
		failure = errors.Join(failure, err)
	}
	return refs, failure
}

func unlessAbsent(err error) error {
	if nolink.IsAbsent(err) {
		return nil
	}
	return err
}
