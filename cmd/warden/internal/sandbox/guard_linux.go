package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// hostRuns is what, in a project, git, an agent or an editor would later run on the host.
var hostRuns = strings.Fields(`
	.git/hooks .git/config .git/config.worktree .git/commondir
	.git/modules/*/hooks .git/modules/*/config .git/worktrees/*/commondir .git/worktrees/*/config.worktree
	.mcp.json .claude/settings.json .claude/settings.local.json .claude/hooks .codex .gemini/settings.json
	.cursor/mcp.json .cursor/hooks.json .vscode/mcp.json .vscode/settings.json .vscode/tasks.json .zed/settings.json .continue/mcpServers
	.warden.toml`)

// A guard covers what a mount cannot: a path that is not there yet, or is a link.
type guard []watched

type watched struct {
	root, pattern string
	// before has each path that was there, with its target if it is a link.
	before map[string]string
}

// walk visits what is on the way to pattern, and does not look behind a link. last is set where the way ends.
func walk(dir string, pattern []string, visit func(path, link string, last bool)) {
	names := []string{pattern[0]}
	if strings.Contains(pattern[0], "*") {
		entries, _ := os.ReadDir(dir)
		names = nil
		for _, entry := range entries {
			if matches, _ := filepath.Match(pattern[0], entry.Name()); matches && !strings.Contains(entry.Name(), droppedMark) {
				names = append(names, entry.Name())
			}
		}
	}
	for _, name := range names {
		path := filepath.Join(dir, name)
		info, err := os.Lstat(path)
		if err != nil {
			continue
		}
		link, _ := os.Readlink(path)
		last := len(pattern) == 1 || !info.IsDir()
		if visit(path, link, last); !last {
			walk(path, pattern[1:], visit)
		}
	}
}

// protect makes what matches read-only. The folders on the way become mounts too, so that they cannot be swapped.
func (p *plan) protect(root string, patterns ...string) {
	for _, pattern := range patterns {
		w := watched{root, pattern, map[string]string{}}
		walk(root, strings.Split(pattern, "/"), func(path, link string, last bool) {
			w.before[path] = link
			target := resolve(path)
			switch {
			case target == "" || !p.visible(target) || p.mounted(target) && !last:
			case last:
				p.add("--ro-bind", target, target)
			default:
				p.add("--bind", path, path)
			}
		})
		p.guard = append(p.guard, w)
	}
}

func (p *plan) mounted(path string) bool {
	for _, m := range p.mounts {
		if m.at == path {
			return true
		}
	}
	return false
}

const droppedMark = ".warden-dropped-"

// sweep sets aside what has appeared. It deletes nothing, since a person could have made it meanwhile.
func (g guard) sweep() (notes []string) {
	for _, w := range g {
		walk(w.root, strings.Split(w.pattern, "/"), func(path, link string, last bool) {
			// A folder without its permissions could hide what is in it until the user mends it.
			if info, err := os.Lstat(path); err == nil && !last && info.Mode().Perm()&0o700 != 0o700 {
				_ = os.Chmod(path, info.Mode().Perm()|0o700)
			}
			before, wasThere := w.before[path]
			if wasThere && before == link || !wasThere && (!last || harmless(path)) {
				return
			}
			aside := path + droppedMark + time.Now().Format("20060102-150405.000")
			err := os.Rename(path, aside)
			if err == nil && before != "" {
				err = os.Symlink(before, path)
			}
			if err != nil {
				notes = append(notes, fmt.Sprintf("Look at %s before you run anything here: it was made in the sandbox, and cannot be set aside (%v).", path, err))
			} else {
				notes = append(notes, fmt.Sprintf("%s was made during the run, and the host would run what it says. It is now %s.", path, filepath.Base(aside)))
			}
		})
	}
	return notes
}

// harmless spares what `git init` and `git worktree add` make by themselves.
func harmless(path string) bool {
	if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() && info.Size() < 16 && strings.Contains(path, "/.git/worktrees/") {
		data, _ := os.ReadFile(path)
		return string(data) == "../..\n"
	} else if err != nil || !info.IsDir() {
		return false
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), ".sample") {
			return false
		}
	}
	return err == nil
}
