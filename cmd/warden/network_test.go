//go:build linux

package main

import (
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"testing"

	"github.com/warden/warden/cmd/warden/internal/proxy"
	"github.com/warden/warden/keychain/keychaintest"
)

// pythonScript returns a shell command that runs code, with the modules that these tests need.
func (w *world) pythonScript(code string) string {
	w.Helper()
	keychaintest.Need(w, "python3")
	return "exec python3 -u -c 'import errno, os, select, signal, sys\nfrom socket import *\n" + code + "'"
}

// greeter starts a server that speaks first, and then echoes. It returns its address.
func (w *world) greeter(greeting string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(w, err)
	w.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				fmt.Fprintln(conn, greeting)
				_, _ = io.Copy(conn, conn)
			}()
		}
	}()
	return listener.Addr().String()
}

// behindGreeters makes every host answer with the host and port that Warden asked for.
func (w *world) behindGreeters() { w.behindProxy(w.greeter) }

func portOf(address string) string { return address[strings.LastIndex(address, ":")+1:] }

func TestAConnectionArrivesWithItsHostAndPort(t *testing.T) {
	w := newWorld(t)
	w.behindGreeters()
	w.env = append(w.env, "HTTPS_PROXY=http://unused.test:3128", "no_proxy=unused.test")
	out := w.sh("", "env | grep -i _proxy; "+w.pythonScript(`
mapped = "::ffff:" + gethostbyname("mapped.test")
targets = [(AF_INET, "Db.Test.", 3306), (AF_INET, "short", 22), (AF_INET, "203.0.113.1", 5432),
	(AF_INET6, "2001:db8::1", 22), (AF_INET6, mapped, 25), (AF_INET6, "::ffff:203.0.113.2", 25)]
for timeout in None, 60:
	for family, host, port in targets:
		s = socket(family)
		s.settimeout(timeout)
		s.connect((host, port))
		assert os.get_blocking(s.fileno()) == (timeout is None)
		print(s.makefile().readline().strip(), end=" ")`))
	const each = `db.test:3306 short:22 203.0.113.1:5432 \[2001:db8::1\]:22 mapped.test:25 203.0.113.2:25 `
	expect(t, out, "^"+each+each+"\nexit status 0$")
	expect(t, w.ok("audit"), "tunnel +- +auto +ok +db.test:3306")
}

func TestALookupSendsNothingOut(t *testing.T) {
	w := newWorld(t)
	w.behindProxy(func(address string) string {
		t.Errorf("Warden connected to %s", address)
		return ""
	})
	out := w.sh("", w.pythonScript(`
print(getaddrinfo("a.test", 1, AF_INET, SOCK_STREAM, 0, AI_ADDRCONFIG)[0][4][0], gethostbyname("b.test"))
print(gethostbyname("app.localhost"), gethostbyname(gethostname()))
print(errno.errorcode[socket(type=SOCK_DGRAM).connect_ex(("203.0.113.1", 53))])`))
	expect(t, out, "^198.18.1.1 198.18.1.2\n127.0.0.1 127.0.0.1\nENETUNREACH\n")
	expect(t, w.ok("audit"), "!tunnel")
}

func TestConnectWaitsForItsTargetAndFailsWithIt(t *testing.T) {
	w := newWorld(t)
	decided := make(chan struct{})
	w.behindProxy(func(address string) string {
		if address == "decide.test:1" {
			close(decided)
		}
		<-decided
		if strings.HasPrefix(address, "down.") {
			return ""
		}
		return w.greeter(address)
	})
	out := w.sh("", w.pythonScript(`
def start(host):
	s = socket()
	s.setblocking(False)
	print(errno.errorcode[s.connect_ex((host, 1))], errno.errorcode[s.connect_ex((host, 1))])
	return s
up, down = start("up.test"), start("down.test")
signal.signal(signal.SIGALRM, signal.default_int_handler)
try:
	signal.setitimer(signal.ITIMER_REAL, 0.2)
	socket().connect(("interrupted.test", 1))
except KeyboardInterrupt:
	print("interrupted, and ready:", select.select([], [up, down], [], 0)[1])
create_connection(("decide.test", 1))
for s in up, down:
	select.select([], [s], [])
	print(os.strerror(s.getsockopt(SOL_SOCKET, SO_ERROR)))
print(errno.errorcode[socket().connect_ex(("down.test", 1))])`))
	expect(t, out, `^(EINPROGRESS EALREADY\n){2}interrupted, and ready: \[\]\n`,
		"(?s)Success\n.*Connection refused\n.*ECONNREFUSED\n", "could not reach down.test:1: .*502")
	if strings.Count(out, "could not reach") != 1 {
		t.Errorf("the user is not told once:\n%s", out)
	}
}

func TestARefusalOverPlainHTTPIsASentence(t *testing.T) {
	w := newWorld(t)
	w.behindGreeters()
	out := w.sh("--only-presets", "for i in {1..30}; do curl -si -d body http://a$i.test/; done")
	expect(t, out, "403 Forbidden", "warden: host_not_allowed: .* not a30.test:80",
		"--allow-host a1.test:80 would", "more such hints", "!--allow-host a30")
}

func TestARefusalOverTLSIsAnAlert(t *testing.T) {
	w := newWorld(t)
	w.behindGreeters()
	expect(t, w.sh("--only-presets", "curl -sS https://a.test; : </dev/tcp/a.test/22"),
		"(?i)curl: .*access.denied", "connect: Connection refused")
}

// On a busy machine TCP may try again before Warden has learnt of the failure, so each target gets several chances.
func TestASlowFailureDoesNotWaitForTCPToTryAgain(t *testing.T) {
	w := newWorld(t)
	parked := make(chan struct{})
	w.behindProxy(func(address string) string {
		if address == "parked.test:1" {
			parked <- struct{}{}
			return w.greeter(address)
		}
		<-parked
		return ""
	})
	out := w.sh("", w.pythonScript(`
def fails_with_no_retry(family, host):
	s = socket(family)
	s.setsockopt(SOL_SOCKET, SO_REUSEADDR, 1)
	s.setblocking(False)
	s.connect_ex((host, 1))
	create_connection(("parked.test", 1))
	select.select([], [s], [])
	assert s.getsockopt(SOL_SOCKET, SO_ERROR) == errno.ECONNREFUSED
	assert s.getsockopt(SOL_SOCKET, SO_REUSEADDR)
	total_retrans = s.getsockopt(IPPROTO_TCP, TCP_INFO, 104)[100:]
	return total_retrans == bytes(4)
for target in (AF_INET, "down.test"), (AF_INET6, "2001:db8::1"), (AF_INET6, "::ffff:203.0.113.1"):
	assert any(fails_with_no_retry(*target) for _ in range(10)), target`))
	expect(t, out, "exit status 0$")
}

func TestFastOpenIsSwitchedOff(t *testing.T) {
	w := newWorld(t)
	w.behindGreeters()
	out := w.sh("", w.pythonScript(`
to = ("a.test", 1)
for send in lambda s: s.sendto(b"a", MSG_FASTOPEN, to), lambda s: s.sendmsg([b"a"], [], MSG_FASTOPEN, to):
	s = socket()
	try: send(s)
	except OSError as e: print(e.errno == errno.EOPNOTSUPP, s.connect_ex(to))`))
	expect(t, out, "^True 0\nTrue 0\n")
}

func TestANetworkWithinTheSandboxStaysClosed(t *testing.T) {
	w := newWorld(t)
	w.behindGreeters()
	script := w.pythonScript(`print(errno.errorcode[socket().connect_ex(("203.0.113.1", 22))])`)
	w.writeUserFile("project/connect.sh", script)
	if w.command("bwrap", "--unshare-all", "--dev-bind", "/", "/",
		"bwrap", "--unshare-all", "--dev-bind", "/", "/", "true").Run() != nil {
		t.Skip("this system allows no sandbox within another")
	}
	keychaintest.Need(t, "unshare")
	expect(t, w.sh("", "unshare --user --net sh connect.sh"), "^ENETUNREACH\n")
	expect(t, w.ok("audit"), "!tunnel")
}

func TestACommandHoldsOnlySoManyConnections(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	out := w.sh("", w.pythonScript(`
import resource
resource.setrlimit(resource.RLIMIT_NOFILE, (2048, 2048))
target = ("127.0.0.1", `+portOf(w.api.URL)+`)
held = [create_connection(target) for _ in range(`+strconv.Itoa(proxy.MaxConnections)+`)]
print(errno.errorcode[socket().connect_ex(target)])
held.pop().close()
while socket().connect_ex(target): pass`))
	expect(t, out, "ECONNREFUSED", "connections open, which is the most", "exit status 0$")
}

func TestAnAddressThatChangesUnderTheTrapGainsNothing(t *testing.T) {
	w := newWorld(t)
	closed, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	defer closed.Close()
	allowed := w.greeter("allowed")
	out := w.sh("--allow-host "+allowed, w.pythonScript(`
import ctypes, threading
sys.setswitchinterval(1e-5)
address = (ctypes.c_uint16 * 8)(AF_INET, 0, htons(0x7f00), htons(1))
def flip():
	while True:
		for port in `+portOf(allowed)+", "+portOf(closed.Addr().String())+`:
			address[1] = htons(port)
threading.Thread(target=flip, daemon=True).start()
counts = {0: 0, -1: 0}
while min(counts.values()) < 30:
	with socket() as s:
		counts[ctypes.CDLL(None).connect(s.fileno(), address, 16)] += 1`))
	expect(t, out, "exit status 0$")

	// The first connection in the queue must be this one.
	own, err := net.Dial("tcp", closed.Addr().String())
	must(t, err)
	defer own.Close()
	first, err := closed.Accept()
	must(t, err)
	defer first.Close()
	if first.RemoteAddr().String() != own.LocalAddr().String() {
		t.Error("the command reached a port that was not allowed")
	}
}

// startAgainst starts a Python program in which s is connected to the host's loopback, and returns the other end.
func (w *world) startAgainst(code string) (*net.TCPConn, *terminal) {
	w.Helper()
	host, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(w, err)
	defer host.Close()
	connect := `s = create_connection(("127.0.0.1", ` + portOf(host.Addr().String()) + "))\nprint(\"ready\")\n"
	out := w.startServing("--allow-host "+host.Addr().String(), connect+code)
	far, err := host.AcceptTCP()
	must(w, err)
	w.Cleanup(func() { _ = far.Close() })
	return far, out
}

func TestWhatACommandSendsAsItExitsArrives(t *testing.T) {
	w := newWorld(t)
	far, out := w.startAgainst(`
s.settimeout(0.2)
sent = 0
try:
	while True: sent += s.send(bytes(65536))
except OSError:
	print("sent", sent, "bytes")
	os._exit(0)`)
	eventually(t, "full buffers", func() bool { return strings.Contains(out.String(), "bytes") })
	received, err := io.Copy(io.Discard, far)
	must(t, err)
	expect(t, out.String(), fmt.Sprint("sent ", received, " bytes"))
}

func TestAConnectionThatBreaksDoesNotLookComplete(t *testing.T) {
	w := newWorld(t)
	far, out := w.startAgainst("s.recv(1)")
	must(t, far.SetLinger(0))
	must(t, far.Close())
	eventually(t, "the error", func() bool { return strings.Contains(out.String(), "ConnectionResetError") })
}
