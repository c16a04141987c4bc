//go:build linux

package main

import (
	"fmt"
	"net"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/warden/warden/broker/kind/kindtest"
	"github.com/warden/warden/broker/kind/ssh/sshtest"
	"github.com/warden/warden/broker/kind/sshkey"
	"github.com/warden/warden/keychain/keychaintest"
	"github.com/warden/warden/preset"
)

func TestTheSSHTemplatesHaveThePublishedKeysAndAllowOnlyGit(t *testing.T) {
	w := newWorld(t)
	for name, published := range map[string][]string{
		"github-ssh": {"+DiY3wvvV6TuJJhbpZisF/zLDA0zPMSvHdkr4UvCOqU", "p2QAMXNIC1TJYWeIOttrVc98/R1BUFWu3/LiyKgUfQM"},
		"gitlab-ssh": {"eUXGGm1YGsMAS7vkcx6JOJdOGHPem5gQp4taiCfCLB8", "HbW3g8zUjNSksFbqTiUWPWg2Bq1x8xdGUrliXFzSnUw"},
	} {
		template, _ := preset.FindTemplate(name)
		var fingerprints []string
		for line := range strings.Lines(string(template.Data)) {
			if _, _, key, _, _, err := ssh.ParseKnownHosts([]byte(strings.Trim(line, " \",\n"))); err == nil {
				fingerprints = append(fingerprints, strings.TrimPrefix(ssh.FingerprintSHA256(key), "SHA256:"))
			}
		}
		if fmt.Sprint(fingerprints) != fmt.Sprint(published) {
			t.Errorf("%s has the keys %s", name, fingerprints)
		}
		remote := "git@" + strings.TrimSuffix(name, "-ssh") + ".com:Acme/Shop.git"
		expect(t, w.ok("preset", "add", name, "--scope", remote, "--push-refs", "feature/.*"),
			"narrowed to acme/shop", "list refs unasked", "!Warning")
		expect(t, w.serve().tool("ssh_exec", `{"preset":"`+name+`","command":"id"}`), "command_not_allowed")
	}
	expect(t, w.ok("preset", "add", "wide", "--template", "github-ssh", "--push-refs", "a",
		"--allowed-commands", "git .*"), "Warning: preset wide has allowed_commands .* push_refs do not limit")
}

func TestAnSSHTemplateServesYourOwnForgeAndKeepsItInAnUpgrade(t *testing.T) {
	w := newSSHWorld(t)
	port := strconv.Itoa(w.sshd.Port)
	w.write("known_hosts", "[127.0.0.1]:"+port+" "+sshkey.Line(w.sshd.HostKey)+"\n")
	w.ok("preset", "add", "own", "--template", "gitlab-ssh", "--host", "127.0.0.1", "--port", port,
		"--user", sshtest.User, "--secret", "deploy", "--known-hosts", w.home+"/known_hosts",
		"--scope", "acme", "--push-refs", "main", "--approval", "auto", "--confirm-auto")
	before := w.read("presets/own.toml")
	w.ok("preset", "upgrade", "own")
	if after := w.read("presets/own.toml"); after != before {
		t.Errorf("the upgrade made it:\n%s", after)
	}
	expect(t, before, "!gitlab.com ssh-")

	w.succeeds("git", "init", "-q", "--bare", w.sshd.Home+"/acme/app.git")
	out := answerYes(w.world).asks(`git clone -q deploy@127.0.0.1:acme/app.git; cd app; commit
		git push origin HEAD:main`, "Push to acme/app.git: create refs/heads/main")
	expect(t, out, "exit status 0$")
}

func TestAnSSHPresetForGitComesBeforeAnHTTPSOne(t *testing.T) {
	w := newSSHWorld(t)
	f := newForge(w.world, "gitlab-git", "key", "--approval", "auto", "--confirm-auto")
	keys := strings.Replace(w.sshd.Keys(), sshtest.User, "git", 1)
	w.addPreset("ssh", keys+"secret = 'deploy'\nalias = 'example.com'\napproval = 'auto'\n"+gitOverSSH)
	script := `git ls-remote --get-url git@example.com:a/b; git ls-remote --get-url ssh://git@example.com:222/a/b`
	expect(t, f.asks(script+"; ssh git@example.com git-lfs-authenticate /a/b upload"),
		`^git@example.com:a/b\nhttps://example.com/a/b\n\{"href":"https://example.com/a/b.git/info/lfs"\}`)
	expect(t, w.sh("--no-sandbox", script), `(?m)^https://example.com/a/b\nhttps://example.com/a/b\n`)
	if count := w.sshd.Connections.Load(); count != 0 {
		t.Errorf("the server had %d connections", count)
	}
}

const giteaSSH = `START_SSH_SERVER = true
BUILTIN_SSH_SERVER_USER = git
SSH_LISTEN_HOST = 127.0.0.1
SSH_PORT = %d
SSH_SERVER_HOST_KEYS = %s/host_key
SSH_ROOT_PATH = %[2]s
LFS_ALLOW_PURE_SSH = true
[repository]
ENABLE_PUSH_CREATE_USER = true
[server]`

// newGiteaSSHForge has a real Gitea with an empty dev/app, and a preset for its own SSH server under the name
// example.com. Its web side has that name too, and the secret gitea_token, but no preset.
func newGiteaSSHForge(t *testing.T) *forge {
	t.Helper()
	keychaintest.Stress(t)
	w := newWorld(t)
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, free.Close())
	port := free.Addr().(*net.TCPAddr).Port
	hostKey := sshtest.NewKey(t, ssh.KeyAlgoED25519)
	dir := w.TempDir()
	w.writePath(dir+"/host_key", hostKey.PEM)
	baseURL, giteaToken := startGiteaWith(w, fmt.Sprintf(giteaSSH, port, dir))
	target, _ := url.Parse(baseURL)
	w.behindTLS(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.SetXForwarded()
		r.Out.Host = r.In.Host
	}})
	w.pipe(giteaToken, "secret", "add", "gitea_token")

	key := sshtest.NewKey(t, ssh.KeyAlgoED25519)
	w.pipe(strings.TrimSpace(key.PEM), "secret", "add", "deploy")
	for path, body := range map[string]string{
		"repos": `{"name":"app","private":true}`, "keys": `{"title":"a","key":"` + sshkey.Line(key.PublicKey()) + `"}`,
	} {
		w.succeeds("curl", "-fsS", "-H", "Authorization: token "+giteaToken, "--json", body,
			baseURL+"/api/v1/user/"+path)
	}
	kindtest.OpenHome(t, w.home, kinds).Add("ssh", fmt.Sprintf("version = 1\ntype = 'ssh'\nhost = '127.0.0.1'\n"+
		"port = %d\nuser = 'git'\nalias = 'example.com'\nhost_keys = ['[127.0.0.1]:%[1]d %s']\nsecret = 'deploy'\n%s",
		port, sshkey.Line(hostKey.PublicKey()), gitOverSSH))
	return answerYes(w)
}

func TestGitOverGiteasSSH(t *testing.T) {
	f := newGiteaSSHForge(t)
	f.pushesOverSSHAskByRef("git@example.com:dev/app.git")

	// This Gitea makes a repository as soon as a push to it begins.
	f.write("no", "")
	out := f.asks("git push git@example.com:dev/new.git main || git push git@example.com:dev/new.git main",
		"Begin a push to dev/new.git", "Begin a push to dev/new.git")
	expect(t, out, "warden: approval_denied")
}

func TestLFSWithAnSSHRemoteAtGitea(t *testing.T) {
	f := newGiteaSSHForge(t)
	keychaintest.Need(t, "git-lfs")
	f.succeeds("git", "lfs", "install", "--skip-repo")
	out := f.asks(`git init -q a; cd a; git lfs install --local; git lfs track '*.bin'
		git remote add origin git@example.com:dev/app.git
		head -c 2000000 /dev/urandom >big.bin; commit; git push origin main`)
	expect(t, out, "LFS needs a preset for git over HTTPS", "exit status 1$")

	f.ok("preset", "add", "gitea-git", "--base-url", "https://example.com")
	out = f.asks(`cd a; git lfs install --local >/dev/null; git push origin main; cd ..
		git clone -q git@example.com:dev/app.git b; cmp a/big.bin b/big.bin`,
		"Upload 1 LFS object ", `"preset":"ssh".*create refs/heads/main`, "Fetch from dev/app.git", `"read":true`)
	expect(t, out, "!warden:", "exit status 0$")
}
