package git

import (
	"path/filepath"
	"strings"

	"github.com/warden/warden/cmd/warden/internal/sandbox/git/gitconfig"
	"github.com/warden/warden/cmd/warden/internal/sandbox/nolink"
)

// SubmoduleFolder returns the git folder that the submodule at root has in its superproject's, or "". As for
// [CommonFolder], that folder must name root as well.
func SubmoduleFolder(root string) string {
	own := resolve(readPointer(root, ".git", gitFilePrefix))
	if !strings.Contains(own, modulesPart) || !isGitFolder(own) {
		return ""
	}
	data, _ := nolink.ReadFile(filepath.Join(own, "config"), maxConfig) // No config names no worktree.
	config, err := gitconfig.Parse(data)
	if err != nil {
		return ""
	}
	named := config.Get("core.worktree")
	if len(named) != 1 || filepath.Join(own, named[0].Value) != root {
		return ""
	}
	return own
}

// LinkedWorktrees returns the roots of the linked worktrees of a git folder. Each names that folder in turn.
func LinkedWorktrees(common string) []string {
	var roots []string
	entries, _ := nolink.ReadDir(filepath.Join(common, "worktrees"))
	for _, entry := range entries {
		gitFile := readPointer(filepath.Join(common, "worktrees", entry.Name()), "gitdir", "")
		if root := filepath.Dir(gitFile); gitFile != "" && CommonFolder(root) == common {
			roots = append(roots, root)
		}
	}
	return roots
}
