//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/warden/warden/broker/kind/ssh/sshtest"
	"github.com/warden/warden/broker/kind/sshkey"
	"github.com/warden/warden/keychain/keychaintest"
)

// openSSH runs one of OpenSSH's programs.
func (w *setupWorld) openSSH(program string, args ...string) {
	w.Helper()
	if out, err := w.command(program, args...).CombinedOutput(); err != nil {
		w.Fatalf("%s: %v\n%s", program, err, out)
	}
}

func TestAKeyIsStoredAsPeopleSaveIt(t *testing.T) {
	w := newSetupWorld(t)
	w.writeUserFile(".ssh/known_hosts", w.server.KnownHost())
	for value, want := range map[string]string{
		sshkey.Line(w.key.PublicKey()) + " me@laptop\r\n":        "this is a public key",
		"PuTTY-User-Key-File-3: ssh-ed25519\nEncryption: none\n": "puttygen",
		w.key.PEM[:200]: "a whole private key",
	} {
		// Until a preset uses it, a value may be for anything.
		w.pipe(value, "secret", "add", "deploy")
		expect(t, w.fails(w.addingBox()...), "cannot be used", want, "secret rotate deploy")
		w.ok("secret", "remove", "deploy")
		w.ok(w.addingBox()...)
		expect(t, w.exit(1, value, "secret", "add", "deploy"), "nothing was stored", want)
		w.ok("preset", "remove", "box")
	}
	untidy := "\ufeff\r\n  " + strings.ReplaceAll(w.key.PEM, "\n", " \r\n  ")
	got := w.pipe(untidy, "secret", "add", "deploy", "--host", w.server.Address())
	expect(t, got, "ssh://"+w.server.Address(), "!http")
	w.ok(w.addingBox("--fingerprint", ssh.FingerprintSHA256(w.server.HostKey))...)
	w.expectEcho("box")

	other := sshtest.StartOpenSSH(t, []ssh.PublicKey{w.key.PublicKey()})
	addOther := adding("other", "deploy@"+other.Address(), "--secret", "deploy",
		"--fingerprint", ssh.FingerprintSHA256(other.HostKey))
	expect(t, w.fails(addOther...), "secret rotate deploy --host ssh://"+other.Address())
	w.pipe(w.key.PEM, "secret", "rotate", "deploy", "--host", "ssh://"+other.Address())
	w.ok(addOther...)
	w.expectEcho("other")
}

func TestAPassphraseIsAskedForOnce(t *testing.T) {
	w := newSetupWorld(t)
	const passphrase = "correct horse"
	w.writeUserFile("locked", w.key.PEM)
	must(t, os.Chmod(filepath.Join(w.dir, "locked"), 0o600))
	w.openSSH("ssh-keygen", "-q", "-p", "-a", "1", "-N", passphrase, "-f", "locked")
	w.writeUserFile(".ssh/known_hosts", w.server.KnownHost())

	w.onTerminal(w.addingBox()...).reply("key's file", "~/locked\n").reply("passphrase", "\x03").ends(1)
	w.expectNoPreset()
	shown := w.onTerminal(w.addingBox()...).reply("key's file", "~/locked\n").reply("passphrase", "wrong\r").
		reply("not its passphrase.\r\n\x1b[?2004hThe key's", passphrase+"\r").ends(0)
	w.expectEcho("box")

	shown += w.programOnTerminal("sh", "-c", "warden secret rotate deploy < locked").
		reply("passphrase", passphrase+"\r").ends(0)
	w.expectEcho("box")
	expect(t, w.exit(1, w.readUserFile("locked"), "secret", "rotate", "deploy"), "has a passphrase", "no terminal")

	// A key that comes before its preset is stored as it is, and unlocked when that is added.
	w.pipe(w.readUserFile("locked"), "secret", "add", "early", "--note", "the first")
	add := adding("later", "deploy@"+w.server.Address(), "--secret", "early")
	expect(t, w.fails(add...), "has a passphrase", "no terminal")
	shown += w.onTerminal(add...).reply("passphrase", passphrase+"\r").ends(0)
	w.expectEcho("later")
	expect(t, w.ok("secret", "list"), "the first")
	expect(t, shown+w.read("audit.jsonl"), "!horse")
}

func TestAShortPasswordIsSaidToBeMasked(t *testing.T) {
	w := newSetupWorld(t)
	server := sshtest.StartFake(t, func(_, _ string, channel ssh.Channel) { sshtest.Exit(channel, 0) })
	w.writeUserFile(".ssh/known_hosts", server.KnownHost())
	add := adding("box", "deploy@"+server.Address(), "--secret", "pw")
	expect(t, w.onTerminal(add...).reply("key's file", "\n").reply("(hidden)", "admin\r").ends(0), "password is short")
	expect(t, w.ok(echoCall("box")...), "exit status 0")
	w.ok("preset", "remove", "box")
	expect(t, w.ok(add...), "password is short")
	expect(t, w.exit(1, "~/.ssh/id_ed25519", "secret", "rotate", "pw"), "a file's path")
}

func TestALargeKeyFitsEachStore(t *testing.T) {
	keychaintest.Stress(t) // To make the key takes seconds.
	w := newSetupWorld(t)
	w.openSSH("ssh-keygen", "-q", "-t", "rsa", "-b", "4096", "-N", "", "-f", "large")
	public, _, _, _, err := ssh.ParseAuthorizedKey([]byte(w.readUserFile("large.pub")))
	must(t, err)
	w.server = sshtest.StartOpenSSH(t, []ssh.PublicKey{public})
	w.writeUserFile(".ssh/known_hosts", w.server.KnownHost())
	use := func() {
		w.pipe(w.readUserFile("large"), "secret", "add", "deploy")
		w.ok(w.addingBox()...)
		w.expectEcho("box")
	}
	use()
	w.withBus().StartKeyring()
	w.env = append(w.env, "WARDEN_HOME="+filepath.Join(w.dir, "in-keychain"))
	use()
}

// startAgent starts a real ssh-agent at a path in the scratch home, with keys. It returns what stops it.
func (w *setupWorld) startAgent(name string, keys ...sshtest.Key) (socket string, stop func()) {
	socket = filepath.Join(w.dir, name)
	agent := w.command("ssh-agent", "-D", "-a", socket)
	must(w, agent.Start())
	stop = func() {
		_ = agent.Process.Kill()
		_ = agent.Wait()
	}
	w.Cleanup(stop)
	eventually(w, "the agent's socket", func() bool {
		_, err := os.Stat(socket)
		return err == nil
	})
	for _, key := range keys {
		add := w.command("env", "SSH_AUTH_SOCK="+socket, "ssh-add", "-")
		add.Stdin = strings.NewReader(key.PEM)
		must(w, add.Run())
	}
	return socket, stop
}

func TestAnAgentsKeyIsPinnedAndFoundWithNoVariable(t *testing.T) {
	w := newSetupWorld(t)
	gateKey := sshtest.NewKey(t, ssh.KeyAlgoECDSA256)
	jump := sshtest.StartOpenSSH(t, []ssh.PublicKey{gateKey.PublicKey()})
	w.writeUserFile(".ssh/known_hosts", jump.KnownHost())
	socket, stop := w.startAgent("login.sock", gateKey, w.key)
	add := adding("box", "deploy@"+w.server.Address(), "--ssh-agent", "--jump", "deploy@"+jump.Address())
	plainEnv := w.env
	w.env = append(w.env, "SSH_AUTH_SOCK="+socket)
	expect(t, w.fails(add...), fingerprintPattern(w.key.PublicKey()), "give --public-key")
	w.ok("lock")
	pinned := slices.Concat(add, []string{"--public-key", sshkey.Line(w.key.PublicKey())})
	expect(t, w.fails(pinned...), "locked")
	expect(t, jump.Log(), "!Accepted")
	w.onTerminal("unlock").ends(0)
	w.onTerminal(add...).reply("Which one", "2\n").reply("with your ssh-agent", "y\n").
		reply("Trust this key?", "y\n").ends(0)
	expect(t, w.read("audit.jsonl"), `preset\.setup.*ssh://`+jump.Address())
	w.env = plainEnv
	w.expectEcho("box")

	stop()
	expect(t, w.fails(echoCall("box")...), "ssh-agent cannot be reached")
	_, stop = w.startAgent("openssh_agent", gateKey)
	expect(t, w.fails(echoCall("box")...), "does not hold the key")
	expect(t, w.ok("doctor"), "warning +presets +box: your ssh-agent does not hold")
	stop()
	socket, _ = w.startAgent("ssh-agent.socket", w.key, gateKey)
	w.expectEcho("box")
	expect(t, w.ok("doctor"), "1 usable")
	if os.Lchown(socket, os.Getuid()+1, -1) == nil { // Only root can make it another's.
		expect(t, w.fails(echoCall("box")...), "ssh-agent cannot be reached")
	}
}

func TestATemplatesFileCausesNoLoginUntilItIsAgreedTo(t *testing.T) {
	w := newSetupWorld(t)
	w.storeKey()
	jump := sshtest.StartOpenSSH(t, []ssh.PublicKey{w.key.PublicKey()})
	w.writeUserFile("team.toml", fmt.Sprintf(
		"type = 'ssh'\nhost = '127.0.0.1'\nport = %d\nuser = 'deploy'\nsecret = 'deploy'\n"+
			"jump = [%q]\nhost_keys = [%q]\n",
		w.server.Port, "deploy@"+jump.Address(), strings.TrimSpace(jump.KnownHost())))
	fingerprint := ssh.FingerprintSHA256(w.server.HostKey)
	add := []string{"preset", "add", "box", "--template", "./team.toml", "--fingerprint", fingerprint}
	expect(t, w.fails(add...), "give --yes")
	expect(t, jump.Log(), "!Accepted")
	w.ok(append(add, "--yes")...)
}
