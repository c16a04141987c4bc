// Package git knows what, in a repository, decides what git runs on the host, and which changes to it are harmless.
//
// It never runs git. A run may have written all that it reads, so it follows no link and checks every object's hash.
package git

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/warden/warden/cmd/warden/internal/sandbox"
	"github.com/warden/warden/cmd/warden/internal/sandbox/nolink"
)

const (
	// maxPointer bounds a file that holds one path or one ref.
	maxPointer = 8 << 10
	// maxConfig bounds a config file.
	maxConfig = 4 << 20
	// gitFilePrefix starts a .git that is a file.
	gitFilePrefix = "gitdir: "
)

// CommonFolder returns the git folder that root is a linked worktree of, or "". Git cannot work in root unless that
// folder is writable too. An earlier run may have written root's .git file, so the repository must name root as well.
func CommonFolder(root string) string {
	own := resolve(readPointer(root, ".git", gitFilePrefix))
	common := filepath.Dir(filepath.Dir(own))
	if filepath.Base(filepath.Dir(own)) != "worktrees" || !isGitFolder(common) {
		return ""
	}
	if readPointer(own, "commondir", "") != common || readPointer(own, "gitdir", "") != filepath.Join(root, ".git") {
		return ""
	}
	return common
}

// WorktreesInside returns the worktrees that a bare repository holds in its own folder. They are other projects, and
// must not become writable along with it.
func WorktreesInside(common string) []string {
	var trees []string
	entries, _ := nolink.ReadDir(filepath.Join(common, "worktrees"))
	for _, entry := range entries {
		gitFile := readPointer(filepath.Join(common, "worktrees", entry.Name()), "gitdir", "")
		tree := resolve(filepath.Dir(gitFile))
		if tree != common && sandbox.Within(common, tree) {
			trees = append(trees, tree)
		}
	}
	return trees
}

// isGitFolder reports whether git would take dir for one. The config counts too, since a run can remove the rest and
// put it back later.
func isGitFolder(dir string) bool {
	if exists(dir, "HEAD") && (exists(dir, "commondir") || exists(dir, "objects") && exists(dir, "refs")) {
		return true
	}
	config, _ := nolink.ReadFile(filepath.Join(dir, "config"), maxConfig)
	return strings.Contains(string(config), "repositoryformatversion")
}

func exists(dir, name string) bool {
	_, err := os.Lstat(filepath.Join(dir, name))
	return err == nil
}

// readPointer returns the path that the file name in dir holds after prefix, or "". It resolves no links.
func readPointer(dir, name, prefix string) string {
	data, _ := nolink.ReadFile(filepath.Join(dir, name), maxPointer)
	return parsePointer(dir, data, prefix)
}

func parsePointer(dir string, data []byte, prefix string) string {
	path, ok := strings.CutPrefix(strings.TrimRight(string(data), "\r\n"), prefix)
	if !ok || path == "" {
		return ""
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// resolve returns an absolute path without its links, or "". It opens nothing, and the caller must check where the
// links have led.
func resolve(path string) string {
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil || !filepath.IsAbs(path) {
		return ""
	}
	return resolved
}

// A worktree is a folder that git tracks.
type worktree struct {
	root string
	// own is the git folder with its HEAD, and common the one with its objects. They differ for a linked worktree.
	own, common string
}

// worktreeAt returns the worktree that has its .git in root.
func worktreeAt(root string) (worktree, bool) {
	own := readPointer(root, ".git", gitFilePrefix)
	if own == "" {
		own = filepath.Join(root, ".git")
	}
	return worktree{root: root, own: own, common: commonOf(own)}, exists(own, "HEAD")
}

// worktreeOf returns the innermost worktree that path is in.
func worktreeOf(path string) (worktree, bool) {
	for dir := filepath.Dir(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if tree, ok := worktreeAt(dir); ok {
			return tree, true
		}
	}
	return worktree{}, false
}

func commonOf(gitFolder string) string {
	if common := readPointer(gitFolder, "commondir", ""); common != "" {
		return common
	}
	return gitFolder
}
