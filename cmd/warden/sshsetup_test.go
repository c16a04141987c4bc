//go:build linux

package main

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/warden/warden/broker/kind/ssh/sshtest"
	"github.com/warden/warden/broker/kind/sshkey"
	"github.com/warden/warden/keychain/keychaintest"
)

// A setupWorld has a real server, and a key for it that Warden does not have yet.
type setupWorld struct {
	*world
	server *sshtest.OpenSSH
	key    sshtest.Key
}

func newSetupWorld(t *testing.T) *setupWorld {
	keychaintest.Need(t, "ssh", "ssh-keygen", "ssh-agent", "ssh-add")
	w := &setupWorld{world: bareWorld(t), key: sshtest.NewKey(t, ssh.KeyAlgoED25519)}
	// No agent of the real user's can be found there.
	w.env = append(w.env, "XDG_RUNTIME_DIR="+w.dir)
	w.ok("init", "--store", "file")
	w.server = sshtest.StartOpenSSH(t, []ssh.PublicKey{w.key.PublicKey()})
	return w
}

func (w *setupWorld) storeKey() { w.pipe(w.key.PEM, "secret", "add", "deploy") }

// adding returns the arguments that add a preset which lets "echo hi" go unasked.
func adding(name, host string, more ...string) []string {
	return slices.Concat([]string{
		"preset", "add", name, "--type", "ssh", "--host", host,
		"--allowed-commands", "echo hi", "--approval", "auto", "--confirm-auto",
	}, more)
}

func (w *setupWorld) addingBox(more ...string) []string {
	return adding("box", "deploy@"+w.server.Address(), append(more, "--secret", "deploy")...)
}

func echoCall(name string) []string {
	return []string{"call", name, "ssh_exec", `{"command":"echo hi"}`}
}

func (w *setupWorld) expectEcho(name string) {
	w.Helper()
	expect(w, w.ok(echoCall(name)...), "(?m)^hi$")
}

func (w *setupWorld) expectNoPreset() {
	w.Helper()
	expect(w, w.ok("preset", "list"), "No presets")
}

func fingerprintPattern(key ssh.PublicKey) string {
	return regexp.QuoteMeta(ssh.FingerprintSHA256(key))
}

func aliasFor(name string, server *sshtest.OpenSSH, more string) string {
	return fmt.Sprintf("Host %s\n HostName 127.0.0.1\n Port %d\n User deploy\n%s\n", name, server.Port, more)
}

func TestAHostKeyIsNeverAcceptedSilently(t *testing.T) {
	w := newSetupWorld(t)
	w.storeKey()
	expect(t, w.fails(w.addingBox()...), fingerprintPattern(w.server.HostKey), "on a terminal", "--fingerprint")
	expect(t, w.fails(w.addingBox("--fingerprint", ssh.FingerprintSHA256(w.key.PublicKey()))...), "another machine")
	w.onTerminal(w.addingBox()...).reply("Trust this key?", "\n").ends(1)
	w.expectNoPreset()
	expect(t, w.server.Log(), "!"+sshtest.User)

	got := w.onTerminal(w.addingBox()...).reply("Trust this key?", "y\n").ends(0)
	expect(t, got, "ssh://127.0.0.1:", "allows commands that fit echo hi", "Next: ")
	w.expectEcho("box")
}

func TestAHostKeyComesFromKnownHosts(t *testing.T) {
	w := newSetupWorld(t)
	w.storeKey()
	name := knownhosts.Normalize(w.server.Address())
	key := sshkey.Line(w.server.HostKey)
	authority := sshtest.NewKey(t, ssh.KeyAlgoED25519)
	w.server.Trust(authority, "127.0.0.1")
	vouched := "@cert-authority 127.* " + sshkey.Line(authority.PublicKey()) + "\n"
	for _, lines := range []string{
		knownhosts.HashHostname(name) + " " + key + "\n",
		fmt.Sprintf("\ufeff[127.*]:%d %s a long comment of words\r\ndamaged\r\n", w.server.Port, key),
		"127.0.0.1 " + key,
		vouched,
	} {
		w.writeUserFile(".ssh/known_hosts", lines)
		w.ok(w.addingBox()...)
		w.expectEcho("box")
		w.ok("preset", "remove", "box")
	}
	for _, lines := range []string{name + " " + key + "\n", vouched} {
		w.writeUserFile("own_hosts", lines+"@revoked * "+key)
		expect(t, w.fails(w.addingBox("--known-hosts", "own_hosts")...), "which is revoked")
	}
}

func TestAnAliasBringsItsJumpHostAndItsKey(t *testing.T) {
	w := newSetupWorld(t)
	jump := sshtest.StartOpenSSH(t, []ssh.PublicKey{w.key.PublicKey()})
	w.writeUserFile(".ssh/work key", w.key.PEM)
	w.writeUserFile(".ssh/gate_hosts", "gatekey "+sshkey.Line(jump.HostKey))
	w.writeUserFile(".ssh/config", aliasFor("Web", w.server, "ProxyJump gate")+
		aliasFor("gate", jump, "HostKeyAlias gatekey\nUserKnownHostsFile "+w.dir+"/.ssh/gate_hosts")+
		"Host *\n IdentityFile \"~/.ssh/work key\"\n")
	w.onTerminal(adding("box", "Web", "--secret", "deploy")...).reply("work key as secret deploy?", "y\n").
		reply("must log in to deploy@"+jump.Address(), "y\n").reply("Trust this key?", "y\n").ends(0)
	expect(t, w.read("presets/box.toml"), `alias = "web"`, `jump = \["deploy@`+jump.Address())
	expect(t, w.ok("audit"), "preset.setup")
	must(t, os.RemoveAll(w.dir+"/.ssh"))
	w.expectEcho("box")
	expect(t, w.ok("secret", "list"), "ssh://"+jump.Address(), "ssh://"+w.server.Address())
}

func TestAFingerprintMustFitAHostOnTheWay(t *testing.T) {
	w := newSetupWorld(t)
	w.storeKey()
	jump := sshtest.StartOpenSSH(t, []ssh.PublicKey{w.key.PublicKey()})
	through := func(key ssh.PublicKey) []string {
		return w.addingBox("--jump", "deploy@"+jump.Address(), "--fingerprint", ssh.FingerprintSHA256(key))
	}
	w.writeUserFile(".ssh/known_hosts", jump.KnownHost()+"\n"+w.server.KnownHost())
	expect(t, w.fails(through(w.key.PublicKey())...), "no host shows")
	// known_hosts is now out of date for the server, and still good for the jump host.
	w.ok(through(w.server.ReplaceHostKey())...)
	w.expectEcho("box")
}

func TestWhatAnAliasCannotBringIsNamed(t *testing.T) {
	w := newSetupWorld(t)
	w.storeKey()
	w.writeUserFile(".ssh/config", aliasFor("piped", w.server, "ProxyCommand false")+
		aliasFor("gate", w.server, "IdentityFile ~/gate")+aliasFor("behind", w.server, "ProxyJump gate")+
		aliasFor("one", w.server, "ProxyJump two")+"Host two\n ProxyJump one\n")
	for host, want := range map[string]string{
		"piped":             "by a ProxyCommand",
		"behind":            "another key for the jump host gate",
		"one":               "or a loop",
		"-oProxyCommand=id": "--host: must be",
		"me:hunter2@box":    "--host: must be",
	} {
		expect(t, w.fails(adding("box", host, "--secret", "deploy")...), want, "!hunter2")
	}
	w.expectNoPreset()
	w.ok(adding("box", "piped", "--secret", "deploy", "--jump", "",
		"--fingerprint", ssh.FingerprintSHA256(w.server.HostKey))...)
	w.expectEcho("box")
}

func TestAChangedHostKeyIsAcceptedInOneStep(t *testing.T) {
	w := newSetupWorld(t)
	w.storeKey()
	w.ok(w.addingBox("--fingerprint", ssh.FingerprintSHA256(w.server.HostKey))...)
	expect(t, w.ok("preset", "trust", "box"), "still hold")
	changed := w.server.ReplaceHostKey()
	expect(t, w.fails(echoCall("box")...), "host_key_changed")
	expect(t, w.fails("preset", "trust", "box"),
		"confirmed: .*"+fingerprintPattern(w.server.HostKey), "now shown: .*"+fingerprintPattern(changed))
	w.fails(echoCall("box")...)
	w.onTerminal("preset", "trust", "box").reply("Trust this key?", "y\n").ends(0)
	w.expectEcho("box")
	expect(t, w.read("presets/box.toml"), "!"+regexp.QuoteMeta(sshkey.Line(w.server.HostKey)))
}

func TestAnUpgradeKeepsWhatTheSetupFound(t *testing.T) {
	w := newSetupWorld(t)
	w.storeKey()
	const template = "version = 1\ntype = 'ssh'\nhost = 'web'\nsecret = 'deploy'\nallowed_commands = ['%s']\n"
	w.writeUserFile("team.toml", fmt.Sprintf(template, "true"))
	w.writeUserFile(".ssh/config", aliasFor("web", w.server, "")+"Host prod\n HostName localhost\n")
	w.writeUserFile(".ssh/known_hosts",
		fmt.Sprintf("[localhost]:%d,%s\n", w.server.Port, w.server.KnownHost()))
	w.ok("preset", "add", "box", "--template", "./team.toml", "--env-host", "prod=prod", "--approval", "auto",
		"--confirm-auto")
	w.writeUserFile("team.toml", fmt.Sprintf(template, "echo hi"))
	w.ok("preset", "upgrade", "--yes", "--confirm-auto")
	expect(t, w.read("presets/box.toml"), `host = "localhost"`, `host = "127.0.0.1"`)
	expect(t, w.ok(append(echoCall("box"), "--env", "prod")...), "(?m)^hi$")
}

func TestATemplateBringsItsHostKeysAndSaysWhichKeyItNeeds(t *testing.T) {
	w := newSetupWorld(t)
	w.env = append(w.env, "HTTPS_PROXY="+w.api.URL) // Even by a fault, nothing reaches the template's host.
	w.writeUserFile(".ssh/id_ed25519", w.key.PEM)
	got := w.onTerminal("preset", "add", "github-ssh", "--approval", "prompt").reply("Store the key in", "y\n").ends(0)
	expect(t, got, "It needs a private key", "taken from the template", "bound to ssh://github.com:22")
	w.expectSent(0)
}

func TestAnSSHPresetReadsWellInEachCommand(t *testing.T) {
	w := newSetupWorld(t)
	w.storeKey()
	w.writeUserFile(".ssh/known_hosts", w.server.KnownHost())
	add := []string{"preset", "add", "--type", "ssh", "--host", "deploy@" + w.server.Address(), "--secret", "deploy"}
	w.ok(append(add, "none", "--allowed-commands", "")...)
	expect(t, w.ok("preset", "show", "none"), `allowed_commands = \[\]`)
	expect(t, w.onTerminal(append(add, "any")...).ends(0), "Each one asks you", "!reads go out")
	expect(t, w.ok("preset", "test", "any", "ssh_exec", `{"command":"id; id"}`), "admitted: id; id", "is asked")
	expect(t, w.ok("preset", "add", "--help"), `(?s)Flags for --type http:.*--base-url.*--type ssh:.*--known-hosts`)
	expect(t, w.fails("preset", "add", "github-read", "--known-hosts", "x"), "--known-hosts: is not for")

	expect(t, w.fails("preset", "add", "x", "--host", "example.com"), "--host: is for --type ssh")
	w.ok(append(add, "long", "--read-commands", "seq .*", "--approval", "auto-reads", "--confirm-auto")...)
	s := w.serve()
	readOn := regexp.MustCompile(`no new request: (\{.*\})\]`)
	cut := readOn.FindStringSubmatch(s.tool("ssh_exec", `{"preset":"long","command":"seq 10000"}`))
	if cut == nil {
		t.Fatal("the result was not cut")
	}
	expect(t, s.tool("ssh_exec", cut[1]), "\n10000\n")
}
