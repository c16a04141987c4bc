//go:build linux

package main

import (
	"fmt"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/warden/warden/keychain/keychaintest"
)

func TestTheCopyFollowsTheHost(t *testing.T) {
	w := guardedWorld(t, "mkdir .zed; echo z >.zed/a; seq 5 >.devcontainer.json")
	r := w.startLiveRun("")
	r.do("sed -i s/1/inside/ .devcontainer.json")
	w.hostShell("sed -i s/5/replaced/ .devcontainer.json; echo y >.zed/b; rm .zed/a")
	r.comesToPrint("echo $(cat .devcontainer.json .zed/*)", "inside 2 3 4 replaced y\n")
	w.hostShell("echo appended >>.devcontainer.json; rm -r .zed; mkdir .zed; echo x >.zed/c")
	r.comesToPrint("echo $(cat .devcontainer.json .zed/*)", "inside 2 3 4 replaced appended x\n")
	r.do("echo more >>.zed/c")
	expect(t, r.end(), "Warden kept 2 changes")
	w.expectProject(".devcontainer.json=1,2,3,4,replaced,appended .zed/ .zed/c=x")
	w.hostShell("warden review --accept")
	w.expectProject(".devcontainer.json=inside,2,3,4,replaced,appended .zed/ .zed/c=x,more")
}

func TestWhatTheUserMakesMeanwhileStaysAndIsGuarded(t *testing.T) {
	w := guardedWorld(t, "echo old >.devcontainer.json")
	r := w.startLiveRun("")
	w.hostShell("rm .devcontainer.json; mkdir .claude; echo {} >.claude/settings.json")
	w.hostShell("git init -q; git config core.pager mine")
	r.comesToPrint("grep -c '/.claude/settings.json \\|/.git/config ' /proc/self/mountinfo", "2\n")
	r.comesToPrint("cat .claude/settings.json; git config core.pager; ls -A", "{}\nmine\n.claude\n.git\n")
	r.do("echo [] >.claude/settings.json; git config core.pager planted")
	expect(t, r.end(), "Warden kept 2 changes")
	w.expectProject(".claude/ .claude/settings.json={}")
	expect(t, w.hostShell("git config core.pager"), "^mine\n$")
}

func TestAHiddenFileStaysHiddenWhenTheHostReplacesIt(t *testing.T) {
	w := guardedWorld(t, "mkdir -p a/folder; echo private >a/file")
	r := w.startLiveRun("--hide a/file --hide a/folder")
	w.hostShell("sed -i s/private/secret/ a/file; rmdir a/folder; mkdir a/folder; touch a/folder/secret")
	r.comesToPrint("cat a/file; ls a/folder", "")
	expect(t, r.do("echo x >a/file; mv a b"), "Read-only", "busy")
	expect(t, r.end(), "^$")
	w.expectProject("a/ a/file=secret a/folder/ a/folder/secret=")
}

func TestTwoRunsShareHarmlessChangesAtOnce(t *testing.T) {
	w := guardedWorld(t, "git init -q")
	first := w.startLiveRun("")
	second := w.startLiveRun("")
	first.do("git remote add one https://example.com/1; git config core.pager first; echo a >.mcp.json")
	w.hostComesToPrint("git remote", "one")
	second.comesToPrint("git remote", "one\n")
	expect(t, second.do("git config core.pager; git remote add two https://example.com/2; echo b >.mcp.json"), "^$")
	first.comesToPrint("git remote; git config core.pager", "one\ntwo\nfirst\n")
	expect(t, first.end(), "Warden kept 2 changes")
	expect(t, second.do("echo c >>.mcp.json; cat .mcp.json"), "^b\nc\n$")
	expect(t, second.end(), "Warden kept 1 change", "2 changes from another run")
	w.expectProject("")
	expect(t, w.hostShell("git remote; git config core.pager || true"), "^one\ntwo\n$")
	expect(t, w.hostShell("warden review"), `\+a\n`, `\+c\n`)
}

func TestSettlingWaitsForGitsLock(t *testing.T) {
	w := guardedWorld(t, "git init -q; touch .git/config.lock")
	out := w.sh("", `printf '[remote "one"]\nurl=https://example.com/1\n' >>.git/config`)
	expect(t, out, `could not be saved: it is being changed \(config.lock\)`)
	expect(t, w.hostShell("git remote; rm .git/config.lock"), "^$")
	expect(t, w.sh("", "true"), "!kept", "!keeps")
	expect(t, w.hostShell("git remote"), "^one\n$")
}

func TestAKilledRunIsSettledAtTheNextStart(t *testing.T) {
	w := guardedWorld(t, "git init -q; echo a >.devcontainer.json")
	alive := w.startLiveRun("")
	killed := w.startLiveRun("")
	// While a file is open for writing, it is not settled.
	killed.do(`exec 3>>.devcontainer.json 4>>.git/config; echo b >&3`)
	killed.do(`printf '[remote "one"]\nurl=https://example.com/1\n' >&4`)
	killed.do("mkdir .zed; echo c >.zed/tasks.json")
	must(t, killed.cmd.Process.Signal(unix.SIGKILL))
	_ = killed.cmd.Wait() // It tells of the kill.
	w.expectProject(".devcontainer.json=a .zed/")
	expect(t, w.hostShell("git remote"), "^$")

	expect(t, w.sh("", "cat .devcontainer.json .zed/*"), "a\nb\nc\n", ".devcontainer.json: is changed")
	expect(t, w.hostShell("git remote"), "^one\n$")
	expect(t, alive.do("echo d >.mcp.json; cat .devcontainer.json .mcp.json"), "^a\nd\n$")
	alive.end()
	w.expectProject(".devcontainer.json=a")
	expect(t, w.hostShell("ls ~/.local/state/warden/projects/*/guard/runs"), "^$")
}

func TestASaveSurvivesALastSettlingThatIsRepeated(t *testing.T) {
	w := guardedWorld(t, "echo A=1 >.env")
	r := w.startLiveRun("")
	// The file is not settled while it is open. Its record then cannot be written, as on a full disk.
	r.do("exec 3>>.env; echo B=2 >&3")
	w.hostShell(fmt.Sprintf(`for record in ~/.local/state/warden/projects/*/guard/runs/*/*.gob; do
		mkdir $record.%d; done; echo MINE=3 >>.env`, r.cmd.Process.Pid))
	expect(t, r.end(), "could not be settled")
	w.expectProject(".env=A=1,B=2,MINE=3")
}

func TestGitSwitchLeavesACleanTree(t *testing.T) {
	w := guardedWorld(t, `git init -qb none; git commit -qm none --allow-empty; mkdir .vscode
		for b in one two; do
			git switch -qc $b; echo $b | tee .devcontainer.json >.vscode/tasks.json; git add .; git commit -qm $b
		done`)
	out := w.sh("", "for b in one none two none one; do git switch -q $b; git status --short; ls -A | wc -l; done")
	expect(t, out, "^(Sandbox.*\n)?3\n1\n3\n1\n3\n\nexit status 0$")
	w.expectProject(".devcontainer.json=one .vscode/ .vscode/tasks.json=one")
}

func TestWithoutInotifyTheGuardStillFollows(t *testing.T) {
	w := guardedWorld(t, "echo a >.devcontainer.json")
	cmd := w.inProject("", `f=.devcontainer.json; touch started
		until grep -q b $f && grep -q "/$f " /proc/self/mountinfo && grep -q b $f; do sleep 0.05; done
		echo c >$f; echo d >.mcp.json`)
	host := w.command("bash", "-c", "cd project; until rm started; do sleep 0.05; done; sed -i s/a/b/ .dev*")
	keychaintest.Start(t, host)
	out := outputUnder(t, cmd, unix.SYS_INOTIFY_INIT1, unix.SECCOMP_RET_ERRNO|uint32(unix.EMFILE))
	expect(t, out, "Warden kept 2 changes")
	w.expectProject(".devcontainer.json=b")
}

func TestNoSaveIsLostWhileBothSidesSave(t *testing.T) {
	keychaintest.Stress(t)
	w := guardedWorld(t, "git init -q")
	// Git fails, and does not wait, if another holds its lock.
	const save = `for i in $(seq 60); do until git config branch.%s$i.merge refs/heads/x; do :; done; sleep 0.01; done`
	first := w.startLiveRun("")
	second := w.startLiveRun("")
	fmt.Fprintf(first.input, save+"\n", "first")
	fmt.Fprintf(second.input, save+"\n", "second")
	w.hostShell(fmt.Sprintf(save, "host"))
	expect(t, first.end()+second.end(), "!kept", "!warden:")
	expect(t, w.hostShell("for who in host first second; do grep -c $who .git/config; done"), "^60\n60\n60\n$")
}
