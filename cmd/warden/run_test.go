//go:build linux

package main

import (
	"bufio"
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
	"strconv"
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
	cmd.Dir, cmd.SysProcAttr = filepath.Join(w.dir, "project"), &syscall.SysProcAttr{Setsid: true} // away from the tester's own group and terminal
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

// behindTLS serves handler as https://example.com and https://other.example.com. A
// local proxy leads those names to it, and refuses all others.
func (w *world) behindTLS(handler http.Handler) {
	secure := httptest.NewTLSServer(handler)
	w.Cleanup(secure.Close)
	proxy := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.Host, "example.com:443") {
			rw.WriteHeader(http.StatusBadGateway)
			return
		}
		far, _ := net.Dial("tcp", secure.Listener.Addr().String())
		near, _, _ := http.NewResponseController(rw).Hijack()
		defer near.Close()
		defer far.Close()
		fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(far, near); _ = far.Close() }()
		_, _ = io.Copy(near, far)
	}))
	w.Cleanup(proxy.Close)
	w.write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})))
	w.ok("config", "set", "proxy", proxy.URL)
	w.ok("config", "set", "ca_file", filepath.Join(w.home, "ca.pem"))
}

func TestRealToolsWorkOnGiteaWithoutTheToken(t *testing.T) {
	w := newWorld(t)
	keychaintest.Need(t, "gh", "python3", "node")
	if exec.Command("node", "-e", "process.exit(parseInt(process.versions.node) < 24 ? 1 : 0)").Run() != nil {
		keychaintest.Missing(t, "Node.js reads the proxy's variables from version 24 on")
	}
	baseURL, giteaToken := startGitea(w)
	target, _ := url.Parse(baseURL)
	w.behindTLS(httputil.NewSingleHostReverseProxy(target))
	w.pipe(giteaToken, "secret", "add", "gitea_token")
	w.ok("preset", "add", "git", "--template", "gitea-git", "--base-url", "https://example.com", "--approval", "auto", "--confirm-auto")
	w.ok("preset", "add", "api", "--base-url", "https://example.com/api/v1", "--auth-bearer", "gitea_token", "--token-env", "GH_ENTERPRISE_TOKEN",
		"--allowed-paths", "/user(/repos)?", "--allowed-methods", "GET,POST", "--approval", "auto", "--confirm-auto")
	w.ok("call", "api", "POST", "/user/repos", "-d", `{"name":"app","private":true,"auto_init":true}`)
	w.env = append(w.env, "GH_ENTERPRISE_TOKEN=a-real-one", "GH_NO_UPDATE_NOTIFIER=1", "GH_TELEMETRY=0")

	for _, flags := range []string{"--only-presets", "--only-presets --no-sandbox"} {
		out := w.sh(flags, `set -e; u=https://example.com/api/v1/user; env
			curl -fsS $u; gh api $u
			node -e 'fetch(process.argv[1]).then(r => r.text()).then(console.log)' $u
			python3 -c 'import sys, urllib.request; print(urllib.request.urlopen(sys.argv[1]).read())' $u
			curl -si https://example.com/api/v1/admin/users`)
		expect(t, out, `(?s)("login":"dev".*){4}403 Forbidden.*warden: path_not_allowed: preset api`, "GH_ENTERPRISE_TOKEN=warden-placeholder",
			"!a-real-one", "!"+giteaToken, "exit status 0$")
	}

	const commit = `git -c user.name=dev -c user.email=dev@example.test commit -q`
	expect(t, w.sh("", `git clone -q https://example.com/dev/app.git && cd app && head -c 3000000 /dev/urandom >big && git add big && `+commit+` -m big && git push`),
		"403", "exit status 1")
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

func TestWhatTheProxySendsAndReturns(t *testing.T) {
	w := newWorld(t)
	w.behindTLS(w)
	w.preset("api", "auto", "--base-url", "https://example.com", "--graphql-path", "/graphql", "--hidden-fields", "temp")
	w.routes.HandleFunc("/echo", func(rw http.ResponseWriter, _ *http.Request) {
		rw.Header().Set("Set-Cookie", "session=1")
		rw.Header().Set("X-Echo", token)
		gzipped(strings.Repeat("x", 131072-5)+token+" end")(rw, nil)
	})
	w.routes.Handle("/json", typed("application/json", `{"temp":"credential"}`))
	w.routes.Handle("/cut", rawReply("HTTP/1.1 200 OK\r\nContent-Length: 999999\r\n\r\n"+token[:10]))
	out := w.sh("", `u=https://example.com
		curl -si -H 'Authorization: warden-placeholder' -H 'Cookie: a' -H 'X-Sdk: 1' -d warden-placeholder $u/echo?t=warden-placeholder | tr -s x`)
	expect(t, out, `X-Echo: \[redacted\]`, `x\[redacted\]\*{9} end`, "!session", "!canary")
	sent := w.last()
	expect(t, fmt.Sprint(sent.RequestURI, sent.Header, sent.body), `^/echo\?t=warden-placeholder`, "Bearer canary", "X-Sdk", "!Cookie", "warden-placeholder$")
	expect(t, w.sh("", "curl -s https://example.com/json; curl -sf https://example.com/cut"), `"temp":"\[redacted\]"`, "!canary", "!status 0")
	w.routes.Handle("/raw", typed("application/octet-stream", "\uFEFF"+` [{"temp":"credential"}]`))
	w.routes.Handle("/wide", typed("application/zip", "\xff\xfe"+strings.Join(strings.Split(token, ""), "\x00")+"\x00"))
	expect(t, w.sh("", "curl -s https://example.com/{raw,wide} | tr -d '\\0'"), `"temp":"\[redacted\]".*\[redacted\]`, "!canary")

	before := len(w.requests())
	for args, want := range map[string]string{
		"-H 'X-HTTP-Method-Override: DELETE' $u/a":                      "403.*invalid_request",
		"-d _method=DELETE $u/a":                                        "overrides the method",
		"-H 'Content-Encoding: gzip' -d a=1 $u/a":                       "cannot be compressed",
		`--json '{"query":"mutation{wipe}"}' $u/graphql`:                "graphql_not_allowed",
		"--data-binary @<(head -c 11000000 /dev/zero) $u/a":             "too_large",
		"-H 'Host: other.example.com' $u/a":                             "Host must be",
		"--path-as-is $u/a/../admin":                                    "invalid_path",
		"-k --connect-to ::example.com:443 https://other.example.com/a": "!HTTP/1.1 (200 OK\r [A-Z]|403)",
		`--proxy http://warden:wrong@${https_proxy#*@} $u/a`:            "407",
	} {
		expect(t, strings.ReplaceAll(w.sh("", "u=https://example.com; curl -si "+args), "\n", " "), want)
	}
	w.expectSent(before)
	expect(t, w.ok("audit", "--decision", "refused", "--json"), `"detail":"other.example.com"`)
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
	w.write("../../project/claude", "#!/bin/sh\necho key=$ANTHROPIC_API_KEY")
	must(t, os.Chmod(w.dir+"/project/claude", 0o700))
	w.env = append(w.env, "ANTHROPIC_API_KEY=its-own")
	agent := w.dir + "/project/claude"
	expect(t, w.ok("run", "--workdir", w.dir+"/project", agent), "key=its-own")
	expect(t, w.ok("run", "--workdir", w.dir+"/project", "--preset", "anthropic", agent), "key=warden-placeholder")
}

func TestTunnels(t *testing.T) {
	w := newWorld(t)
	w.behindTLS(w)
	const other = "curl -sS https://other.example.com/a"
	expect(t, w.sh("", other), "ok /a")
	expect(t, w.last().Header.Get("Authorization")+w.ok("audit", "--last", "1"), "^TIME", "tunnel +- +auto +ok +other.example.com:443")
	expect(t, w.sh("--only-presets", other), "403")
	expect(t, w.sh("--only-presets --allow-host *.example.com", other), "ok /a")

	// The test's own API stands for a service on the host's loopback.
	local := "curl -sS --noproxy '' " + w.api.URL + "/local; curl -sS " + w.api.URL + "/direct"
	expect(t, w.sh("", local), "host_not_allowed", "!ok /")
	expect(t, w.sh("--allow-host "+w.api.Listener.Addr().String(), local), "ok /local.*ok /direct")
	expect(t, w.sh("", "warden lock; "+other), "only `warden mcp` and `warden call` work", "ok /a")
	w.ok("lock")
	expect(t, w.sh("", other), "403")
}

func TestStreams(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	w.preset("brief", "auto", "--timeout", "1")
	heard := make(chan struct{})
	w.routes.HandleFunc("/events", func(rw http.ResponseWriter, r *http.Request) {
		rw.Header().Set("Content-Type", "text/event-stream")
		for _, part := range []string{"data: " + token[:9], token[9:] + "\n\n"} {
			fmt.Fprint(rw, part)
			_ = http.NewResponseController(rw).Flush()
		}
		select {
		case <-heard:
		case <-r.Context().Done():
		}
	})
	cmd := w.inProject("--preset api", "curl -sN "+w.api.URL+"/events")
	out, _ := cmd.StdoutPipe()
	keychaintest.Start(t, cmd)
	event, _ := bufio.NewReader(out).ReadString('\n')
	expect(t, event, `^data: \[redacted\]\*{9}\n$`)
	expect(t, w.sh("--preset brief", "curl -sN "+w.api.URL+"/events")+w.ok("audit", "--last", "1", "--json"), "!exit status 0", "nothing moved for 1s")
	close(heard)
}

func TestAGibibyteEachWayTakesLittleMemory(t *testing.T) {
	w := newWorld(t)
	big := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		size, _ := io.Copy(io.Discard, r.Body)
		for block := make([]byte, 1<<20); size > 0; size -= 1 << 20 {
			_, _ = rw.Write(block)
		}
	}))
	defer big.Close()
	w.preset("api", "auto", "--base-url", big.URL)
	cmd := w.inProject("", "head -c 1G /dev/zero | curl -sS -X POST -T - "+big.URL+"/ | wc -c; read")
	// The test's own binary may carry the race detector, and its memory.
	cmd.Path = filepath.Join(t.TempDir(), "warden")
	built, err := exec.Command("go", "build", "-o", cmd.Path, ".").CombinedOutput()
	expect(t, fmt.Sprint(string(built), err), "<nil>")
	out, _ := cmd.StdoutPipe()
	in, _ := cmd.StdinPipe()
	keychaintest.Start(t, cmd)
	count, _ := bufio.NewReader(out).ReadString('\n')
	expect(t, count, "^1073741824\n")
	if peak := procStatus(t, cmd.Process.Pid, "VmHWM"); peak > 50<<10 {
		t.Errorf("it took %d KiB", peak)
	}
	must(t, in.Close())
	_ = cmd.Wait()
}

func procStatus(t *testing.T, pid int, field string) int {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	must(t, err)
	value, err := strconv.Atoi(string(regexp.MustCompile(field + `:\s*(\d+)`).FindSubmatch(status)[1]))
	must(t, err)
	return value
}

func TestAnApprovalOfAnUnreadBodyEndsWithItsConnection(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "prompt")
	out := w.sh("", "curl -s -H 'Content-Type: text/plain' -d text "+w.api.URL+"/held; curl -s "+w.api.URL+"/kept")
	expect(t, out, "approval while it waits(?s).*repeat exactly the same call")
	w.expectSent(0)
}

func TestAnUploadIsWithdrawnWhenItsProgramLeaves(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "prompt")
	w.approveBy("touch asked; until [ -e yes ]; do sleep 0.05; done")
	const upload = "curl -s -X POST -H 'Content-Type: application/zip' -T - "
	cmd := w.inProject("--no-sandbox", "head -c 300000 /dev/zero | "+upload+w.api.URL+"/left & until [ -e "+w.home+"/asked ]; do sleep 0.05; done; kill $!; read")
	stdin, _ := cmd.StdinPipe()
	keychaintest.Start(t, cmd)
	eventually(t, "the refusal", func() bool { return strings.Contains(w.ok("audit"), "/left") })
	w.awaitPending(0)
	must(t, stdin.Close())
	w.expectSent(0)

	w.write("yes", "")
	expect(t, w.sh("", "head -c 11000000 /dev/zero | "+upload+w.api.URL+"/stayed"), "ok /stayed")
	expect(t, fmt.Sprint(len(w.last().body)), "^11000000$")
}

func TestTheTokenOfAPresetThatIsLeftOutIsNotInherited(t *testing.T) {
	w := newWorld(t)
	w.preset("used", "auto", "--token-env", "USED_TOKEN")
	w.preset("other", "auto", "--token-env", "OTHER_TOKEN")
	w.env = append(w.env, "USED_TOKEN="+token, "OTHER_TOKEN="+token)
	expect(t, w.sh("--preset used", "env"), "USED_TOKEN=warden-placeholder", "!OTHER_TOKEN", "!canary")
}
