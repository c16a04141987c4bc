package git

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/warden/warden/cmd/warden/internal/sandbox"
	"github.com/warden/warden/cmd/warden/internal/sandbox/guard"
	"github.com/warden/warden/cmd/warden/internal/sandbox/nolink"
	"github.com/warden/warden/cmd/warden/internal/sandbox/tree"
)

const (
	whyRun     = "git runs it"
	whyLink    = "git follows it"
	whyConfig  = "it says what git runs"
	whyRebase  = "git rebase --continue runs it"
	whyPick    = "git cherry-pick --continue runs it"
	whyPointer = "it says where git finds a repository"

	// alternatesPath is where a git folder lists the stores that it borrows objects from.
	alternatesPath = "objects/info/alternates"
	// modulesPart is in the path of each submodule's git folder.
	modulesPart = "/modules/"
	// probeShape is that of the name under which `git init` tries whether links work.
	probeShape = `t[[:alnum:]]{6}`
	// maxLinks is how many links Linux follows in one path.
	maxLinks = 40
)

// bulkyFolders are those in a git folder that hold many others, and no submodule.
var bulkyFolders = []string{"objects", "refs", "logs", "lfs", "rr-cache"}

// writtenFolders are those in a git folder in which git writes files of names that can be foreseen.
var writtenFolders = []string{
	"logs", "refs", "reftable", "info", "rr-cache", "rebase-apply", "rebase-merge", "sequencer",
}

// A search collects the rules for one call of a Finder.
type search struct {
	*Finder
	found guard.Found
	// hasRule and isSearched keep a path from being dealt with twice.
	hasRule, isSearched map[string]bool
	// configs has each file that was read, with those that it includes.
	configs map[string][]config
	// links has what each path that was looked at links to, or "".
	links map[string]string
	// onClosed is told of a folder that cannot be read, and reports whether it now can.
	onClosed func(folder string) bool
}

func (f *Finder) newSearch() *search {
	return &search{
		Finder:     f,
		hasRule:    map[string]bool{},
		isSearched: map[string]bool{},
		configs:    map[string][]config{},
		links:      map[string]string{},
		onClosed:   func(string) bool { return false },
	}
}

func (s *search) finish() guard.Found {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.Copy(s.gitFolders, s.isSearched)
	return s.found
}

// guard adds a rule for what the rule's path leads to, and returns that path.
func (s *search) guard(rule guard.Rule) string {
	rule.Path = s.follow(rule.Path)
	s.add(rule)
	return rule.Path
}

func (s *search) guardFile(path, why string, isHarmless func(guard.Change) bool) {
	s.guard(guard.Rule{Path: path, Why: why, Judge: exceptionJudge{isHarmless: isHarmless}})
}

// follow returns where path leads, and guards the links on the way.
func (s *search) follow(path string) string {
	target, links := s.followLinks(path)
	for _, link := range links {
		s.add(guard.Rule{Path: link, Why: whyLink, Judge: s.history.Judge()})
	}
	return target
}

func (s *search) add(rule guard.Rule) {
	if s.isWritable(rule.Path) && !s.hasRule[rule.Path] {
		s.hasRule[rule.Path] = true
		s.found.Rules = append(s.found.Rules, rule)
	}
}

func (s *search) watch(folder string) {
	if s.isWritable(folder) {
		s.found.Watch = append(s.found.Watch, folder)
	}
}

// listing looks at each .git in a listing, and at each folder with a HEAD, which may be a bare repository.
func (s *search) listing(listing tree.Listing) {
	s.found.Watch = append(s.found.Watch, listing.Folders...)
	for _, name := range listing.Names {
		dir := filepath.Dir(name.Path)
		switch filepath.Base(name.Path) {
		case ".git":
			s.dotGit(dir)
		case "HEAD":
			if isGitFolder(dir) {
				s.gitFolder(dir)
			}
		}
	}
	for _, folder := range listing.Closed {
		if s.onClosed(folder) {
			s.listing(tree.Below(folder))
		}
	}
}

// readDir returns what is in a folder, which need not exist.
func (s *search) readDir(folder string) []fs.DirEntry {
	entries, err := nolink.ReadDir(folder + "/.") // with the dot, a folder that cannot be entered fails too
	if errors.Is(err, fs.ErrPermission) && s.onClosed(folder) {
		entries, _ = nolink.ReadDir(folder)
	}
	return entries
}

// dotGit covers the repository whose .git is in root, or may come to be.
func (s *search) dotGit(root string) {
	path := s.follow(filepath.Join(root, ".git"))
	info, err := os.Lstat(path)
	if err != nil || !info.IsDir() {
		s.guardFile(path, whyPointer, s.isHarmlessGitFile)
	}
	if err == nil && !info.IsDir() {
		data, _ := nolink.ReadFile(path, maxPointer)
		path = s.follow(parsePointer(root, data, gitFilePrefix))
		if path == "" || !isGitFolder(path) {
			return
		}
	}
	s.gitFolder(path)
	s.hooks(filepath.Join(commonOf(path), "hooks"), root)
	first := len(s.found.Rules)
	s.useConfigs(s.configsOf(path), root)
	if !s.holdsWritable(root) { // the hooks of a project that gets its first .git are the user's
		s.markDormant(first, root)
		s.letGoWithWorktree(first, root)
	}
}

// letGoWithWorktree lets the hooks in root be removed once its .git has gone, as `git worktree remove` needs. It is for
// the rules from the index first on.
func (s *search) letGoWithWorktree(first int, root string) {
	for i, rule := range s.found.Rules[first:] {
		judge, isHook := rule.Judge.(exceptionJudge)
		if !isHook || !sandbox.Within(root, rule.Path) {
			continue
		}
		s.found.Rules[first+i].Judge = exceptionJudge{isHarmless: func(change guard.Change) bool {
			return !change.Edited.Exists && !exists(root, ".git") || judge.isHarmless(change)
		}}
	}
}

// markDormant marks the rules from the index first on, as far as they are within folder.
func (s *search) markDormant(first int, folder string) {
	folder, _ = s.followLinks(folder)
	for i, rule := range s.found.Rules[first:] {
		s.found.Rules[first+i].IsDormant = sandbox.Within(folder, rule.Path)
	}
}

// gitFolder covers a git folder, with those of its worktrees and submodules.
func (s *search) gitFolder(dir string) {
	if s.isSearched[dir] || !s.isWritable(dir) {
		return
	}
	s.isSearched[dir] = true
	first := len(s.found.Rules)
	s.readDir(dir) // it may be closed
	for _, name := range []string{"config", "config.worktree"} {
		judge := configJudge{finder: s.Finder, gitFolder: dir}
		s.guard(guard.Rule{Path: filepath.Join(dir, name), Locked: true, Why: whyConfig, Judge: judge})
	}
	s.guardFile(filepath.Join(dir, "commondir"), whyPointer, s.isHarmlessCommondir)
	s.objects(dir)
	s.guardFile(filepath.Join(dir, "rebase-merge", "git-rebase-todo"), whyRebase, isHarmlessRebase)
	s.guardFile(filepath.Join(dir, "rebase-merge", "strategy"), whyRebase, isHarmlessRebase)
	s.guardFile(filepath.Join(dir, "sequencer", "opts"), whyPick, isHarmlessPick)
	s.hooks(filepath.Join(dir, "hooks"), "")
	s.markDormant(first, dir)
	s.linksIn(dir, false)
	// Hooks run in the git folder itself if it is bare, or is pushed to.
	s.useConfigs(s.configsOf(dir), dir)
	s.gitFolder(s.follow(commonOf(dir)))

	worktrees := s.follow(filepath.Join(dir, "worktrees"))
	s.watch(worktrees)
	for _, entry := range s.readDir(worktrees) {
		s.gitFolder(s.follow(filepath.Join(worktrees, entry.Name())))
	}
	s.modules(s.follow(filepath.Join(dir, "modules")))
}

// linksIn guards the links in a git folder, or if isBelow is set, in one of its writtenFolders. Git on the host would
// write through them: a commit's message into the config, say, or a log into a shell's start-up file.
func (s *search) linksIn(folder string, isBelow bool) {
	if isBelow {
		s.watch(folder)
	}
	for _, entry := range s.readDir(folder) {
		s.linksAt(filepath.Join(folder, entry.Name()), entry.Type(), isBelow)
	}
}

// linksAt is linksIn for one of the folder's entries.
func (s *search) linksAt(path string, kind fs.FileMode, isBelow bool) {
	switch {
	case kind == fs.ModeSymlink && (isBelow || !hasShape(filepath.Base(path), probeShape)):
		s.add(guard.Rule{Path: path, Why: whyLink, Judge: guard.Hold{}})
	case kind.IsDir() && (isBelow || slices.Contains(writtenFolders, filepath.Base(path))):
		s.linksIn(path, true)
	}
}

// objects covers the list of stores that a git folder borrows from. It is rare, and a rule for it would cost every
// start two mounts on the way, so until there is one the way is only watched.
func (s *search) objects(gitFolder string) {
	path := filepath.Join(gitFolder, alternatesPath)
	s.watch(filepath.Dir(filepath.Dir(path)))
	s.watch(filepath.Dir(path))
	if exists(gitFolder, alternatesPath) {
		s.guardFile(path, whyPointer, s.isHarmlessAlternates)
	}
}

// modules looks for git folders below dir. A submodule's name may have slashes, and a run can make a folder on the way
// look like a git folder, so it looks inside those too.
func (s *search) modules(dir string) {
	if !s.isWritable(dir) {
		return
	}
	entries := s.readDir(dir)
	isRepository := isGitFolder(dir)
	if isRepository {
		s.gitFolder(dir)
	} else {
		s.watch(dir)
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		switch {
		case entry.Type() == fs.ModeSymlink:
			if target := s.guard(guard.Rule{Path: path, Why: whyLink, Judge: guard.Hold{}}); isGitFolder(target) {
				s.gitFolder(target)
			}
		case !entry.IsDir():
		case isRepository && (entry.Name() == "modules" || entry.Name() == "worktrees") && !isGitFolder(path):
			// gitFolder has been there.
		case !isRepository || !slices.Contains(bulkyFolders, entry.Name()) || isGitFolder(path):
			s.modules(path)
		}
	}
}

func isInModules(path string) bool {
	gitFolder, _, ok := strings.Cut(path, ".git"+modulesPart)
	return ok && gitFolder != ""
}

// followLinks returns where an absolute path leads, whether or not anything is there, and the links on the way. It
// opens nothing. For a loop it returns no path.
func (s *search) followLinks(path string) (target string, links []string) {
	if !filepath.IsAbs(path) {
		return "", nil
	}
	target = "/"
	remaining := strings.Split(path, "/")
	for len(remaining) > 0 {
		next := filepath.Join(target, remaining[0])
		remaining = remaining[1:]
		text, isRead := s.links[next]
		if !isRead {
			text, _ = os.Readlink(next)
			s.links[next] = text
		}
		if text == "" {
			target = next
			continue
		}
		links = append(links, next)
		if len(links) > maxLinks {
			return "", links
		}
		if filepath.IsAbs(text) {
			target = "/"
		}
		remaining = append(strings.Split(text, "/"), remaining...)
	}
	return target, links
}
