//go:build linux

package main

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/warden/warden/keychain/keychaintest"
)

func TestTheTrapStaysRightInANestedSandbox(t *testing.T) {
	w := guardedWorld(t, "echo a >.devcontainer.json")
	out := w.sh("", `nest="bwrap --unshare-all --ro-bind / / --dev /dev"
		$nest true || { echo cannot nest; exit; }
		$nest rm .devcontainer.json
		$nest sh -c 'echo x >.mcp.json'
		$nest --bind . $PWD --ro-bind .dev* $PWD/.dev* sh -c 'echo x >t; mv t .dev*; rm t'
		cat .devcontainer.json
		$nest --tmpfs /tmp --bind . /tmp/p --chdir /tmp/p sh -c 'sed -i s/a/b/ .dev*; echo c >opencode.json'
		cat .devcontainer.json opencode.json`)
	if strings.Contains(out, "cannot nest") {
		t.Skip("this system allows no sandbox within another")
	}
	expect(t, out, "(.*Read-only.*\n){2}mv: .*\na\nb\nc\nWarden kept 2 changes")
	w.expectProject(".devcontainer.json=a")
}

func TestANestedSandboxCannotLeaveTheMountsBehind(t *testing.T) {
	w := guardedWorld(t, "git init -q; echo a >.devcontainer.json; echo b >hidden; mkdir d; touch d/file")
	// The nested sandbox has no mount in the project, and reaches it only by a descriptor.
	out := w.sh("--hide hidden", `nest="bwrap --unshare-user --bind /proc /proc"
		for dir in /usr /bin /lib*; do nest="$nest --ro-bind $dir $dir"; done
		$nest true || { echo cannot nest; exit; }
		echo '[core]pager=planted' >t
		$nest sh -c 'p=/proc/self/fd/3; mv $p/t $p/.git/config; rm $p/.devcontainer.json $p/hidden
			mv $p/.git $p/moved; rm -f $p/d/file/ $p/none; mv $p/d $p/e; mv $p/e/file $p/kept; rmdir $p/e/' 3<.`)
	if strings.Contains(out, "cannot nest") {
		t.Skip("this system allows no sandbox within another")
	}
	expect(t, out, "^rm: .*hidden.*busy\nmv: .*busy\nWarden kept 2 changes", "sets core.pager")
	w.expectProject(".devcontainer.json=a hidden=b kept=")
	w.hostShell("! grep planted .git/config")
}

func TestANamespaceOfTheCommandsIsCoveredAgainToo(t *testing.T) {
	w := guardedWorld(t, "echo API_KEY=canary >.env")
	keychaintest.Need(t, "unshare")
	r := w.startLiveRun("")
	if r.do("unshare --user --keep-caps --mount true") != "" {
		t.Skip("this system allows no sandbox within another")
	}
	r.do(`exec unshare --user --keep-caps --mount bash -c 'echo "<done 3>"; while read -r l; do eval "$l"; done'`)
	w.hostShell("sed -i 1iNEW=1 .env")
	r.comesToPrint("grep -c 'NEW\\|placeholder' .env", "2\n")
	expect(t, r.end(), "^$")
}

func TestAFailedCallDoesNotMakeTheUsersFileTheCommands(t *testing.T) {
	w := guardedWorld(t, "ln -s /usr link")
	r := w.startLiveRun("")
	r.do("mkdir link/none/new 2>/dev/null; echo a >/proc/self/cwd/file")
	w.hostShell("echo {} >.mcp.json")
	expect(t, r.end(), "!kept")
	w.expectProject(".mcp.json={} file=a link>/usr")
}

func TestGitWaitsForALockThatIsHeldBriefly(t *testing.T) {
	w := guardedWorld(t, "git init -q")
	out := w.sh("", `lock=.git/config.lock
		for try in $(seq 20); do
			touch $lock; { sleep 0.05; rm $lock; } &
			git config branch.one.merge refs/heads/one && break; wait
		done
		wait; touch $lock; git config core.pager x; rm $lock`)
	expect(t, out, "could not lock config file.*File exists\n\nexit status 0$")
	expect(t, w.hostShell("git config branch.one.merge"), "^refs/heads/one\n$")
}

func TestTheTrapDoesNothingForALandlockedProgram(t *testing.T) {
	w := guardedWorld(t, "echo a >.devcontainer.json")
	keychaintest.Need(t, "python3")
	script := fmt.Sprintf(`python3 -c 'import ctypes, os, struct
call = ctypes.CDLL(None).syscall
rules = call(%d, struct.pack("Q", %d), 8, 0)
if rules < 0 or call(%d, rules, 0): exit("no Landlock")
os.system("rm .devcontainer.json; echo x >.mcp.json")'; cat .devcontainer.json; sed -i s/a/b/ .devcontainer.json`,
		unix.SYS_LANDLOCK_CREATE_RULESET, unix.LANDLOCK_ACCESS_FS_REMOVE_FILE|unix.LANDLOCK_ACCESS_FS_MAKE_REG,
		unix.SYS_LANDLOCK_RESTRICT_SELF)
	out := w.sh("", script)
	if strings.Contains(out, "no Landlock") {
		t.Skip("this kernel has no Landlock")
	}
	expect(t, out, "\na\nWarden kept 1 change in the sandbox:\n  .devcontainer.json: is changed")
}

func TestWithoutTheTrapTheGuardHolds(t *testing.T) {
	w := guardedWorld(t, "echo a >.devcontainer.json; echo r >real; ln -s real opencode.json")
	cmd := w.inProject("", `echo b >.devcontainer.json; rm .devcontainer.json
		echo c >.mcp.json; mkdir .zed; echo d >.zed/tasks.json
		ln -s /tmp .cursor; ln -sf /tmp/x opencode.json`)
	expect(t, outputUnder(t, cmd, unix.SYS_ACCT, unix.SECCOMP_RET_USER_NOTIF), "busy", "Warden kept 5 changes")
	w.expectProject(".devcontainer.json=a .zed/ opencode.json>real real=r")
	w.hostShell("warden review --accept")
	w.expectProject(".cursor>/tmp .devcontainer.json=b .mcp.json=c .zed/ .zed/tasks.json=d opencode.json>/tmp/x real=r")
}

func TestSignalsMakeNoTrappedCallFail(t *testing.T) {
	w := guardedWorld(t, "mkdir d")
	// Each child's end sends a signal, while the shell makes a file or the next child removes one.
	out := w.sh("", `for shell in bash sh; do
		$shell -c 'for i in $(seq 150); do rm -f d/$((i-1)) & echo >d/$i || echo failed; done; wait'
	done; echo done`)
	expect(t, out, "^(Sandbox.*\n)?done\n\nexit status 0$")
}
