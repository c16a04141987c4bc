package git

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/warden/warden/cmd/warden/internal/sandbox/git/gitconfig"
	"github.com/warden/warden/cmd/warden/internal/sandbox/guard"
)

// strategyShape is that of git's own merge strategies. Any other name is that of a program.
const strategyShape = `ort|recursive|resolve|octopus|ours|subtree`

// An exceptionJudge holds every change to a file, but for those that it is told are harmless.
type exceptionJudge struct {
	guard.Hold
	isHarmless func(guard.Change) bool
}

// Show implements guard.Judge. It leaves out the sample hooks in a git folder. Git runs none of them, and copying a
// dozen for each repository and submodule would slow every start.
func (exceptionJudge) Show(path string, host guard.Version) (guard.Version, error) {
	isInHooks := filepath.Base(filepath.Dir(path)) == "hooks" && strings.Contains(filepath.ToSlash(path), "/.git/")
	if isInHooks && strings.HasSuffix(path, ".sample") {
		return guard.Version{}, nil
	}
	return host, nil
}

// Divide implements guard.Judge.
func (j exceptionJudge) Divide(change guard.Change) (guard.Verdict, error) {
	if change.Host.Equal(change.Base) && j.isHarmless(change) {
		return guard.Verdict{Harmless: change.Edited, Whole: change.Edited}, nil
	}
	return j.Hold.Divide(change)
}

// Judge returns the judge for a file that the host runs and that git may track. Only a checkout is harmless.
func (h *History) Judge() guard.Judge { return exceptionJudge{isHarmless: h.IsCheckout} }

// isHarmlessHook lets the samples of `git init` come and go. People turn one on by renaming it, so it may not change.
func (f *Finder) isHarmlessHook(change guard.Change) bool {
	isSample := strings.HasSuffix(change.Path, ".sample") && !change.Edited.IsLink()
	return isSample && change.Host.Exists != change.Edited.Exists || f.history.IsCheckout(change)
}

// isHarmlessGitFile lets a submodule or worktree come, move and go. The finder guards what it points to.
func (f *Finder) isHarmlessGitFile(change guard.Change) bool {
	root := filepath.Dir(change.Path)
	if !change.Edited.Exists {
		return !change.Host.IsLink() && !slices.Contains(f.writable, root)
	}
	target := parsePointer(root, change.Edited.Data, gitFilePrefix)
	if change.Edited.IsLink() || !isPlainPointer(change.Edited.Data, gitFilePrefix) || !f.isPlainlyWritable(target) {
		return false
	}
	if change.Host.Exists && !change.Host.IsLink() && !slices.Contains(f.writable, root) {
		// After a move, git mends a pointer or spells it anew.
		old := parsePointer(root, change.Host.Data, gitFilePrefix)
		return f.isGuardedGitFolder(target) && (old == target || old != "" && !exists(old, "."))
	}
	if change.Host.Exists {
		return false
	}
	return f.isGuardedGitFolder(target) || isWorktreeEntry(target) && f.isKnown(filepath.Dir(filepath.Dir(target)))
}

// isGuardedGitFolder is false for one where the finder does not search, since a run can have written anything there.
func (f *Finder) isGuardedGitFolder(dir string) bool { return f.isKnown(dir) && isGitFolder(dir) }

// isHarmlessCommondir lets `git worktree` add and remove a worktree.
func (f *Finder) isHarmlessCommondir(change guard.Change) bool {
	own := filepath.Dir(change.Path)
	if !change.Edited.Exists {
		// Git can only work in a writable folder while that folder's own entry is whole.
		return !slices.ContainsFunc(f.writable, func(root string) bool {
			return readPointer(root, ".git", gitFilePrefix) == own
		})
	}
	return isNewPlainFile(change) && string(change.Edited.Data) == "../..\n" && isWorktreeEntry(own)
}

// isWorktreeEntry reports whether dir is where a repository keeps the git folder of a linked worktree.
func isWorktreeEntry(dir string) bool {
	entries := filepath.Dir(dir)
	return filepath.Base(entries) == "worktrees" && isGitFolder(filepath.Dir(entries))
}

// isHarmlessAlternates lets a repository borrow only objects that the command can read anyway. Git on the host would
// copy others in, where the next run finds them.
func (f *Finder) isHarmlessAlternates(change guard.Change) bool {
	objects := filepath.Dir(filepath.Dir(change.Path))
	for line := range strings.Lines(string(change.Edited.Data)) {
		if !isPlainPointer([]byte(line), "") || !f.isPlainlyWritable(parsePointer(objects, []byte(line), "")) {
			return false
		}
	}
	return !change.Edited.IsLink()
}

func isNewPlainFile(change guard.Change) bool { return !change.Host.Exists && !change.Edited.IsLink() }

// isPlainPointer reports whether git and parsePointer take a path in the same way. They do not if it has quotes, or
// goes into a folder and out again, since that folder may be a link.
func isPlainPointer(data []byte, prefix string) bool {
	path := strings.TrimSuffix(strings.TrimPrefix(string(data), prefix), "\n")
	path = strings.ReplaceAll(path, "/./", "/")
	return len(data) <= maxPointer && filepath.Clean(path) == path && hasShape(path, `[^"\x00-\x1f]+`)
}

// rebaseRuns returns what a file of a rebase in progress tells `git rebase --continue` to run.
func rebaseRuns(path string, data []byte) []string {
	var runs []string
	for line := range strings.Lines(string(data)) {
		words := strings.Fields(line)
		switch {
		case len(words) == 0:
		case filepath.Base(path) == "strategy":
			if !hasShape(strings.TrimSpace(line), strategyShape) {
				runs = append(runs, line)
			}
		case words[0] == "exec" || words[0] == "x":
			runs = append(runs, line)
		}
	}
	return runs
}

// isHarmlessRebase lets a rebase go on as long as it gains nothing to run.
func isHarmlessRebase(change guard.Change) bool {
	before := rebaseRuns(change.Path, change.Host.Data)
	isNew := func(line string) bool { return !slices.Contains(before, line) }
	return !change.Edited.IsLink() && !slices.ContainsFunc(rebaseRuns(change.Path, change.Edited.Data), isNew)
}

// isHarmlessPick lets a cherry-pick or revert of several commits have any options but a strategy that is not git's own.
func isHarmlessPick(change guard.Change) bool {
	options, err := gitconfig.Parse(change.Edited.Data)
	if err != nil || change.Edited.IsLink() {
		return false
	}
	return !slices.ContainsFunc(options.Entries(), func(entry gitconfig.Entry) bool {
		namesProgram := entry.Key.Name() == "strategy" && !hasShape(entry.Value, strategyShape)
		return namesProgram || entry.Key.Section() != "options" // another section could include a file
	})
}
