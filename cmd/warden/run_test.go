//go:build linux

package main

import (
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/warden/warden/keychain/keychaintest"
)

// inProject returns `warden run FLAGS -- bash -c script`, in a project's folder.
func (w *world) inProject(flags, script string) *exec.Cmd {
	w.Helper()
	keychaintest.Need(w, "bwrap", "bash", "curl")
	cmd := w.command("warden", append(strings.Fields("run "+flags), "--", "bash", "-c", script)...)
	cmd.Dir = filepath.Join(w.dir, "project")
	if strings.Contains(flags, "--no-sandbox") {
		// Such a run has a temporary folder, which it cannot remove if the test kills it.
		cmd.Env = append(slices.Clip(cmd.Env), "TMPDIR="+w.dir)
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // This keeps it away from the tester's group and terminal.
	if w.isNeverRoot && os.Getuid() == 0 {
		cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{ContainerID: 1000, HostID: 0, Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{ContainerID: 1000, HostID: os.Getgid(), Size: 1}}
	}
	must(w, os.MkdirAll(cmd.Dir, 0o700))
	return cmd
}

// sh returns what script printed, and how it ended.
func (w *world) sh(flags, script string) string {
	w.Helper()
	cmd := w.inProject(flags, script)
	out, _ := cmd.CombinedOutput()
	return fmt.Sprint(openingLines.ReplaceAllString(string(out), ""), "\n", cmd.ProcessState)
}

// openingLines are what every run in a sandbox begins with. The tests of the view look at them.
var openingLines = regexp.MustCompile(`(?m)^(Sandbox for |Also hidden: ).*\n`)

// behindProxy makes a local proxy Warden's only way out. route returns the local address that stands for a host and
// port, or "" to refuse it.
func (w *world) behindProxy(route func(address string) string) {
	proxy := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		local := route(r.Host)
		if local == "" {
			rw.WriteHeader(http.StatusBadGateway)
			return
		}
		far, err := net.Dial("tcp", local)
		if err != nil {
			rw.WriteHeader(http.StatusBadGateway)
			return
		}
		defer far.Close()
		near, _, _ := http.NewResponseController(rw).Hijack()
		defer near.Close()
		fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() {
			_, _ = io.Copy(far, near)
			_ = far.Close()
		}()
		_, _ = io.Copy(near, far)
	}))
	w.Cleanup(proxy.Close)
	w.ok("config", "set", "proxy", proxy.URL)
}

// behindTLS serves handler as https://example.com and https://other.example.com. No other host can be reached.
func (w *world) behindTLS(handler http.Handler) {
	secure := httptest.NewTLSServer(handler)
	w.Cleanup(secure.Close)
	w.behindProxy(func(address string) string {
		if !strings.HasSuffix(address, "example.com:443") {
			return ""
		}
		return secure.Listener.Addr().String()
	})
	w.write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})))
	w.ok("config", "set", "ca_file", filepath.Join(w.home, "ca.pem"))
}

func TestRealToolsWorkOnGiteaWithoutTheToken(t *testing.T) {
	keychaintest.Stress(t)
	w := newWorld(t)
	keychaintest.Need(t, "gh", "python3", "node")
	if exec.Command("node", "-e", "process.exit(parseInt(process.versions.node) < 24 ? 1 : 0)").Run() != nil {
		keychaintest.Missing(t, "Node.js reads the proxy's variables from version 24 on")
	}
	baseURL, giteaToken := startGitea(w)
	target, _ := url.Parse(baseURL)
	w.behindTLS(httputil.NewSingleHostReverseProxy(target))
	w.pipe(giteaToken, "secret", "add", "gitea_token")
	w.ok("preset", "add", "git", "--template", "gitea-git", "--base-url", "https://example.com",
		"--approval", "auto", "--confirm-auto")
	w.ok("preset", "add", "api", "--base-url", "https://example.com/api/v1", "--auth-bearer", "gitea_token",
		"--token-env", "GH_ENTERPRISE_TOKEN", "--allowed-paths", "/user(/repos)?", "--allowed-methods", "GET,POST",
		"--approval", "auto", "--confirm-auto")
	w.ok("call", "api", "POST", "/user/repos", "-d", `{"name":"app","private":true,"auto_init":true}`)
	w.env = append(w.env, "GH_ENTERPRISE_TOKEN=a-real-one", "GH_NO_UPDATE_NOTIFIER=1", "GH_TELEMETRY=0")

	for _, flags := range []string{"--only-presets", "--only-presets --no-sandbox"} {
		out := w.sh(flags, `set -e; u=https://example.com/api/v1/user; env
			curl -fsS $u; gh api $u
			node -e 'fetch(process.argv[1]).then(r => r.text()).then(console.log)' $u
			python3 -c 'import sys, urllib.request; print(urllib.request.urlopen(sys.argv[1]).read())' $u
			curl -si https://example.com/api/v1/admin/users`)
		expect(t, out, `(?s)("login":"dev".*){4}403 Forbidden.*warden: path_not_allowed: preset api`,
			"GH_ENTERPRISE_TOKEN=warden-placeholder", "!a-real-one", "!"+giteaToken, "exit status 0$")
	}

	const commitAndPush = `git clone -q https://example.com/dev/app.git && cd app &&
		head -c 3000000 /dev/urandom >big && git add big &&
		git -c user.name=dev -c user.email=dev@example.test commit -q -m big && git push`
	expect(t, w.sh("", commitAndPush), "remote rejected.*warden: approval_pending", "exit status 1")
	w.approveBy("cat >>asked; until rm go; do sleep 0.05; done")
	pushed := make(chan string)
	go func() { pushed <- w.sh("", "cd app && git push && git ls-remote origin main && git rev-parse HEAD") }()
	w.awaitPending(1)
	expect(t, w.ok("pending"), "run bash +git +- +POST /dev/app.git/git-receive-pack")
	w.write("go", "")
	heads := regexp.MustCompile(`\b[0-9a-f]{40}\b`).FindAllString(<-pushed, -1)
	if len(heads) != 2 || heads[0] != heads[1] || strings.Count(w.read("asked"), "\n") != 1 {
		t.Error(heads, w.read("asked"))
	}
}

func TestWhichPresetServesARequest(t *testing.T) {
	w := newWorld(t)
	w.preset("a-asks", "prompt")
	w.preset("b-free", "auto", "--denied-paths", "/asks")
	w.preset("c-deep", "auto", "--base-url", w.api.URL+"/v2")
	script := "for path in a v2/a asks; do curl -s " + w.api.URL + "/$path; done"
	w.sh("", script)
	expect(t, w.ok("audit", "--last", "3"), "(?s)b-free +auto.*c-deep +auto.*a-asks +pending")
	expect(t, w.sh("--preset a-asks", script+"; warden call b-free GET /a"), "!ok /", "unknown_preset")

	w.ok("preset", "add", "anthropic")
	w.writeUserFile("project/claude", "#!/bin/sh\necho key=$ANTHROPIC_API_KEY")
	must(t, os.Chmod(w.dir+"/project/claude", 0o700))
	w.env = append(w.env, "ANTHROPIC_API_KEY=its-own")
	agent := w.dir + "/project/claude"
	expect(t, w.ok("run", "--workdir", w.dir+"/project", agent), "key=its-own")
	expect(t, w.ok("run", "--workdir", w.dir+"/project", "--preset", "anthropic", agent), "key=warden-placeholder")
}

func TestTheTokenOfAPresetThatIsLeftOutIsNotInherited(t *testing.T) {
	w := newWorld(t)
	w.preset("used", "auto", "--token-env", "USED_TOKEN")
	w.preset("other", "auto", "--token-env", "OTHER_TOKEN")
	w.env = append(w.env, "USED_TOKEN="+token, "OTHER_TOKEN="+token)
	expect(t, w.sh("--preset used", "env"), "USED_TOKEN=warden-placeholder", "!OTHER_TOKEN", "!canary")
}

func TestTunnels(t *testing.T) {
	w := newWorld(t)
	w.behindTLS(w)
	const other = "curl -sS https://other.example.com/a"
	expect(t, w.sh("", other), "ok /a")
	expect(t, w.last().Header.Get("Authorization"), "^$")
	expect(t, w.ok("audit", "--last", "1"), "tunnel +- +auto +ok +other.example.com:443")
	expect(t, w.sh("--only-presets", other), "--allow-host other.example.com:443 would", "access denied")
	expect(t, w.sh("--only-presets --no-sandbox", other), "--allow-host other.example.com:443 would", "403")
	expect(t, w.sh("--only-presets --allow-host *.example.com", other), "ok /a")

	// The test's own API stands for a service on the host's loopback.
	local := "curl -sS --noproxy '' " + w.api.URL + "/local"
	expect(t, w.sh("--no-sandbox", local), "host_not_allowed", "!ok /")
	expect(t, w.sh("", local), "exit status 7$", "!ok /")
	expect(t, w.sh("--allow-host "+w.api.Listener.Addr().String(), local), "ok /local")

	expect(t, w.sh("", "warden lock; "+other), "only `warden mcp` and `warden call` work", "ok /a")
	w.ok("lock")
	expect(t, w.sh("", other), "connections are refused: .*locked", "access denied")
	expect(t, w.sh("--no-sandbox", other), "403")
}
