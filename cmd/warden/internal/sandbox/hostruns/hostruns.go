// Package hostruns finds the files in a project that an editor, an agent or Warden itself would run on the host.
//
// A file is named here if merely opening the project runs it, or if it changes what an agent may do unasked. What
// people run on purpose, such as a Makefile, is the project's code. So is what its tool asks about after each change,
// such as direnv's .envrc.
package hostruns

import (
	"os"
	"path/filepath"

	"github.com/warden/warden/cmd/warden/internal/sandbox"
	"github.com/warden/warden/cmd/warden/internal/sandbox/guard"
)

// A tool has files and folders in a project that it runs. A whole folder is named where it holds little else.
type tool struct {
	why            string
	files, folders []string
}

var tools = []tool{
	{why: "agents start its servers", files: []string{".mcp.json"}},
	{
		why:     "Claude Code runs it",
		files:   []string{".claude/settings.json", ".claude/settings.local.json"},
		folders: []string{".claude/hooks", ".claude/commands", ".claude/agents", ".claude/skills"},
	},
	{why: "Codex runs it", folders: []string{".codex"}},
	{why: "Gemini CLI runs it", folders: []string{".gemini"}},
	{
		why:     "opencode runs it",
		files:   []string{"opencode.json", "opencode.jsonc"},
		folders: []string{".opencode/plugin", ".opencode/plugins"},
	},
	{
		why:     "Cursor runs it",
		files:   []string{".cursor/mcp.json", ".cursor/hooks.json", ".cursor/cli.json"},
		folders: []string{".cursor/hooks"},
	},
	{why: "Continue runs it", folders: []string{".continue/mcpServers"}},
	{why: "VS Code runs it", folders: []string{".vscode"}},
	{why: "Zed runs it", folders: []string{".zed"}},
	{why: "dev containers run it", files: []string{".devcontainer.json"}, folders: []string{".devcontainer"}},
	{why: "Warden reads it", files: []string{".warden.toml"}},
}

// A Finder is a guard.Finder.
type Finder struct {
	// Folders are those in which a tool may be started, and which the command can write.
	Folders []string
	// Programs are the words of the commands that Warden runs on the host. Any of them may name a file.
	Programs []string
	// Judge judges all that is found.
	Judge guard.Judge
}

// Find implements guard.Finder.
func (f Finder) Find() (guard.Found, error) {
	var rules []guard.Rule
	for _, folder := range f.Folders {
		for _, t := range tools {
			for _, name := range t.files {
				rules = append(rules, guard.Rule{Path: filepath.Join(folder, name), Why: t.why, Judge: f.Judge})
			}
			for _, name := range t.folders {
				path := filepath.Join(folder, name)
				rules = append(rules, guard.Rule{Path: path, Folder: true, Why: t.why, Judge: f.Judge})
			}
		}
		for _, word := range f.Programs {
			if namesFileIn(folder, word) {
				rules = append(rules, guard.Rule{Path: filepath.Clean(word), Why: "Warden runs it", Judge: f.Judge})
			}
		}
	}
	return guard.Found{Rules: rules}, nil
}

func namesFileIn(folder, word string) bool {
	if !sandbox.Within(folder, filepath.Clean(word)) {
		return false
	}
	info, err := os.Stat(word)
	return err != nil || !info.IsDir()
}

// Appeared implements guard.Finder. Find has named every path, whether or not it exists.
func (Finder) Appeared(string) guard.Found { return guard.Found{} }
