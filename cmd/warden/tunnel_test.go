//go:build linux

package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/warden/warden/cmd/warden/internal/proxy"
	"github.com/warden/warden/keychain/keychaintest"
)

// A tunnelRun is a `warden run` that may reach one host, both of whose ends the test holds.
type tunnelRun struct {
	w     *world
	host  *net.TCPListener
	proxy *url.URL
	// end lets the command exit, and waits for Warden to do so too.
	end func()
}

func newTunnelRun(t *testing.T) *tunnelRun {
	w := newWorld(t)
	host, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	t.Cleanup(func() { _ = host.Close() })
	cmd := w.inProject("--no-sandbox --allow-host "+host.Addr().String(), "echo $HTTPS_PROXY; read; exit 0")
	stdout, _ := cmd.StdoutPipe()
	stdin, _ := cmd.StdinPipe()
	keychaintest.Start(t, cmd)
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	address, err := url.Parse(strings.TrimSpace(line))
	must(t, err)
	end := func() {
		must(t, stdin.Close())
		hung := time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() })
		defer hung.Stop()
		must(t, cmd.Wait())
	}
	return &tunnelRun{w: w, host: host, proxy: address, end: end}
}

// open sends the proxy a request for the host, and returns the program's end and the host's.
func (r *tunnelRun) open(requestLine string) (near, far *net.TCPConn) {
	r.w.Helper()
	giveUp := time.Now().Add(time.Minute)
	conn, err := net.Dial("tcp", r.proxy.Host)
	must(r.w, err)
	near = conn.(*net.TCPConn)
	fmt.Fprintf(near, "%s HTTP/1.1\r\nHost: %s\r\nProxy-Authorization: %s\r\n\r\n",
		requestLine, r.host.Addr(), proxy.Authorization(r.proxy.User))
	must(r.w, r.host.SetDeadline(giveUp))
	far, err = r.host.AcceptTCP()
	must(r.w, err)
	for _, end := range []net.Conn{near, far} {
		must(r.w, end.SetDeadline(giveUp))
		r.w.Cleanup(func() { _ = end.Close() })
	}
	return near, far
}

// connect opens a tunnel with CONNECT.
func (r *tunnelRun) connect() (near, far *net.TCPConn) {
	r.w.Helper()
	near, far = r.open("CONNECT " + r.host.Addr().String())
	answer := make([]byte, len(proxy.Established))
	_, err := io.ReadFull(near, answer)
	must(r.w, err)
	expect(r.w, string(answer), "^HTTP/1.1 200 ")
	return near, far
}

// forward opens a tunnel with an absolute URL, and has the host begin a reply that never ends.
func (r *tunnelRun) forward() (near, far *net.TCPConn) {
	r.w.Helper()
	near, far = r.open("GET http://" + r.host.Addr().String() + "/")
	_, err := http.ReadRequest(bufio.NewReader(far))
	must(r.w, err)
	fmt.Fprint(far, "HTTP/1.1 200 OK\r\nContent-Length: 1000000000000\r\n\r\n")
	return near, far
}

// awaitOutcome waits for the log to say that a tunnel ended in this way.
func (r *tunnelRun) awaitOutcome(outcome string) {
	r.w.Helper()
	eventually(r.w, "a tunnel that ended as "+outcome, func() bool {
		return regexp.MustCompile("tunnel +- +auto +" + outcome + " ").MatchString(r.w.ok("audit"))
	})
}

// fillUp writes until every buffer on the way to a peer that does not read is full.
func fillUp(t *testing.T, conn net.Conn) {
	t.Helper()
	block := make([]byte, 64<<10)
	var err error
	for err == nil {
		must(t, conn.SetWriteDeadline(time.Now().Add(300*time.Millisecond)))
		_, err = conn.Write(block)
	}
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("the tunnel ended by itself: %v", err)
	}
}

// expectClosed reads what is left, and fails if conn stays open.
func expectClosed(t *testing.T, conn net.Conn) {
	t.Helper()
	if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("the connection stayed open")
	}
}

func TestEitherEndOfATunnelCanStopSendingAndStillListen(t *testing.T) {
	run := newTunnelRun(t)
	message := noise(3 << 20)
	sendAll := func(from, to *net.TCPConn) {
		go func() {
			_, _ = io.WriteString(from, message) // The reader sees a failure.
			_ = from.CloseWrite()
		}()
		got, err := io.ReadAll(to)
		must(t, err)
		if string(got) != message {
			t.Fatalf("%d bytes of %d arrived, or they were changed", len(got), len(message))
		}
	}
	near, far := run.connect()
	sendAll(near, far)
	sendAll(far, near)
	run.awaitOutcome("ok")

	near, far = run.connect()
	sendAll(far, near)
	sendAll(near, far)
}

func TestWhatEndsAStalledTunnel(t *testing.T) {
	t.Parallel()
	ways := map[string]func(*tunnelRun) (near, far *net.TCPConn){
		"CONNECT":      (*tunnelRun).connect,
		"absolute URL": (*tunnelRun).forward,
	}
	for way, open := range ways {
		t.Run(way+"/a lock", func(t *testing.T) {
			run := newTunnelRun(t)
			near, far := open(run)
			fillUp(t, far)
			run.w.ok("lock")
			run.awaitOutcome("locked")
			expectClosed(t, near)
			expectClosed(t, far)
		})
		t.Run(way+"/the program leaves", func(t *testing.T) {
			run := newTunnelRun(t)
			near, far := open(run)
			fillUp(t, far)
			must(t, near.Close())
			run.awaitOutcome("ok")
			expectClosed(t, far)
		})
		t.Run(way+"/the run ends", func(t *testing.T) {
			run := newTunnelRun(t)
			_, far := open(run)
			fillUp(t, far)
			run.end()
			expect(t, run.w.ok("audit", "--last", "1"), "tunnel +- +auto +ok ")
		})
	}
}

func TestATunnelThatIsCutShortIsReset(t *testing.T) {
	run := newTunnelRun(t)
	expectReset := func(conn net.Conn) {
		t.Helper()
		if _, err := io.Copy(io.Discard, conn); !errors.Is(err, syscall.ECONNRESET) {
			t.Errorf("the connection ended with %v", err)
		}
	}
	near, far := run.connect()
	proxy.Reset(far)
	expectReset(near)

	near, far = run.connect()
	proxy.Reset(near)
	expectReset(far)

	var all []net.Conn
	for range 20 {
		near, _ = run.connect()
		all = append(all, near)
	}
	run.w.ok("lock")
	for _, conn := range all {
		expectReset(conn)
	}
}

func TestALockEndsAHalfClosedTunnel(t *testing.T) {
	run := newTunnelRun(t)
	near, far := run.connect()
	must(t, far.CloseWrite())
	expectClosed(t, near)
	run.w.ok("lock")
	run.awaitOutcome("locked")
	expectClosed(t, far)
}

// axios addresses the proxy itself. Node.js, which heeds the same variables, must not proxy that a second time.
func TestANodeProgramCanAddressTheProxyItself(t *testing.T) {
	w := newWorld(t)
	keychaintest.Need(t, "node")
	w.preset("api", "auto")
	const script = `node -e '
		const proxy = new URL(process.env.http_proxy)
		const url = new URL(process.argv[1])
		const headers = {host: url.host, "proxy-authorization": "Basic " + btoa(proxy.username + ":" + proxy.password)}
		const options = {host: proxy.hostname, port: proxy.port, path: url.href, headers}
		http.get(options, reply => reply.pipe(process.stdout))
	' `
	expect(t, w.sh("--no-sandbox", script+w.api.URL+"/a"), "ok /a")
}
