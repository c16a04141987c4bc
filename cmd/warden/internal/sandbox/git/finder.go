package git

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/natefinch/atomic"

	"github.com/warden/warden/cmd/warden/internal/sandbox"
	"github.com/warden/warden/cmd/warden/internal/sandbox/git/gitconfig"
	"github.com/warden/warden/cmd/warden/internal/sandbox/guard"
	"github.com/warden/warden/cmd/warden/internal/sandbox/nolink"
	"github.com/warden/warden/cmd/warden/internal/sandbox/tree"
)

// gitFolderSigns are the names whose arrival can make a git folder of the folder that they are in.
var gitFolderSigns = []string{"HEAD", "objects", "refs", "commondir", "config"}

// A Finder is the guard.Finder for all that decides what git runs, in the folders that a command can write.
type Finder struct {
	history  *History
	tree     *tree.Tree
	writable []string
	userHome string
	// userFiles are the configs that count in every repository.
	userFiles []string
	// listPath is the file with the git folders that earlier runs have found.
	listPath string
	// showsSigning is set if git can sign in the sandbox.
	showsSigning bool

	mu sync.Mutex
	// hasLooked is set once the first listing of the tree is used.
	hasLooked bool
	// gitFolders are all that were ever found. One stays guarded even if a run makes it look like something else.
	gitFolders map[string]bool
	// wasClosed has the folders that could not be read at first, and those that were opened since.
	wasClosed map[string]bool
}

// NewFinder returns the finder for the writable folders, which must be the roots of folders.
func NewFinder(project sandbox.Project, writable []string, folders *tree.Tree) *Finder {
	return &Finder{
		history:    NewHistory(project),
		tree:       folders,
		writable:   writable,
		userHome:   project.UserHome,
		userFiles:  append([]string{gitconfig.UsualSystemFile}, gitconfig.UserFiles(project.UserHome, os.Getenv)...),
		listPath:   filepath.Join(project.State, "git-folders"),
		gitFolders: map[string]bool{},
		wasClosed:  map[string]bool{},
	}
}

// Find implements guard.Finder. It changes one thing on disk: a folder that has lost its permissions since the first
// call gets them back. Git can work in a folder that cannot be listed, so a run could hide a repository there.
func (f *Finder) Find() (guard.Found, error) {
	f.mu.Lock()
	isFirst := !f.hasLooked
	f.hasLooked = true
	known := slices.Sorted(maps.Keys(f.gitFolders))
	f.mu.Unlock()

	s := f.newSearch()
	list := f.tree.First
	s.onClosed = f.noteClosed
	if !isFirst {
		list = f.tree.Again
		s.onClosed = f.reopen
	}
	s.useConfigs(s.userConfigs(), "")
	for _, folder := range f.writable {
		s.watch(folder)
		s.dotGit(folder)
		if outer, ok := worktreeOf(folder); ok { // its hooks may be in here
			s.dotGit(outer.root)
		}
	}
	s.listing(list())
	for _, gitFolder := range append(known, f.remembered()...) {
		if !s.isSearched[gitFolder] && hasOwnFiles(gitFolder) && f.isPlainlyWritable(gitFolder) {
			s.gitFolder(gitFolder)
		}
	}
	return s.finish(), nil
}

// Appeared implements guard.Finder.
func (f *Finder) Appeared(path string) guard.Found {
	s := f.newSearch()
	parent := filepath.Dir(path)
	name := filepath.Base(path)
	store := path[:max(0, strings.LastIndex(path, "/objects/"))]
	switch {
	case name == ".git":
		s.dotGit(parent)
	case filepath.Base(parent) == "worktrees" && f.isKnown(filepath.Dir(parent)):
		s.gitFolder(path)
	case f.isKnown(store) && (filepath.Base(parent) == "objects" || filepath.Base(parent) == "info"):
		if path == filepath.Join(store, alternatesPath) {
			s.guardFile(path, whyPointer, f.isHarmlessAlternates)
		} else if name == "info" {
			s.objects(store)
		}
	case f.isKnown(parent):
		if name == "modules" || name == "worktrees" || name == "objects" {
			s.gitFolder(parent)
		}
	case slices.Contains(gitFolderSigns, name) && isGitFolder(parent):
		s.gitFolder(parent)
	case isInModules(path):
		s.modules(path)
	default:
		s.listing(tree.Below(path))
	}
	if info, err := os.Lstat(path); err == nil && (f.isKnown(parent) || f.isInWrittenFolder(path)) {
		s.linksAt(path, info.Mode().Type(), !f.isKnown(parent))
	}
	return s.finish()
}

func (f *Finder) isInWrittenFolder(path string) bool {
	for folder := filepath.Dir(path); folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if slices.Contains(writtenFolders, filepath.Base(folder)) && f.isKnown(filepath.Dir(folder)) {
			return true
		}
	}
	return false
}

// Repositories returns the git folders with objects that have been found so far, and that the command can write.
func (f *Finder) Repositories() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f.gitFolders)), func(gitFolder string) bool {
		return !f.isWritable(gitFolder) || commonOf(gitFolder) != gitFolder
	})
}

// Remember saves the git folders for the next run. A run can make one look like something else, such as by removing its
// HEAD, and a later run can make it whole again.
func (f *Finder) Remember() error {
	f.mu.Lock()
	found := slices.Collect(maps.Keys(f.gitFolders))
	f.mu.Unlock()
	before := f.remembered()
	after := slices.Compact(slices.Sorted(slices.Values(append(found, before...))))
	after = slices.DeleteFunc(after, func(gitFolder string) bool { return !hasOwnFiles(gitFolder) })
	if slices.Equal(before, after) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(f.listPath), 0o700); err != nil {
		return err
	}
	return atomic.WriteFile(f.listPath, strings.NewReader(strings.Join(after, "\x00")))
}

func (f *Finder) remembered() []string {
	list, _ := os.ReadFile(f.listPath) // There is none before the first run.
	return strings.FieldsFunc(string(list), func(r rune) bool { return r == 0 })
}

// hasOwnFiles reports whether a git folder still has a file that a run cannot take away unasked.
func hasOwnFiles(gitFolder string) bool {
	return exists(gitFolder, "config") || exists(gitFolder, "commondir")
}

func (f *Finder) noteClosed(folder string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.wasClosed[folder] = true
	return false
}

func (f *Finder) reopen(folder string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.wasClosed[folder] {
		return false
	}
	f.wasClosed[folder] = true
	return f.isWritable(folder) && nolink.Reopen(folder) == nil
}

func (f *Finder) isKnown(gitFolder string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.gitFolders[gitFolder]
}

func (f *Finder) isWritable(path string) bool {
	return slices.ContainsFunc(f.writable, func(folder string) bool { return sandbox.Within(folder, path) })
}

// isPlainlyWritable reports whether the command can write path, and no link leads there.
func (f *Finder) isPlainlyWritable(path string) bool {
	if !f.isWritable(path) {
		return false
	}
	_, links := f.newSearch().followLinks(path)
	return len(links) == 0
}

// isSetElsewhere reports whether any config of a repository but the one at path has the key.
func (f *Finder) isSetElsewhere(gitFolder, path string, key gitconfig.Key) bool {
	s := f.newSearch()
	return slices.ContainsFunc(s.configsOf(gitFolder), func(other config) bool {
		return other.path != path && len(other.file.Get(key)) > 0
	})
}
