//go:build linux

package main

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/warden/warden/keychain/keychaintest"
)

// secureWorld has the preset "api" for https://example.com.
func secureWorld(t *testing.T) *world {
	t.Helper()
	w := newWorld(t)
	w.behindTLS(w)
	w.preset("api", "auto", "--base-url", "https://example.com",
		"--graphql-path", "/graphql", "--hidden-fields", "temp")
	return w
}

func TestWhatTheProxySendsAndReturns(t *testing.T) {
	w := secureWorld(t)
	w.routes.HandleFunc("/echo", func(rw http.ResponseWriter, _ *http.Request) {
		rw.Header().Set("Set-Cookie", "session=1")
		rw.Header().Set("X-Echo", token)
		gzipped(strings.Repeat("x", 131072-5)+token+" end")(rw, nil)
	})
	w.routes.Handle("/json", typed("application/json", `{"temp":"credential"}`))
	w.routes.Handle("/cut", rawReply("HTTP/1.1 200 OK\r\nContent-Length: 999999\r\n\r\n"+token[:10]))
	out := w.sh("", `curl -si -H 'Authorization: warden-placeholder' -H 'Cookie: a' -H 'X-Sdk: 1' \
		-d warden-placeholder https://example.com/echo?t=warden-placeholder | tr -s x`)
	expect(t, out, `X-Echo: \[redacted\]`, `x\[redacted\]\*{9} end`, "!session", "!canary")
	sent := w.last()
	expect(t, fmt.Sprint(sent.RequestURI, sent.Header, sent.body),
		`^/echo\?t=warden-placeholder`, "Bearer canary", "X-Sdk", "!Cookie", "warden-placeholder$")
	expect(t, w.sh("", "curl -s https://example.com/json; curl -sf https://example.com/cut"),
		`"temp":"\[redacted\]"`, "!canary", "!status 0")
	w.routes.Handle("/raw", typed("application/octet-stream", "\uFEFF"+` [{"temp":"credential"}]`))
	wide := "\xff\xfe" + strings.Join(strings.Split(token, ""), "\x00") + "\x00"
	w.routes.Handle("/wide", typed("application/zip", wide))
	expect(t, w.sh("", "curl -s https://example.com/{raw,wide} | tr -d '\\0'"),
		`"temp":"\[redacted\]".*\[redacted\]`, "!canary")
}

func TestWhatTheProxyRefuses(t *testing.T) {
	w := secureWorld(t)
	refusals := map[string]string{
		"-H 'X-HTTP-Method-Override: DELETE' $u/a":                      "403.*invalid_request",
		"-d _method=DELETE $u/a":                                        "overrides the method",
		"-H 'Content-Encoding: gzip' -d a=1 $u/a":                       "cannot be compressed",
		`--json '{"query":"mutation{wipe}"}' $u/graphql`:                "graphql_not_allowed",
		"--data-binary @<(head -c 11000000 /dev/zero) $u/a":             "too_large",
		"-H 'Host: other.example.com' $u/a":                             "Host must be",
		"--path-as-is $u/a/../admin":                                    "invalid_path",
		"-k --connect-to ::example.com:443 https://other.example.com/a": "!HTTP/1.1 (200 OK\r [A-Z]|403)",
	}
	for args, want := range refusals {
		expect(t, strings.ReplaceAll(w.sh("", "u=https://example.com; curl -si "+args), "\n", " "), want)
	}
	const wrongPassword = "curl -si --proxy http://warden:wrong@${https_proxy#*@} https://example.com/a"
	expect(t, w.sh("--no-sandbox", wrongPassword), "407")
	w.expectSent(0)
	expect(t, w.ok("audit", "--decision", "refused", "--json"), `"detail":"other.example.com"`)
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
	expect(t, w.sh("--preset brief", "curl -sN "+w.api.URL+"/events"), "!exit status 0")
	expect(t, w.ok("audit", "--last", "1", "--json"), "nothing moved for 1s")
	close(heard)
}

func TestAGibibyteEachWayTakesLittleMemory(t *testing.T) {
	keychaintest.Stress(t)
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
	if peak := peakKiB(t, cmd.Process.Pid); peak > 50<<10 {
		t.Errorf("it took %d KiB", peak)
	}
	must(t, in.Close())
	_ = cmd.Wait()
}

// peakKiB returns the most memory that a process has had resident.
func peakKiB(t *testing.T, pid int) int {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	must(t, err)
	value, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
	must(t, err)
	return value
}

func TestAnApprovalOfAnUnreadBodyEndsWithItsConnection(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "prompt")
	out := w.sh("", "u="+w.api.URL+"; curl -s -H 'Content-Type: text/plain' -d text $u/held; curl -s $u/kept")
	expect(t, out, "approval while it waits(?s).*repeat exactly the same call")
	w.expectSent(0)
}

func TestAnUploadIsWithdrawnWhenItsProgramLeaves(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "prompt")
	w.approveBy("touch asked; until [ -e yes ]; do sleep 0.05; done")
	const upload = "curl -s -X POST -H 'Content-Type: application/zip' -T - "
	untilAsked := "until [ -e " + w.home + "/asked ]; do sleep 0.05; done"
	script := "head -c 300000 /dev/zero | " + upload + w.api.URL + "/left & " + untilAsked + "; kill $!; read"
	cmd := w.inProject("--no-sandbox", script)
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
