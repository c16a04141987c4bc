//go:build linux

package main

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warden/warden/keychain/keychaintest"
)

// giteaConfig takes a folder, a port and further settings of the server.
const giteaConfig = `I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
WORK_PATH = %s
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %d
ROOT_URL = http://127.0.0.1:%[2]d/
%[3]s
OFFLINE_MODE = true
LFS_START_SERVER = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
`

// startGitea starts a real Gitea on the loopback, and returns a token of its user "dev".
func startGitea(w *world) (baseURL, token string) { return startGiteaWith(w, "DISABLE_SSH = true") }

func startGiteaWith(w *world, settings string) (baseURL, token string) {
	keychaintest.Need(w, "gitea", "git")
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(w, err)
	must(w, free.Close())
	dir := w.TempDir()
	config := filepath.Join(dir, "app.ini")
	w.writePath(config, fmt.Sprintf(giteaConfig, dir, free.Addr().(*net.TCPAddr).Port, settings))
	gitea := func(line string) string {
		out, err := w.command("gitea", append([]string{"-c", config}, strings.Fields(line)...)...).CombinedOutput()
		if err != nil {
			w.Fatalf("gitea %s: %v: %s", line, err, out)
		}
		return string(out)
	}
	gitea("migrate")
	gitea("admin user create --username dev --password not-a-real-one --email dev@example.test " +
		"--must-change-password=false")
	words := strings.Fields(gitea("admin user generate-access-token --username dev --scopes all --raw"))
	token = words[len(words)-1]

	keychaintest.Start(w, w.command("gitea", "-c", config, "web"))
	baseURL = "http://" + free.Addr().String()
	eventually(w, "Gitea", func() bool {
		response, err := http.Get(baseURL + "/api/healthz")
		return err == nil && response.Body.Close() == nil
	})
	return baseURL, token
}

// needNode returns the folder of the clients that are written in JavaScript.
func needNode(t *testing.T) string {
	t.Helper()
	keychaintest.Need(t, "node")
	dir, err := filepath.Abs("testdata/tsclient")
	must(t, err)
	if _, err := os.Stat(dir + "/node_modules"); err != nil {
		keychaintest.Missing(t, "the JavaScript clients are not installed: run npm ci in "+dir)
	}
	if exec.Command("node", "-e", "process.exit(parseInt(process.versions.node) < 22 ? 1 : 0)").Run() != nil {
		keychaintest.Missing(t, "the JavaScript clients need Node.js 22")
	}
	return dir
}

// succeeds runs a program other than warden, expects it to exit with 0, and returns all that it printed.
func (w *world) succeeds(name string, args ...string) string {
	w.Helper()
	out, err := w.command(name, args...).CombinedOutput()
	if err != nil {
		w.Fatalf("%s: %v:\n%s", name, err, out)
	}
	return string(out)
}

// This is the whole job on real parts: gnome-keyring, Gitea, and a client that strips the environment.
func TestTypeScriptClientCallsGitea(t *testing.T) {
	keychaintest.Stress(t)
	w := bareWorld(t)
	keychaintest.Need(t, "bwrap")
	clients := needNode(t)
	bus := w.withBus()
	bus.StartKeyring()
	baseURL, giteaToken := startGitea(w)
	w.pipe(giteaToken+"\n", "secret", "add", "gitea")
	w.ok("preset", "add", "me", "--type", "http", "--base-url", baseURL+"/api/v1", "--auth-bearer", "gitea",
		"--allowed-methods", "GET", "--allowed-paths", "/user", "--approval", "auto", "--confirm-auto")

	// Only in this mount namespace is the private bus at the standard place.
	runtimeDir := fmt.Sprint("/run/user/", os.Getuid())
	out := w.succeeds("bwrap", "--dev-bind", "/", "/", "--tmpfs", "/run", "--bind", bus.Dir, runtimeDir,
		"node", clients+"/client.js", `{"preset":"me","path":"/user"}`, "warden", "mcp")
	expect(t, out, "^list_presets proxy_http\nHTTP 200 OK\n", `"login":"dev"`, "!"+giteaToken)
	expect(t, w.ok("audit", "--last", "1"), "typescript-sdk +proxy_http +me +auto +200 +GET /user")
}

func TestOtherClientsReachTheDaemon(t *testing.T) {
	keychaintest.Stress(t)
	w := newWorld(t)
	clients := needNode(t)
	w.preset("api", "auto")
	key := w.key("ci", "--all-presets")
	endpoint := w.daemon().url + "/mcp"
	callThrough := func(server ...string) {
		t.Helper()
		args := append([]string{clients + "/client.js", `{"preset":"api","path":"/a"}`}, server...)
		expect(t, w.succeeds("node", args...), "(?s)^list_presets proxy_http\nHTTP 200 OK\n.*ok /a\n$")
	}
	callThrough(endpoint, key)
	mcpRemote := clients + "/node_modules/.bin/mcp-remote"
	callThrough(mcpRemote, endpoint, "--header", "X-Api-Key:"+key, "--transport", "http-only")
}

func TestTheDaemonPassesTheConformanceSuite(t *testing.T) {
	keychaintest.Stress(t)
	w := newWorld(t)
	conformance := needNode(t) + "/node_modules/.bin/conformance"
	w.preset("api", "auto")
	// The suite cannot send a key, so a proxy adds it, and passes Host and Origin on as they are.
	target, err := url.Parse(w.daemon().url)
	must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport = keyed(w.key("ci", "--all-presets"))
	front := httptest.NewServer(proxy)
	defer front.Close()
	scenarios := []string{
		"server-initialize", "ping", "tools-list", "server-sse-multiple-streams", "dns-rebinding-protection",
	}
	for _, scenario := range scenarios {
		expect(t, w.succeeds(conformance, "server", "--url", front.URL+"/mcp", "--scenario", scenario), " 0 failed")
	}
}
