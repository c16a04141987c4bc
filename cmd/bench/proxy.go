package main

import (
	"bufio"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
)

// proxy times HTTPS through `warden run`, and without. The client is a copy of this program, so it is never the API's process.
func (r *rig) proxy() {
	api := httptest.NewTLSServer(r)
	defer api.Close()
	u := r.fileHome().addPreset("secure", api.URL)
	certificate, project := filepath.Join(u.home, "ca.pem"), filepath.Join(u.home, "project")
	r.must(os.WriteFile(certificate, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: api.Certificate().Raw}), 0o600))
	r.run(u.warden("config", "set", "ca_file", certificate))
	self, err := os.ReadFile("/proc/self/exe")
	r.must(err)
	r.must(os.Mkdir(project, 0o700))
	r.must(os.WriteFile(filepath.Join(project, "client"), self, 0o700))

	timer := func(cmd *exec.Cmd) func(size, calls int) func() float64 {
		in, _ := cmd.StdinPipe()
		out, _ := cmd.StdoutPipe()
		cmd.Stderr = os.Stderr
		r.must(cmd.Start())
		r.Cleanup(func() { _, _ = in.Close(), cmd.Wait() })
		replies := bufio.NewReader(out)
		return func(size, calls int) func() float64 {
			return func() (millis float64) {
				fmt.Fprintln(in, size, calls)
				_, err := fmt.Fscanln(replies, &millis)
				r.must(err)
				return millis
			}
		}
	}
	through := func(flags ...string) *exec.Cmd {
		return u.warden(append(append([]string{"run", "--workdir", project}, flags...), "./client", "-proxy-client", api.URL)...)
	}
	bare := exec.Command(filepath.Join(project, "client"), "-proxy-client", api.URL)
	bare.Env = []string{"SSL_CERT_FILE=" + certificate}
	direct, alone, sandboxed := timer(bare), timer(through("--no-sandbox")), timer(through())
	r.row("HTTPS through warden run", "direct", "proxy alone", "ratio", "in the sandbox", "ratio")
	for _, size := range sizes {
		m := r.inTurns(direct(size.bytes, size.calls), alone(size.bytes, size.calls), sandboxed(size.bytes, size.calls))
		r.row(size.name+", ms", m[0], m[1], m[1]/m[0], m[2], m[2]/m[0])
	}
	start := func(flags ...string) func() float64 {
		return timed(5, u.command(append(append([]string{"run", "--workdir", project}, flags...), "true")...))
	}
	m := r.inTurns(start("--no-sandbox"), start())
	r.row("start and exit, ms", "", m[0], "", m[1], "")
}

func (r *rig) proxyClient(base string) {
	transport, suffix := &http.Transport{}, "/open"
	if address := os.Getenv("HTTPS_PROXY"); address != "" { // net/http would leave loopback out
		via, err := url.Parse(address)
		r.must(err)
		transport.Proxy, suffix = http.ProxyURL(via), ""
	}
	client := &http.Client{Transport: transport}
	for {
		var size, calls int
		if _, err := fmt.Scanln(&size, &calls); err != nil {
			return
		}
		fmt.Println(medianMillis(calls, r.get(client, fmt.Sprint(base, "/", size, suffix), size)))
	}
}

// command runs warden to its end, and checks that it succeeded.
func (u user) command(args ...string) contender {
	return func() func() {
		u.run(u.warden(args...))
		return func() {}
	}
}
