//go:build linux

package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warden/warden/broker/kind/sshkey"
	"github.com/warden/warden/keychain/keychaintest"
)

func TestSetUpPinsTheSigningKey(t *testing.T) {
	w := signingWorld(t, "ed25519")
	w.onHost("ssh-keygen -q -N '' -t ed25519 -f .ssh/other; ssh-keygen -q -N '' -t ed25519 -f .ssh/unloaded")
	w.startSigningAgent(".ssh/other .ssh/id")
	add := func(name string, flags ...string) []string {
		return append([]string{"preset", "add", name, "--type", "signing"}, flags...)
	}
	expectPinned := func(name, file string) {
		t.Helper()
		if key := strings.Fields(w.readUserFile(file))[1]; !strings.Contains(w.read("presets/"+name+".toml"), key) {
			t.Fatalf("preset %s lacks the key of %s", name, file)
		}
	}
	expect(t, w.fails(add("none", "--ssh-agent")...), "several keys", "--public-key")
	expect(t, w.fails(add("none", "--secret", "absent")...), "warden secret add absent")
	expect(t, w.fails(add("none", "--secret", "key")...), "no private key|is bound to")

	spellings := []string{"~/.ssh/id", "'~/.ssh/id.pub'", `"key::$(cat .ssh/id.pub)"`, `"$(cat .ssh/id.pub)"`}
	for i, value := range spellings {
		w.onHost("git config --global user.signingKey " + value)
		name := fmt.Sprint("agent", i)
		w.ok(add(name, "--ssh-agent")...)
		expectPinned(name, ".ssh/id.pub")
	}
	expect(t, w.read("presets/agent0.toml"), "window = 300")

	w.onHost("git config --global user.signingKey ~/.ssh/unloaded")
	expect(t, w.fails(add("none", "--ssh-agent")...), "does not hold git's user.signingKey; load it")
	w.pipe(w.readUserFile(".ssh/other"), "secret", "add", "other")
	w.ok(add("stored", "--secret", "other", "--window", "0")...)
	expectPinned("stored", ".ssh/other.pub")
	expect(t, w.read("presets/stored.toml"), "!window = 300")
}

func TestAKeyThatSignsAndLogsInDoesEachByItsOwnPreset(t *testing.T) {
	w := newSSHWorld(t)
	keychaintest.Need(t, "git", "ssh-keygen", "ssh-add")
	w.sshPreset("box", "auto", "allowed_commands = ['whoami']\n")
	add := append([]string{"preset", "add", "sign", "--type", "signing", "--secret", "deploy"}, unasked...)
	expect(t, w.fails(add...), "`warden secret rotate deploy --host signing://git`")
	w.writeUserFile("id", w.deployKey.PEM)
	w.onTerminal(add...).reply("stored as deploy_signing", "y\n").reply("key's file", "~/id\n").ends(0)
	expect(t, w.ok("secret", "list"), `deploy_signing .* signing://git`, `!(?m)^deploy .*signing`)
	w.ok("preset", "remove", "sign")
	w.pipe(w.deployKey.PEM, "secret", "rotate", "deploy", "--host", "signing://git")
	w.ok(add...)
	w.onHost("git init -q project; git config --global user.name Dev; git config --global user.email d@e.test")
	expect(t, w.sh("", "ssh box whoami && "+emptyCommit+" -S"), "^deploy\n\nexit status 0$")

	// With no preset for the server, ssh reaches it directly, and has only the socket to log in with.
	direct := fmt.Sprintf("--preset sign --allow-host %s", w.sshd.Address())
	login := fmt.Sprintf("ssh -v -F none -o StrictHostKeyChecking=no -o BatchMode=yes -p %d deploy@127.0.0.1 whoami",
		w.sshd.Port)
	expect(t, w.sh(direct, login), "Server accepts key", "agent refused operation", "Permission denied", "status 255$")
	expect(t, w.ok("audit"), "logs in nowhere")

	w.writeUserFile("project/key.pub", sshkey.Line(w.deployKey.PublicKey()))
	expect(t, w.sh("", "ssh-keygen -Y sign -n file -f key.pub < key.pub"), "agent refused operation", "status 255$")
	expect(t, w.sh("", "ssh-keygen -q -N '' -t ed25519 -f /tmp/k; ssh-add /tmp/k"), "agent refused operation")
}

func TestSigningCountsWhereverGitIsToldTo(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"the system's config":    "cp signs etc/system",
		"what that includes":     "git config -f etc/system include.path ~/signs",
		"what the user includes": "git config --global include.path ~/signs",
		"a project's include":    "cp signs project/.git; git -C project config include.path signs",
	} {
		t.Run(name, func(t *testing.T) {
			w := signingWorld(t, "ed25519")
			w.onHost("git config -f signs commit.gpgSign true; mkdir etc; touch etc/system; " + script)
			w.env = append(w.env, "GIT_CONFIG_NOSYSTEM=", "GIT_CONFIG_SYSTEM="+filepath.Join(w.dir, "etc/system"))
			shown := "--read " + filepath.Join(w.dir, "etc") // The sandbox shows /etc too.
			expect(t, w.sh(shown, emptyCommit), "are not signed", "status 0$")
			w.storeSigningKey("sign", ".ssh/id", unasked...)
			expect(t, w.sh(shown, emptyCommit), "status 0$")
			expect(t, w.onHost(signatures), "^G\nN\n$")
		})
	}
}
