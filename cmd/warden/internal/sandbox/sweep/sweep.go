// Package sweep makes read-only what the host would run, and sets aside what appears.
package sweep

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/warden/warden/cmd/warden/internal/sandbox"
)

// hostRuns is what, in a project, an agent or an editor would later run on the host.
var hostRuns = strings.Fields(`
	.mcp.json .claude/settings.json .claude/settings.local.json .claude/hooks .codex .gemini/settings.json
	.cursor/mcp.json .cursor/hooks.json .vscode/mcp.json .vscode/settings.json .vscode/tasks.json .zed/settings.json .continue/mcpServers
	.warden.toml`)

// A guard covers what a mount cannot: a path that is not there yet, or is a link.
type guard []watched

type watched struct {
	// walk is run again at exit, and finds what is there then.
	walk func(visitor)
	// before has each path that was there, with its target if it is a link.
	before map[string]string
}

// A visitor is told of a path, and of its target if it is a link. last is set where the way ends.
type visitor func(path, link string, last bool)

func walkAll(dir string, patterns []string, visit visitor) {
	for _, pattern := range patterns {
		walk(dir, strings.Split(pattern, "/"), visit)
	}
}

// walk visits what is on the way to pattern, and does not look behind a link.
func walk(dir string, pattern []string, visit visitor) {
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

// protect makes what matches read-only.
func (p *plan) protect(root string, patterns ...string) {
	p.watch(func(visit visitor) { walkAll(root, patterns, visit) })
}

// watch makes read-only where walk ends. The folders on the way become mounts too, so that they cannot be swapped.
func (p *plan) watch(walk func(visitor)) {
	w := watched{walk, map[string]string{}}
	walk(func(path, link string, last bool) {
		w.before[path] = link
		target := resolve(path)
		switch {
		case !p.inWritable(target): // read-only already, and a mount would show through a hidden folder
		case !p.Shows(target) || p.mounted(target) && !last:
		case last:
			p.Add(sandbox.Entry{Path: target, Access: sandbox.Read})
		default:
			p.Add(sandbox.Entry{Path: path, Access: sandbox.Write})
		}
	})
	p.guard = append(p.guard, w)
}

func (p *plan) inWritable(path string) bool {
	return slices.ContainsFunc(p.writable, func(dir string) bool { return sandbox.Within(dir, path) })
}

func (p *plan) mounted(path string) bool { return p.Covering(path).Path == path }

type plan struct {
	*sandbox.Plan
	writable []string
	guard    guard
}

func resolve(path string) string {
	resolved, _ := filepath.EvalSymlinks(path)
	return resolved
}

// Protect adds to the plan, and returns what to call at exit.
func Protect(to *sandbox.Plan, writable, trusted []string, state string, stateRuns []string) (sweep func() []string) {
	p := &plan{Plan: to, writable: writable}
	if common := RepositoryOf(writable[0]); common != "" {
		p.writable = slices.DeleteFunc(slices.Clone(writable), func(dir string) bool { return dir == common })
		p.closeWorktrees(common)
		p.writable = writable
	}
	for _, dir := range writable {
		p.protectGit(dir)
		p.protect(dir, hostRuns...)
		for _, path := range trusted {
			if sandbox.Within(dir, path) {
				p.protect(dir, strings.TrimPrefix(path, dir+"/"))
			}
		}
	}
	if state != "" {
		p.protect(resolve(state), stateRuns...)
	}
	return p.guard.sweep
}

const droppedMark = ".warden-dropped-"

// sweep sets aside what has appeared. It deletes nothing, since a person could have made it meanwhile.
func (g guard) sweep() (notes []string) {
	for _, w := range g {
		w.walk(func(path, link string, last bool) {
			if !last {
				mend(path)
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

// mend gives a folder its permissions back. Without them it could hide what is in it until the user does.
func mend(dir string) {
	if info, err := os.Lstat(dir); err == nil && info.IsDir() && info.Mode().Perm()&0o700 != 0o700 {
		_ = os.Chmod(dir, info.Mode()|0o700)
	}
}

// harmless spares what `git init` and `git worktree add` make by themselves.
func harmless(path string) bool {
	if entries := filepath.Dir(filepath.Dir(path)); filepath.Base(path) == "commondir" && filepath.Base(entries) == "worktrees" {
		return readStart(path) == "../..\n" && isGitFolder(filepath.Dir(entries))
	}
	if info, err := os.Lstat(path); err != nil || !info.IsDir() {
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
