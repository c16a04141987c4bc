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
