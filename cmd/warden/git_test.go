//go:build linux

package main

import (
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warden/warden/keychain/keychaintest"
)

// quietEnd is the end of a run that has succeeded, and has nothing to say.
const quietEnd = "(^|\n)done\n\nexit status 0$"

// withGit runs script on the host, in the scratch home, and returns what it printed. There, `repo DIR` makes a
// repository with one commit, and `put FILE TEXT` commits a file.
func (w *world) withGit(script string) string {
	w.Helper()
	keychaintest.Need(w, "git", "bash")
	if _, err := os.Stat(filepath.Join(w.dir, ".gitconfig")); err != nil {
		w.writeUserFile(".gitconfig", "[user]\nname=a\nemail=a@example.com\n[protocol \"file\"]\nallow=always\n"+
			"[maintenance]\nauto=false\n[init]\ndefaultBranch=main\n")
	}
	out, err := w.command("bash", "-ec", gitFunctions+script).CombinedOutput()
	if err != nil {
		w.Fatalf("%v:\n%s", err, out)
	}
	return string(out)
}

const gitFunctions = `repo() { git init -q $1; git -C $1 commit -q --allow-empty -m first; }
	put() { mkdir -p $(dirname $1); echo "$2" >$1; git add $1; git commit -qm put; }
	`

// gitInside runs script in a sandbox, and stops at its first failure.
func (w *world) gitInside(script string) string {
	w.Helper()
	return w.sh("", "set -e; "+gitFunctions+script+"; echo done")
}

// gitBackend serves the repositories in the folder "served", by git's own server.
func (w *world) gitBackend() *cgi.Handler {
	keychaintest.Need(w, "git")
	program, err := exec.LookPath("git")
	must(w, err)
	return &cgi.Handler{
		Path: program,
		Args: []string{"http-backend"},
		Env:  []string{"GIT_PROJECT_ROOT=" + w.dir + "/served", "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=a"},
	}
}

// serveGit serves those repositories as https://example.com/NAME, under a preset.
func (w *world) serveGit() {
	w.behindTLS(w.gitBackend())
	w.ok("preset", "add", "git", "--base-url", "https://example.com", "--auth-bearer", "key", "--allowed-paths", "/.*",
		"--allowed-methods", "GET,POST", "--approval", "auto", "--confirm-auto")
}

func TestEverydayGitReachesTheHost(t *testing.T) {
	w := newWorld(t)
	w.serveGit()
	w.withGit(`repo served/app; git -C served/app branch theirs; git clone -q served/app project; cd project
		git remote set-url origin https://me:canary@example.com/app; echo '# my comment' >>.git/config`)
	expect(t, w.gitInside(`cat .git/config; git switch -qc topic; put file new; git push -qu origin topic
		git checkout -q theirs; git branch -m renamed; git remote add fork git@example.com:me/app.git
		git remote add typo https://example.com/typo; git remote remove typo
		git sparse-checkout set docs; git sparse-checkout disable; git gc -q`), quietEnd, "!canary")
	expect(t, w.withGit("cd project; git fsck; git config --list --local; cat .git/config"),
		"branch.topic.remote=origin", "branch.renamed.merge=refs/heads/theirs", "!branch.theirs", "!typo",
		"remote.fork.url=git@example.com:me/app.git", "me:canary@", "# my comment")
}

func TestNewRepositoriesStayWhole(t *testing.T) {
	w := newWorld(t)
	w.serveGit()
	w.withGit(`repo served/leaf; repo served/lib; cd served/lib; git submodule -q add ../leaf deep/leaf
		git commit -qm leaf`)
	expect(t, w.gitInside(`repo .; git clone -q https://example.com/leaf a/b/clone; git init -q --bare bare.git
		git submodule -q add https://example.com/lib libs/foo; git submodule -q update --init --recursive
		git commit -qm lib; git worktree add -q trees/one; git -C trees/one commit -q --allow-empty -m there
		git worktree add -q two; git worktree move two trees; git worktree remove trees/two
		repo moved; mv moved gone; rm -rf gone`), quietEnd)
	expect(t, w.withGit(`cd project; git -C a/b/clone remote -v; git -C bare.git config core.bare
		git -C libs/foo/deep/leaf rev-parse --show-toplevel; git -C trees/one log -1 --format=%s; ls . trees`),
		`example.com/leaf \(push\)\ntrue\n.*/project/libs/foo/deep/leaf\nthere\n`, "!gone", "!two")

	expect(t, w.gitInside(`git worktree remove trees/one; git submodule -q deinit -f libs/foo
		git submodule -q update --init --recursive`), quietEnd)
	expect(t, w.withGit("cd project; git worktree list; git submodule status --recursive"),
		"!trees/one", "\n [0-9a-f]+ libs/foo/deep/leaf")
}

func TestAUsersCloneCanBeRemovedAndClonedAgain(t *testing.T) {
	w := newWorld(t)
	w.serveGit()
	w.withGit(`repo served/lib; repo project; cd project; for name in plain own; do git clone -q ../served/lib $name
		git -C $name remote set-url origin https://example.com/lib; done; git -C own config user.email me@example.test`)
	expect(t, w.gitInside("rm -rf plain; git clone -q https://example.com/lib plain"), quietEnd)
	expect(t, w.withGit("git -C project/plain remote -v"), "example.com/lib")
	expect(t, w.sh("", "rm -rf own"), "own/.git/config: is removed")
}

func TestTheUsersSampleHooksStayAlthoughTheyAreNotShown(t *testing.T) {
	w := newWorld(t)
	w.withGit("repo project; echo mine >project/.git/hooks/mine.sample")
	expect(t, w.gitInside("test ! -e .git/hooks/mine.sample; rm -f .git/hooks/*; git init -q"), quietEnd)
	expect(t, w.withGit("cat project/.git/hooks/mine.sample"), "^mine\n$")
}

func TestAWorktreeWithHooksCanBeRemoved(t *testing.T) {
	w := newWorld(t)
	w.withGit(`repo project; cd project; put .husky/pre-push mine; git config core.hooksPath .husky/_
		git worktree add -q old; git worktree add -q stays`)
	expect(t, w.gitInside("git worktree remove old; git worktree add -q new; git worktree remove new"), quietEnd)
	expect(t, w.gitInside("rm stays/.husky/pre-push"), "pre-push: is removed")
	expect(t, w.withGit("ls project"), "^stays\n$")
}

func TestSwitchingBranchesLeavesACleanTree(t *testing.T) {
	w := newWorld(t)
	w.withGit(`repo project; cd project; git branch without; git config core.hooksPath .githooks
		put .vscode/settings.json [1]; put .githooks/pre-push one; git switch -qc other
		put .vscode/settings.json [2]; put .githooks/pre-push two; git switch -q main`)
	const state = "git status --porcelain; cat .vscode/settings.json .githooks/pre-push 2>/dev/null || true"
	for _, step := range [][2]string{{"other", `\[2]\ntwo\n`}, {"without", ""}, {"main", `\[1]\none\n`}} {
		expect(t, w.gitInside("git switch -q "+step[0]+"; "+state), "^"+step[1]+"done\n", quietEnd)
		expect(t, w.withGit("cd project; "+state), "^"+step[1]+"$")
	}

	// A commit of the command's does not count, in this run or the next, whoever it names as its author.
	expect(t, w.gitInside("git switch -qc planted; put .vscode/settings.json [3]; git switch -q main"), quietEnd)
	expect(t, w.gitInside("git switch -q planted"), `\.vscode/settings\.json: is changed`)
	expect(t, w.readUserFile("project/.vscode/settings.json"), `^\[1]\n$`)
}

func TestARebaseWorksButLeavesNothingToRun(t *testing.T) {
	w := newWorld(t)
	w.withGit("repo project; cd project; git branch side; put a main; git switch -q side; put b side; put a side")
	expect(t, w.gitInside("git rebase -q --exec 'echo ran' HEAD~2; git rebase -q main || git rebase --abort"),
		"ran\n", quietEnd)
	expect(t, w.gitInside("git rebase -q main || test -d .git/rebase-merge"), quietEnd)
	expect(t, w.gitInside("echo exec touch ran >>.git/rebase-merge/git-rebase-todo"), "git-rebase-todo: is changed")
	expect(t, w.withGit("cd project; git add a; GIT_EDITOR=true git rebase --continue; ls . .git"),
		"!rebase-merge", "!\nran\n")
}

func TestACherryPickWorksButLeavesNothingToRun(t *testing.T) {
	w := newWorld(t)
	w.withGit("repo project; cd project; git switch -qc side; put a side; put b side; git switch -q main; put a main")
	const pick = "git cherry-pick -x --strategy ort side~ side || test -s .git/sequencer/opts"
	expect(t, w.gitInside(pick+"; git cherry-pick --abort; "+pick), quietEnd)
	expect(t, w.gitInside("git config -f .git/sequencer/opts options.strategy /../planted"), "opts: is changed")
	w.expectUnplanted()
}

func TestTheHostChangesItsConfigDuringARun(t *testing.T) {
	w := newWorld(t)
	w.withGit("repo project")
	cmd := w.inProject("", `touch started; until git config host.setting; do sleep 0.02; done
		cat .git/config; git config core.fsmonitor planted; git remote add fork https://example.com/fork`)
	out := &terminal{}
	cmd.Stdout = out
	cmd.Stderr = out
	keychaintest.Start(t, cmd)
	eventually(t, "the command", func() bool {
		_, err := os.Stat(cmd.Dir + "/started")
		return err == nil
	})
	w.withGit(`cd project; echo mine >.git/hooks/pre-push; repo nested; git -C nested config core.pager mine
		git config host.setting mine`)
	must(t, cmd.Wait())
	expect(t, out.String(), "kept 1 change", `\.git/config: sets core\.fsmonitor`)
	expect(t, w.withGit("cd project; git config --list; cat .git/hooks/pre-push; git -C nested config core.pager"),
		"host.setting=mine", "remote.fork.url", "!planted", "\nmine\nmine\n$")
}

func TestHuskysInstallIsKeptOnceAndThenQuiet(t *testing.T) {
	w := newWorld(t)
	// These are the steps of husky's "prepare" script.
	const install = `git config core.hooksPath .husky/_; mkdir -p .husky/_; echo '*' >.husky/_/.gitignore
		echo 'sh -e .husky/pre-commit' >.husky/_/pre-commit; chmod +x .husky/_/pre-commit`
	w.withGit("repo project; cd project; put .husky/pre-commit 'echo checked'")
	expect(t, w.gitInside(install+"; put a 1"), "checked\n", `\.git/config: sets core\.hookspath`)
	expect(t, w.withGit("cd project; put a 2"), "!checked")

	w.withGit("cd project; " + install)
	expect(t, w.gitInside(install+"; put a 3"), "checked\n", quietEnd)
	out := w.gitInside("echo echo planted | tee -a .husky/pre-commit >>.husky/_/pre-commit")
	if strings.Count(out, "pre-commit: is changed") != 2 {
		t.Error(out)
	}
	expect(t, w.withGit("cd project; put a 4"), "^checked\n$")
}
