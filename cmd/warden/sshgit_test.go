//go:build linux

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warden/warden/keychain/keychaintest"
)

const gitOverSSH = "allowed_commands = []\ngit = true\nauto_before_push = true\nwindow = 300\n"

// An sshForge has the preset "box" for git at a real OpenSSH, and a user who answers every question with yes.
type sshForge struct {
	*forge
	ssh *sshWorld
}

func newSSHForge(t *testing.T, approval, keys string, repositories ...string) *sshForge {
	t.Helper()
	keychaintest.Need(t, "git")
	w := newSSHWorld(t)
	w.sshPreset("box", approval, gitOverSSH+keys)
	f := &sshForge{forge: answerYes(w.world), ssh: w}
	for _, name := range repositories {
		w.succeeds("git", "init", "-q", "--bare", "-b", "main", f.path(name))
		f.onServer(name, "config", "receive.advertisePushOptions", "true")
		f.onServer(name, "config", "uploadpack.allowFilter", "true")
	}
	return f
}

func (f *sshForge) path(name string) string { return filepath.Join(f.ssh.sshd.Home, name) }

func (f *sshForge) onServer(repository string, args ...string) string {
	return f.succeeds("git", append([]string{"-C", f.path(repository)}, args...)...)
}

func (f *sshForge) hook(repository, name, script string) {
	path := filepath.Join(f.path(repository), "hooks", name)
	f.writePath(path, "#!/bin/sh\n"+script)
	must(f, os.Chmod(path, 0o700))
}

// pushesOverSSHAskByRef needs remote to be an empty dev/app.git.
func (f *forge) pushesOverSSHAskByRef(remote string) {
	f.Helper()
	out := f.asks(`git init -q; git remote add origin `+remote+`; commit; commit
		git push origin main; git push origin main; git push --dry-run origin main:other
		git switch -qc feature/a; head -c 3000000 /dev/urandom >big; commit; git push origin HEAD
		commit; git push origin HEAD
		git push -f origin HEAD~:feature/a
		git push origin :feature/a
		git push origin HEAD
		git push -f origin main~:main; git tag -am one v1; git push origin v1 HEAD:refs/heads/b`,
		`"Push to dev/app.git: create refs/heads/main"`,
		`"refs":\["create refs/heads/feature/a at [0-9a-f]{40}"\].*"window_covers":"pushes \(forced too`,
		`delete refs/heads/feature/a.*"window_seconds":0`,
		`refs/tags/v1.*refs/heads/b`)
	expect(f, out, "Everything up-to-date", "forced update", "!warden:", "exit status 0$")
	expect(f, f.ok("audit"), "windowed .*git-receive-pack dev/app.git.* update refs/heads/feature/a",
		"approved .* delete refs/heads/feature/a", "auto .*git-receive-pack dev/app.git.* before a push")

	f.write("no", "")
	out = f.asks("head -c 12000000 /dev/urandom >big; commit; git push origin HEAD", "update refs/heads/feature/a")
	expect(f, out, `\[remote rejected\] +HEAD -> feature/a \(warden: approval_denied: `, "exit status 1$")
	must(f, os.Remove(filepath.Join(f.home, "no")))

	out = f.asks(`git clone -q -b feature/a `+remote+` copy; git -C copy fsck; git -C copy pull -q; git -C copy describe
		test $(git -C copy rev-parse HEAD) = $(git rev-parse HEAD~)`, `"read":true.*"Fetch from dev/app.git"`)
	expect(f, out, "v1\n", "exit status 0$")
}

func TestAPushOverSSHIsOneQuestionAboutItsRefs(t *testing.T) {
	newSSHForge(t, "prompt", "", "dev/app.git").pushesOverSSHAskByRef("box:dev/app.git")
}

func TestEverySortOfFetchOverSSH(t *testing.T) {
	f := newSSHForge(t, "auto", "", "app.git", "my lib.git")
	out := f.asks(`git init -q lib; cd lib; echo inner >file; commit; git push -q 'box:my lib.git' main
		git init -q ../app; cd ../app; git submodule add -q 'box:my lib.git' lib; commit
		head -c 1000000 /dev/urandom >big; commit; git push -q box:app.git main; cd ..
		for v in 0 1 2; do
			git -c protocol.version=$v clone -q --recurse-submodules box:app.git c$v; cat c$v/lib/file
			cmp app/big c$v/big
			git -c protocol.version=$v clone -q --depth 1 box:app.git s$v; git -C s$v fetch -q --unshallow
		done
		git clone -q --filter=blob:none ssh://box/~/app.git partial; cmp app/big partial/big
		git archive --remote=box:app.git main | tar t
		# With this much that the server lacks, the two negotiate for several rounds.
		cd app; echo new >new; commit; git push -q box:app.git main
		for v in 0 2; do cd ../c$v
			for i in $(seq 60); do commit; done; git -c protocol.version=$v fetch -q; git show origin/main:new
		done
		GIT_TRACE_PACKET=1 git ls-remote box:app.git 2>&1 | grep -c 'version 2'`)
	expect(t, out, "inner\ninner\ninner\n", "big\nlib/\nnew\nnew\n1\n", "exit status 0$")
}

func TestGitOverSSHKeepsToItsScopeAndRefs(t *testing.T) {
	f := newSSHForge(t, "auto", "scope = 'Acme'\npush_refs = ['feature/.*']\npush_approval = 'prompt'\n",
		"acme/app.git", "acme2/app.git")
	f.onServer("acme/app.git", "config", "receive.certNonceSeed", "seed")
	out := f.asks(`git init -q; git remote add origin box:acme/app.git; commit
		git push -o ci.variable=A=private origin HEAD:feature/a
		set +e; head -c 3000000 /dev/urandom >big; commit; git push origin HEAD:feature/b HEAD:main
		git ls-remote box:acme2/app.git; git push box:acme2/app.git HEAD:feature/a
		git ls-remote box:acme/../acme2/app.git
		git ls-remote --upload-pack='git-upload-pack; touch made;' origin
		git ls-remote --upload-pack='git-upload-pack --help' origin
		GIT_PROTOCOL='version=2:a' ssh -o SendEnv=GIT_PROTOCOL box git-upload-pack acme/app.git </dev/null
		ssh-keygen -qt ed25519 -N '' -f key
		git -c gpg.format=ssh -c user.signingKey=./key push --signed origin HEAD:feature/c
		echo junk | ssh box git-receive-pack acme/app.git >/dev/null; echo $?
		ssh -T box </dev/null`,
		`"push_options":\["ci.variable=A=private"\].*"window_seconds":0`)
	expect(t, out, `HEAD -> main \(warden: ref_not_allowed: preset box may not push to refs/heads/main`,
		`rejected\] +HEAD -> feature/b`, `(?s)(has the scope acme, and acme2/app.git is outside it.*){2}`,
		`path has "\.\." in it`, "';' is shell syntax", "and nothing else", "GIT_PROTOCOL may only",
		`feature/c \(warden: invalid_request: a signed push`, "the push cannot be checked: .*\n255\n",
		"preset box serves git here.*git ls-remote")
	expect(t, f.onServer("acme/app.git", "branch"), `^ +feature/a\n$`)
	expect(t, f.onServer("acme/app.git", "count-objects"), `^2 objects`)
	expect(t, f.ok("audit", "--json"), `ref_not_allowed`, `"create refs/heads/feature/b"`, "!private")
}

func TestGitsServicesAreNeverPlainCommands(t *testing.T) {
	f := newSSHForge(t, "auto", "push_approval = 'deny'\n", "app.git")
	f.ssh.sshPreset("wide", "auto", "allowed_commands = ['.*']\n")
	expect(t, f.serve().tool("ssh_exec", `{"preset":"wide","command":"git-upload-pack app.git"}`),
		"command_not_allowed: git's services")
	out := f.asks(`git clone -q box:app.git; cd app; commit; set +e; git push origin main
		git ls-remote wide:app.git`)
	expect(t, out, "approval_denied: push_approval of preset box denies", "preset wide is not for git")
}

func TestWhatGoesBeforeAPushOverSSHCanAsk(t *testing.T) {
	f := newSSHForge(t, "prompt", "", "app.git")
	f.ssh.sshPreset("strict", "prompt", "allowed_commands = []\ngit = true\n")
	out := f.asks(`git init -q; commit; git push -q strict:app.git main; git push box:missing.git main`,
		`"read":true.*List the refs of app.git, before a push`, "create refs/heads/main",
		`"read":false.*Begin a push to missing.git, which could not be read`)
	expect(t, out, "'missing.git' does not appear to be a git repository", "exit status 128$")
}

func TestAHookMayListRefsOverSSHButAFetchStillAsks(t *testing.T) {
	f := newSSHForge(t, "prompt", "", "app.git")
	out := f.asks(`git init -q a; git init -q b; cd a; commit; git push -q box:app.git main
		hook() { printf '#!/bin/sh\n%s\n' "$1" >.git/hooks/pre-push; chmod +x .git/hooks/pre-push; }
		hook 'git ls-remote box:app.git'; git push -q box:app.git main:one
		hook 'git --git-dir=../b/.git fetch -q box:app.git one:one'; git push -q box:app.git main:two
		git -C ../b cat-file -t one`,
		"create refs/heads/main", "create refs/heads/one", "Fetch from app.git", "create refs/heads/two")
	expect(t, out, "\trefs/heads/main\ncommit\n", "exit status 0$")
}

func TestGitOverSSHGivesNoSecret(t *testing.T) {
	f := newSSHForge(t, "auto", "", "app.git")
	f.writePath(f.path("key"), f.ssh.deployKey.PEM)
	f.hook("app.git", "post-receive", "echo before; cat ~/key; echo after")
	f.succeeds("git", "clone", "-q", f.path("app.git"), f.path("work"))
	f.writePath(f.path("work/key"), f.ssh.deployKey.PEM)
	f.onServer("work", "add", "key")
	f.onServer("work", "commit", "-m", "Add the key")
	f.onServer("app.git", "fetch", f.path("work"), "HEAD:refs/heads/leak")
	out := f.asks(`git init -q; commit; git push box:app.git main; git archive --remote=box:app.git leak`)
	keyLine := strings.Split(f.ssh.deployKey.PEM, "\n")[3]
	expect(t, out, `(?s)remote: before.*redacted.*remote: after`, "holds the preset's own credential")
	if strings.Contains(out, keyLine) {
		t.Errorf("the key came back:\n%s", out)
	}
}

// lockWhen locks the home once the server has the file "reached", and then makes the file "go".
func (f *sshForge) lockWhen(script string) string {
	done := make(chan string, 1)
	go func() { done <- f.sh("--only-presets", "git init -q; git commit -q --allow-empty -m one; "+script) }()
	eventually(f, "the hook", func() bool {
		_, err := os.Stat(f.path("reached"))
		return err == nil
	})
	f.ok("lock")
	f.writePath(f.path("go"), "")
	return <-done
}

func TestALockLeavesAWholePushOverSSHToFinish(t *testing.T) {
	f := newSSHForge(t, "auto", "", "app.git")
	f.hook("app.git", "pre-receive", "touch ~/reached; until test -e ~/go; do sleep 0.1; done; sleep 1.5; echo checked")
	expect(t, f.lockWhen("git push box:app.git main"), "remote: checked", "new branch", "exit status 0$")
}

func TestALockEndsHalfAPushOverSSHAndLeavesNothing(t *testing.T) {
	f := newSSHForge(t, "auto", "", "app.git")
	incoming := func() bool {
		found, _ := filepath.Glob(f.path("app.git/objects/*incoming*"))
		return len(found) > 0
	}
	done := make(chan string, 1)
	go func() {
		// This is a command, and a pack that says it has one object, and never brings it.
		done <- f.sh("--only-presets", `mkfifo in; exec 3<>in
			printf '0065%040d %040d refs/heads/main0000PACK\0\0\0\2\0\0\0\1' 0 1 >&3
			ssh box git-receive-pack app.git <in >/dev/null`)
	}()
	eventually(t, "the pack", incoming)
	f.ok("lock")
	expect(t, <-done, "warden: locked: ", "exit status 255$")
	eventually(t, "git to clean up", func() bool { return !incoming() })
	expect(t, f.onServer("app.git", "branch"), "^$")
}

func TestShallowAndSHA256PushesOverSSH(t *testing.T) {
	f := newSSHForge(t, "auto", "")
	f.succeeds("git", "init", "-q", "--bare", "-b", "main", "--object-format=sha256", f.path("app.git"))
	out := f.asks(`git init -q --object-format=sha256 a; cd a; commit; commit; git push -q box:app.git main
		git clone -q --depth 1 box:app.git ../b; cd ../b; commit; git push -q --atomic origin main main:other`)
	expect(t, out, "exit status 0$")
	expect(t, f.onServer("app.git", "rev-list", "--count", "other"), "^3\n$")
}

func TestALockEndsAFetchOverSSH(t *testing.T) {
	f := newSSHForge(t, "auto", "", "app.git")
	f.hook("app.git", "slow", "touch ~/reached; sleep 20")
	f.writePath(f.path(".gitconfig"), "[uploadpack]\npackObjectsHook = "+f.path("app.git/hooks/slow")+"\n")
	expect(t, f.lockWhen("git push -q box:app.git main; git clone box:app.git copy"), "warden: locked: ",
		"exit status 128$")
}

func TestAServerThatTakesNoPushSaysWhy(t *testing.T) {
	w := newSSHWorld(t)
	w.sshPreset("box", "auto", "git = true\npush_approval = 'prompt'\n")
	w.succeeds("git", "init", "-q", "--bare", w.sshd.Home+"/app.git")
	w.approveBy("rm -r " + w.sshd.Home + "/app.git")
	expect(t, w.sh("", `git init -q a; cd a; git -c user.name=a -c user.email=a@example.test commit --allow-empty -m a
		git push box:app.git HEAD:refs/heads/main`), "nothing was sent: it says: .*not appear to be a git repository")
}
