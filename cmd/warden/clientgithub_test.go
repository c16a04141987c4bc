//go:build linux

package main

import (
	"bufio"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warden/warden/keychain/keychaintest"
)

// mockHosts serves handler on the loopback under the names of hosts. No other host can be reached.
func (w *world) mockHosts(handler http.Handler, hosts ...string) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	must(w, err)
	template := &x509.Certificate{DNSNames: hosts, NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(w, err)
	secure := httptest.NewUnstartedServer(handler)
	secure.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}}}
	secure.StartTLS()
	w.Cleanup(secure.Close)
	w.behindProxy(func(address string) string {
		if !slices.Contains(hosts, strings.TrimSuffix(address, ":443")) {
			return ""
		}
		return secure.Listener.Addr().String()
	})
	w.write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})))
	w.ok("config", "set", "ca_file", filepath.Join(w.home, "ca.pem"))
}

// pinnedSDKs returns the folder with the pinned packages and the programs that use them.
func (w *world) pinnedSDKs() string {
	keychaintest.Need(w, "node")
	dir, err := filepath.Abs("testdata/sdks")
	must(w, err)
	if _, err := os.Stat(dir + "/node_modules/@octokit/graphql-schema"); err != nil {
		keychaintest.Missing(w, "run npm ci in "+dir)
	}
	return dir
}

// startNodeMock starts a server that prints its port, and returns a handler that leads to it.
func (w *world) startNodeMock(name string) http.Handler {
	cmd := w.command("node", filepath.Join(w.pinnedSDKs(), name))
	cmd.Stderr = os.Stderr
	stdout, err := cmd.StdoutPipe()
	must(w, err)
	keychaintest.Start(w, cmd)
	port, err := bufio.NewReader(stdout).ReadString('\n')
	must(w, err)
	return httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "127.0.0.1:" + strings.TrimSpace(port)})
}

// mockGitHub serves the API, and the repository acme/app to git.
func (w *world) mockGitHub() {
	const makeRepository = `git init -q -b main acme/app.git && cd acme/app.git && echo hi >README.md && git add . &&
		git -c user.name=dev -c user.email=dev@example.test commit -q -m first && git branch fix`
	must(w, w.command("sh", "-c", makeRepository).Run())
	git, err := exec.LookPath("git")
	must(w, err)
	w.routes.Handle("github.com/", &cgi.Handler{
		Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + w.dir, "GIT_HTTP_EXPORT_ALL=1"},
	})
	api := w.startNodeMock("github-mock.js")
	hosts := []string{"api.github.com", "uploads.github.com", "objects.githubusercontent.com"}
	for _, host := range hosts {
		w.routes.Handle(host+"/", api)
	}
	w.mockHosts(w, append(hosts, "github.com")...)
}

func TestGhWorksWithGitHubsTemplates(t *testing.T) {
	keychaintest.Stress(t)
	keychaintest.Need(t, "gh", "git")
	for template, passing := range map[string][]string{"github-read": {"read"}, "github-write": {"read", "write"}} {
		t.Run(template, func(t *testing.T) {
			w := newWorld(t)
			w.mockGitHub()
			w.approveBy("true")
			w.pipe(token, "secret", "add", "gh_pat")
			w.ok("preset", "add", template)
			w.ok("preset", "add", "github-git")
			if template == "github-write" {
				w.ok("preset", "add", "github-upload")
			}
			w.env = append(w.env, "GH_NO_UPDATE_NOTIFIER=1", "GH_TELEMETRY=0")
			expect(t, w.sh("--only-presets", "gh repo clone acme/app"), "exit status 0$")
			w.runGhCommands(passing)
		})
	}
}

// runGhCommands expects the commands whose first word is in passing to work, and the others to fail with a reason.
func (w *world) runGhCommands(passing []string) {
	var commands []string
	script := "cd app\n"
	for line := range strings.Lines(w.readPath("testdata/sdks/gh-commands.txt")) {
		if line[0] != '#' {
			_, command, _ := strings.Cut(strings.TrimSpace(line), " ")
			commands = append(commands, line)
			script += fmt.Sprintf("echo @@@; gh %s; echo status=$?\n", command)
		}
	}
	outputs := strings.Split(w.sh("--only-presets", script), "@@@\n")[1:]
	if len(outputs) != len(commands) {
		w.Fatalf("%d of %d commands ran", len(outputs), len(commands))
	}
	for i, out := range outputs {
		group, _, _ := strings.Cut(commands[i], " ")
		wantsSuccess := slices.Contains(passing, group)
		succeeded := strings.Contains(out, "status=0\n")
		hasReason := strings.Contains(out, "warden: ")
		if succeeded != wantsSuccess || hasReason == wantsSuccess || strings.Contains(out, "CANARY") {
			w.Errorf("%s%.500s", commands[i], out)
		}
	}
}

func TestLinearsSDKWorksWithItsTemplate(t *testing.T) {
	keychaintest.Stress(t)
	w := newWorld(t)
	w.mockHosts(w.startNodeMock("linear-mock.js"), "api.linear.app")
	w.approveBy("true")
	w.pipe(token, "secret", "add", "linear_key")
	w.ok("preset", "add", "linear")
	dir := w.pinnedSDKs()
	out := w.sh("--only-presets --read "+dir, "node "+dir+"/linear.js")
	expect(t, out, "!FAILED", "!CANARY", `calendarHash is \[redacted\]`,
		"(?i)warden: graphql_not_allowed: .*issueDelete", "exit status 0$")
}
