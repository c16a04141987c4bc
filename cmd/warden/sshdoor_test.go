//go:build linux

package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sys/unix"

	"github.com/warden/warden/broker/kind/ssh/sshtest"
	"github.com/warden/warden/keychain/keychaintest"
)

// script puts a shell script on the server, which `sh NAME` runs.
func (w *sshWorld) script(name, text string) { w.writePath(filepath.Join(w.sshd.Home, name), text) }

const anyScript = "allowed_commands = ['whoami', 'cat', 'sh .*']\n"

func TestPlainSSHNeedsNoSetUp(t *testing.T) {
	w := newSSHWorld(t)
	w.isNeverRoot = true
	w.sshPreset("box", "auto", anyScript)
	// Each ssh on PATH reads settings of its own.
	script := fmt.Sprintf(`for ssh in $(type -ap ssh); do
		$ssh box whoami; $ssh Box whoami; $ssh 127.0.0.1 whoami; $ssh -p %d deploy@localhost whoami
	done 2>&1 | uniq`, w.sshd.Port)
	for _, flags := range []string{"", "--only-presets --preset box"} {
		expect(t, w.sh(flags, script), "^deploy\n\nexit status 0$")
	}
	expect(t, w.ok("audit"), "box .*exec whoami")
	expect(t, w.sh("--explain", ""), fmt.Sprintf(`box +box:%d`, w.sshd.Port))
	expect(t, w.sh("--no-sandbox", "true"), "preset box only in a sandbox")

	w.preset("api", "auto")
	expect(t, w.sh("--preset api", "ls /run/warden"), "broker.sock", "!ssh")
}

func TestWithoutTheTrapSSHReachesOnlyTheLoopback(t *testing.T) {
	w := newSSHWorld(t)
	w.sshPreset("box", "auto", anyScript)
	out := outputUnder(t, w.inProject("", "ssh 127.0.0.1 whoami"), unix.SYS_ACCT, unix.SECCOMP_RET_USER_NOTIF)
	expect(t, out, "cannot use the presets at box:", "\ndeploy\n$")
}

func TestTheServersRealKeyInKnownHostsDoesNoHarm(t *testing.T) {
	w := newSSHWorld(t)
	w.sshPreset("box", "auto", anyScript)
	script := fmt.Sprintf(`echo '%s' >known
		ssh -o UserKnownHostsFile=known 127.0.0.1 whoami; wc -l <known`, w.sshd.KnownHost())
	expect(t, w.sh("", script), "^deploy\n1\n\nexit status 0$")
}

func TestSSHWithSettingsOfItsOwnKnowsTheHostKey(t *testing.T) {
	keychaintest.Need(t, "/usr/bin/ssh")
	w := newSSHWorld(t)
	w.sshPreset("box", "auto", anyScript)
	script := fmt.Sprintf("/usr/bin/ssh -F /dev/null -p %d deploy@box whoami", w.sshd.Port)
	expect(t, w.sh("", script), "^deploy\n\nexit status 0$")
}

func TestAProgramGetsTheAccountAndServerThatItAskedFor(t *testing.T) {
	w := newSSHWorld(t)
	w.sshPreset("box", "prompt", anyScript)
	w.sshPreset("unasked", "auto", "allowed_commands = ['whoami']\n")
	w.approveBy("echo asked >>questions")
	expect(t, w.sh("", "ssh root@box whoami"), "no preset logs in here as root; ask for deploy", "status 255")
	expect(t, w.sh("", "ssh 127.0.0.1 whoami; ssh -n 127.0.0.1 cat; ssh unasked cat"),
		"^deploy\nwarden: command_not_allowed: preset unasked does not allow")
	expect(t, w.read("questions"), "^asked\n$")

	w.sshPreset("far", "auto", fmt.Sprintf("jump = ['%s']\n", w.sshd.Address())+anyScript)
	expect(t, w.sh("", "ssh far whoami; ssh 127.0.0.1 whoami"), "^deploy\n.*may mean different servers")
}

func TestOutputAndExitArriveFaithfully(t *testing.T) {
	w := newSSHWorld(t)
	w.sshPreset("box", "auto", anyScript)
	w.script("both", `printf 'out\377'; printf err >&2; exit 7`)
	w.script("large", "seq 1000000")
	w.script("key", "cat key.pem")
	w.script("key.pem", w.deployKey.PEM)
	expect(t, w.sh("", `ssh box sh both 2>err | od -An -c; echo ${PIPESTATUS[0]}; cat err`), `o +u +t 377\n7\nerr\n`)
	expect(t, w.sh("", `ssh box sh large | cmp - <(seq 1000000)`), "^\nexit status 0$")
	secretLine := strings.Split(w.deployKey.PEM, "\n")[4]
	if got := w.sh("", "ssh box sh key"); strings.Contains(got, secretLine) || !strings.Contains(got, "[redacted") {
		t.Fatalf("the key was not masked:\n%s", got)
	}
}

func TestASignalOrALostConnectionIsNoSuccess(t *testing.T) {
	w := newSSHWorld(t)
	server := sshtest.StartFake(t, func(_, command string, channel ssh.Channel) {
		_, _ = io.WriteString(channel, token[:len(token)-2])
		if command == "signal" {
			_, _ = channel.SendRequest("exit-signal", false, []byte("\x00\x00\x00\x04TERM"+strings.Repeat("\x00", 9)))
		}
	})
	w.addPreset("box", server.Keys()+"secret = 'key'\napproval = 'auto'\nallowed_commands = ['.*']\n")
	expect(t, w.sh("", "ssh -v 127.0.0.1 signal"), "canary", "rtype exit-signal", "status 255")
	expect(t, w.sh("", "ssh 127.0.0.1 break"), "^warden: upstream_failed: .*how far", "status 255")
}

func TestInputIsRefusedAndNeverDropped(t *testing.T) {
	w := newSSHWorld(t)
	w.sshPreset("box", "auto", anyScript)
	const refused = "warden: command_not_allowed: a command gets no input"
	expect(t, w.sh("", "ssh box cat <<<x"), refused, "status 255")
	if w.sshd.Connections.Load() != 0 {
		t.Fatal("the server was reached")
	}
	expect(t, w.ok("audit"), "command_not_allowed")

	const idle = "mkfifo /tmp/idle; exec 3<>/tmp/idle; "
	expect(t, w.sh("", idle+"ssh box whoami <&3; ssh box cat </dev/null; ssh box cat <&-"), "^deploy\n\nexit status 0$")
	w.sshPreset("hasty", "auto", "timeout = 1\n"+anyScript)
	expect(t, w.sh("", idle+"ssh hasty cat <&3"), "nothing moved for 1s.*use `ssh -n`", "status 255")
	w.script("late", "echo ready; cat; touch ended")
	for _, input := range []string{"echo x", "seq 1000; cat"} {
		script := "mkfifo /tmp/ready; ssh box sh late < <(exec </tmp/ready; read; " + input + ") >/tmp/ready"
		expect(t, w.sh("", script), refused+".*was stopped", "status 255")
	}
	expect(t, w.onServer("ls"), "!ended")
}

func TestAStrayKeyIsRefusedAndLeavesTheCommandToFinish(t *testing.T) {
	w := newSSHWorld(t)
	w.sshPreset("box", "auto", anyScript)
	w.script("work", "echo begun; until [ -e go ]; do sleep 0.02; done; echo finished; exit 7")
	run := w.startLiveRun("")
	run.do(`mkfifo /tmp/keys; exec 8<>/tmp/keys; ssh box sh work <&8 >/tmp/out 2>&1 &
		until [ -s /tmp/out ]; do sleep 0.02; done; echo >&8; until grep -q warden /tmp/out; do sleep 0.02; done`)
	w.script("go", "")
	expect(t, run.do("wait $!; echo $?; cat /tmp/out"), "^7\nbegun\nwarden: .*has not been given this.*\nfinished\n")
	expect(t, w.ok("audit"), "input sh work")
}

func TestWhatNoQuestionWouldShowIsRefusedInWords(t *testing.T) {
	w := newSSHWorld(t)
	keychaintest.Need(t, "scp", "ssh-agent")
	w.sshPreset("box", "auto", anyScript)
	const untilConnected = " -N box & until %s; do sleep 0.05; done 2>/dev/null; kill $!"
	const tcp = "exec 4<>/dev/tcp/127.0.0.1/4000"
	run := w.startLiveRun("")
	for script, want := range map[string]string{
		"ssh box":                                "there is no shell",
		"ssh -tt box whoami":                     "there is no terminal",
		"ssh -s box netconf":                     "there is no subsystem netconf",
		"ssh -o SetEnv=PATH=/x box whoami":       "the variable PATH cannot be sent",
		"ssh-agent ssh -A box whoami":            "an agent cannot be forwarded",
		"DISPLAY=:9 ssh -Y box whoami":           "a display cannot be forwarded",
		"ssh -R 4000:localhost:1 box whoami":     "of the server's cannot be forwarded",
		"ssh -R /tmp/far:/tmp/near box whoami":   "of the server's cannot be forwarded",
		"ssh -W localhost:1 box":                 "a connection cannot be forwarded",
		"ssh -J box localhost whoami":            "a connection cannot be forwarded",
		"scp -O /etc/hosts box:x":                "use sftp, or scp without -O",
		"ssh box rsync --server -e.LsfxCIvu . x": "use sftp, or scp without -O",

		"(ssh -L 4000:localhost:1" + fmt.Sprintf(untilConnected, tcp+" && cat <&4") + ")": "a connection cannot be",
		"(ssh -L 4000:/tmp/far" + fmt.Sprintf(untilConnected, tcp+" && cat <&4") + ")":    "a connection cannot be",
		"(ssh -D 4000" + fmt.Sprintf(untilConnected, "curl -s --socks5 127.0.0.1:4000 127.0.0.1:1; [ $? != 7 ]") +
			")": "a connection cannot be",
	} {
		before := strings.Count(w.read("audit.jsonl"), "command_not_allowed")
		expect(t, run.do(script+" </dev/null"), "warden: command_not_allowed: .*"+want, "!deploy\n")
		if strings.Count(w.read("audit.jsonl"), "command_not_allowed") == before {
			t.Errorf("%s was not logged", script)
		}
	}
	if w.sshd.Connections.Load() != 0 {
		t.Fatal("the server was reached")
	}
	w.script("env", "env")
	expect(t, run.do("LC_TIME=C ssh -n -o SendEnv=LC_TIME -o SetEnv=GIT_PROTOCOL=x box sh env"),
		"USER=deploy", "!LC_TIME", "!GIT_PROTOCOL")
}

func TestACommandEndsWithItsProgramALockOrAPause(t *testing.T) {
	w := newSSHWorld(t)
	w.sshPreset("box", "auto", anyScript)
	w.sshPreset("hasty", "auto", "timeout = 1\n"+anyScript)
	w.sshPreset("asks", "prompt", anyScript)
	w.script("endless", "echo $$ >pid; while echo line; do sleep 0.02; done")
	w.script("silent", "echo $$ >pid; echo line; exec sleep 60")
	awaitEnd := func() {
		pid := strings.TrimSpace(w.readPath(filepath.Join(w.sshd.Home, "pid")))
		eventually(t, "the command's end", func() bool {
			command, _ := os.ReadFile("/proc/" + pid + "/cmdline")
			return len(command) == 0
		})
	}
	run := w.startLiveRun("")
	expect(t, run.do("ssh -n box sh endless | head -1"), "^line\n")
	awaitEnd()
	run.do("ssh -n box sh silent > >(read; touch /tmp/begun) & until [ -e /tmp/begun ]; do sleep 0.02; done; kill $!")
	awaitEnd()
	expect(t, run.do("ssh -n hasty sh silent"), "line\nwarden: .*nothing moved for 1s")
	awaitEnd()

	run.do("ssh -n asks whoami & true")
	w.awaitPending(1)
	run.do("kill $!")
	w.awaitPending(0)

	run.do("ssh -n box sh silent >/tmp/out 2>&1 & until [ -s /tmp/out ]; do sleep 0.02; done")
	w.ok("lock")
	expect(t, run.do("wait $!; cat /tmp/out"), "warden: locked")
	awaitEnd()
}

func TestOneConnectionCarriesManyCommands(t *testing.T) {
	w := newSSHWorld(t)
	w.sshPreset("box", "auto", anyScript)
	w.script("meet", "touch at$1; until [ -e at1 -a -e at2 -a -e at3 ]; do sleep 0.02; done; echo met")
	const script = `ssh -fNM -S /tmp/master box; shared="ssh -S /tmp/master -o ProxyCommand=false box"
		for i in 1 2 3; do $shared sh meet $i & done; wait; $shared cat <<<x; $shared whoami`
	expect(t, w.sh("", script), "^(met\n){3}warden: .*gets no input.*\ndeploy\n\nexit status 0$")
}

func TestNoKeyAndNoAgentIsInside(t *testing.T) {
	w := newSSHWorld(t)
	w.sshPreset("box", "auto", anyScript)
	w.writeUserFile(".ssh/id_ed25519", w.deployKey.PEM)
	socket := w.dir + "/agent/socket"
	w.env = append(w.env, "SSH_AUTH_SOCK="+socket)
	w.writeUserFile("project/reach-agent", w.listenOn(socket))
	script := `ssh box whoami; echo "at $SSH_AUTH_SOCK."; sh reach-agent 2>/dev/null && echo reached
		grep -rls 'PRIVATE KEY' ~/.ssh /run/warden /proc/self/environ`
	expect(t, w.sh("", script), `^deploy\nat \.\n\n`)
	expect(t, w.sh("--no-sandbox", script[len("ssh box whoami;"):]), "reached", "id_ed25519")
}

func TestWhatSSHsSettingsIncludeIsCopiedWithNoPresetToo(t *testing.T) {
	w := newWorld(t)
	prefix := filepath.Join(w.dir, "tools")
	must(t, os.MkdirAll(prefix+"/bin", 0o700))
	must(t, os.MkdirAll(prefix+"/etc", 0o700))
	w.writePath(prefix+"/bin/ssh", "")
	w.writePath(prefix+"/etc/ssh_config", "Include *.conf\n")
	w.writePath(prefix+"/etc/system.conf", "Port 99\n")
	w.env = append(w.env, "PATH="+os.Getenv("PATH")+":"+prefix+"/bin")
	expect(t, w.sh("--explain --read "+prefix, ""), "system.conf .*has an owner that ssh accepts")
}
