package sweep

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/warden/warden/cmd/warden/internal/sandbox"
)

// gitRuns is what, in a git folder, decides what git runs on the host.
var gitRuns = strings.Fields(`hooks config config.worktree commondir worktrees/*/commondir worktrees/*/config.worktree`)

// protectGit covers root's repository, and root itself if it is a git folder.
func (p *plan) protectGit(root string) {
	p.watch(func(visit visitor) {
		visit(root, "", false)
		if isGitFolder(root) {
			walkGit(root, visit)
		}
		walkInto(root, ".git", visit, walkGit)
	})
}

// walkGit visits gitRuns in dir, and in its submodules' git folders. Each worktree has submodules of its own.
func walkGit(dir string, visit visitor) {
	walkAll(dir, gitRuns, visit)
	walkInto(dir, "modules", visit, walkModules)
	walkInto(dir, "worktrees", visit, walkModules)
}

// walkInto visits name in dir, and goes on with next if that is a folder.
func walkInto(dir, name string, visit visitor, next func(string, visitor)) {
	path := filepath.Join(dir, name)
	if info, err := os.Lstat(path); err == nil {
		link, _ := os.Readlink(path)
		visit(path, link, !info.IsDir())
		if info, err = os.Lstat(path); err == nil && info.IsDir() { // the visit may have set it aside
			next(path, visit)
		}
	}
}

// walkModules looks in every folder below top: a submodule's name may have slashes, and a run can make a folder on the way look like git's own.
func walkModules(top string, visit visitor) {
	_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case strings.Contains(path[len(top):], droppedMark):
			return nil
		case err != nil || entry.Type() == fs.ModeSymlink: // what is behind it is not known, so all of it counts
			link, _ := os.Readlink(path)
			if _, gone := os.Lstat(path); !os.IsNotExist(gone) {
				visit(path, link, true)
			}
		case !entry.IsDir():
			return nil
		default:
			if mend(path); !isGitFolder(path) {
				return nil
			}
			visit(path, "", false)
			walkAll(path, gitRuns, visit)
		}
		for dir := filepath.Dir(path); len(dir) > len(top); dir = filepath.Dir(dir) {
			visit(dir, "", false)
		}
		return nil
	})
}

// isGitFolder reports whether git would take dir for one. The config counts too, since a run can remove the rest.
func isGitFolder(dir string) bool {
	has := func(name string) bool {
		_, err := os.Lstat(filepath.Join(dir, name))
		return err == nil
	}
	return has("HEAD") && (has("commondir") || has("objects") && has("refs")) ||
		strings.Contains(readStart(filepath.Join(dir, "config")), "repositoryformatversion")
}

// RepositoryOf returns the git folder that project is a linked worktree of, or "".
// An earlier run may have written the .git file, so the repository must name the project too.
func RepositoryOf(project string) string {
	entry := resolve(pointer(project, ".git", "gitdir: "))
	common := filepath.Dir(filepath.Dir(entry))
	if filepath.Base(filepath.Dir(entry)) != "worktrees" || !isGitFolder(common) ||
		pointer(entry, "commondir", "") != common || pointer(entry, "gitdir", "") != filepath.Join(project, ".git") {
		return ""
	}
	return common
}

// closeWorktrees keeps read-only the other worktrees that a bare repository holds in its own folder.
func (p *plan) closeWorktrees(common string) {
	entries, _ := os.ReadDir(filepath.Join(common, "worktrees"))
	for _, entry := range entries {
		tree := resolve(filepath.Dir(pointer(filepath.Join(common, "worktrees", entry.Name()), "gitdir", "")))
		if sandbox.Within(common, tree) && !p.inWritable(tree) {
			p.Add(sandbox.Entry{Path: tree, Access: sandbox.Read})
		}
	}
}

// pointer returns the path that the file name in dir holds after prefix, or "". It resolves no links.
func pointer(dir, name, prefix string) string {
	path, ok := strings.CutPrefix(strings.TrimRight(readStart(filepath.Join(dir, name)), "\r\n"), prefix)
	if !ok || path == "" {
		return ""
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// readStart returns the start of a regular file, or "". A planted pipe would never end.
func readStart(path string) string {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, 8<<10))
	return string(data)
}
