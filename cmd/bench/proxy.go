package main

import (
	"bufio"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// reconnect, in place of a size, asks for 1 KiB on a new connection each time.
const reconnect = -1

// benchProxy times HTTPS through `warden run`, and without it. The client is a copy of this program, so that it is
// never in the API's process.
func (r *rig) benchProxy() {
	server := httptest.NewTLSServer(r.api)
	defer server.Close()
	u := r.newFileUser()
	u.addPreset("secure", server.URL)
	caFile := filepath.Join(u.folder, "ca.pem")
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	r.must(os.WriteFile(caFile, certificate, 0o600))
	u.runWarden("config", "set", "ca_file", caFile)

	project := filepath.Join(u.folder, "project")
	r.must(os.Mkdir(project, 0o700))
	client := []string{filepath.Join(project, "client"), "-proxy-client", server.URL}
	r.copySelf(client[0])
	sandboxedRun := []string{"run", "--workdir", project}
	bareRun := []string{"run", "--workdir", project, "--no-sandbox"}

	directCommand := exec.Command(client[0], client[1:]...)
	directCommand.Env = []string{"SSL_CERT_FILE=" + caFile}
	direct := r.startProxyClient(directCommand)
	proxied := r.startProxyClient(u.warden(slices.Concat(bareRun, client)...))
	sandboxed := r.startProxyClient(u.warden(slices.Concat(sandboxedRun, client)...))

	r.row("HTTPS through warden run", "direct", "proxy alone", "ratio", "in the sandbox", "ratio")
	for _, size := range replySizes {
		millis := r.inTurns(
			direct.timed(size.calls, size.bytes),
			proxied.timed(size.calls, size.bytes),
			sandboxed.timed(size.calls, size.bytes),
		)
		r.row(size.name+", ms", millis[0], millis[1], millis[1]/millis[0], millis[2], millis[2]/millis[0])
	}
	millis := r.inTurns(direct.timed(50, reconnect), proxied.timed(50, reconnect), sandboxed.timed(50, reconnect))
	r.row("connect and 1 KiB, ms", millis[0], millis[1], millis[1]/millis[0], millis[2], millis[2]/millis[0])
	doNothing := []string{"true"}
	millis = r.inTurns(
		timed(5, u.command(slices.Concat(bareRun, doNothing)...)),
		timed(5, u.command(slices.Concat(sandboxedRun, doNothing)...)),
	)
	r.row("start and exit, ms", "", millis[0], "", millis[1], "")
	r.benchStartInProject(u)
}

// benchStartInProject times the start and exit of a sandbox that has a repository to guard and a file to mask. The
// baseline is bubblewrap alone.
func (r *rig) benchStartInProject(u user) {
	project := filepath.Join(u.folder, "repository")
	gitInit := exec.Command("git", "init", "--quiet", project)
	gitInit.Env = u.env
	r.run(gitInit)
	r.must(os.WriteFile(filepath.Join(project, ".env"), []byte("API_TOKEN="+u.api.token+"\n"), 0o600))

	bubblewrap := func() func() {
		r.run(exec.Command("bwrap", "--unshare-all", "--die-with-parent", "--ro-bind", "/", "/",
			"--dev", "/dev", "--proc", "/proc", "--bind", project, project, "--chdir", project, "true"))
		return func() {}
	}
	millis := r.inTurns(timed(5, bubblewrap), timed(5, u.command("run", "--workdir", project, "--", "true")))
	r.row("start and exit in a git project, beside bwrap, ms", millis[0], "", "", millis[1], millis[1]/millis[0])
}

// copySelf puts this program where a sandbox can see it.
func (r *rig) copySelf(to string) {
	path, err := os.Executable()
	r.must(err)
	program, err := os.ReadFile(path)
	r.must(err)
	r.must(os.WriteFile(to, program, 0o700))
}

// A proxyClient is a process that runs serveAsProxyClient.
type proxyClient struct {
	*rig
	in  io.Writer
	out *bufio.Reader
}

func (r *rig) startProxyClient(cmd *exec.Cmd) proxyClient {
	cmd.Stderr = os.Stderr
	in, out := r.startPiped(cmd)
	r.Cleanup(func() {
		_ = in.Close()
		_ = cmd.Wait()
	})
	return proxyClient{rig: r, in: in, out: out}
}

// timed has the client do the timing, so that the pipe to it is no part of the figure.
func (c proxyClient) timed(calls, size int) measure {
	return func() float64 {
		fmt.Fprintln(c.in, calls, size)
		var millis float64
		_, err := fmt.Fscanln(c.out, &millis)
		c.must(err)
		return millis
	}
}

// serveAsProxyClient answers each line "CALLS SIZE" on stdin with the median time of that many calls.
func (r *rig) serveAsProxyClient(baseURL string) {
	transport := &http.Transport{}
	suffix := openSuffix
	// http.ProxyFromEnvironment would not use the proxy for a loopback address.
	if address := os.Getenv("HTTPS_PROXY"); address != "" {
		proxyURL, err := url.Parse(address)
		r.must(err)
		transport.Proxy = http.ProxyURL(proxyURL)
	}
	if transport.Proxy != nil || inSandbox() {
		suffix = "" // Warden adds the token.
	}
	client := &http.Client{Transport: transport}
	for {
		var calls, size int
		if _, err := fmt.Scanln(&calls, &size); err != nil {
			return
		}
		transport.DisableKeepAlives = size == reconnect
		if size == reconnect {
			transport.CloseIdleConnections()
			size = 1 << 10
		}
		fmt.Println(medianMillis(calls, r.get(client, baseURL+sizePath(size)+suffix, size)))
	}
}

func inSandbox() bool {
	_, err := os.Lstat("/run/warden")
	return err == nil
}
