//go:build linux

package main

import (
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/warden/warden/keychain/keychaintest"
)

func TestTheSandboxsOwnServersAnswer(t *testing.T) {
	w := newWorld(t)
	out := w.sh("", w.pythonScript(`
for family, bound, hosts in [(AF_INET, "127.0.0.1", ["localhost", "0.0.0.0", gethostname()]),
		(AF_INET, "0.0.0.0", ["localhost", "0.0.0.0", "127.0.0.2"]), (AF_INET6, "::1", ["localhost", "::1", "::"])]:
	with create_server((bound, 3000), family=family):
		for host in hosts:
			create_connection((host, 3000))`))
	expect(t, out, "^\nexit status 0$")
	expect(t, w.ok("audit"), "!tunnel")
}

func TestAnAllowedPortLeadsOutUnlessAServerInsideHasIt(t *testing.T) {
	w := newWorld(t)
	port := portOf(w.greeter("outside"))
	script := w.pythonScript(`
port = ` + port + `
for host in "localhost", "127.0.0.1", "::1", "0.0.0.0":
	print(create_connection((host, port)).makefile().readline(), end="")
server = create_server(("127.0.0.1", port))
client = create_connection(("localhost", port))
server.accept()[0].send(b"inside\n")
print(client.makefile().readline(), end="")`)
	for _, host := range []string{"localhost:" + port, "127.0.0.1:" + port, "localhost"} {
		expect(t, w.sh("--allow-host "+host, script), "^(outside\n){4}inside\n\nexit status 0$")
	}
}

func TestAPresetOnTheLoopbackAnswersToEachOfItsNames(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	port := portOf(w.api.URL)
	out := w.sh("", "curl -sSg http://{localhost,127.0.0.1,[::1],0.0.0.0}:"+port+"/a")
	expect(t, out, "^(ok /a){4}\n")
	expect(t, w.last().Header.Get("Authorization"), "Bearer canary")
	for _, host := range []string{"localhost:1", "other.test:" + port} {
		expect(t, w.sh("", "curl -sS -H 'Host: "+host+"' "+w.api.URL), "Host must be")
	}

	w.pipe("another token", "secret", "add", "second")
	w.ok("preset", "add", "named", "--base-url", "http://localhost:"+port, "--auth-bearer", "second",
		"--allowed-paths", "/b", "--approval", "auto", "--confirm-auto")
	expect(t, w.sh("", "curl -sS 127.0.0.1:"+port+"/a localhost:"+port+"/b"), "^ok /aok /b\n")
	expect(t, w.last().Header.Get("Authorization"), "Bearer another token")
}

func TestAPublishedPortDoesNotAnswerForItsOwnServer(t *testing.T) {
	w := newWorld(t)
	port := unusedPort(t)
	expect(t, w.sh("--allow-host localhost --publish "+port, ": </dev/tcp/localhost/"+port), "Connection refused")
}

func TestTheUserIsToldOnceOfAHostServiceThatIsClosed(t *testing.T) {
	w := newWorld(t)
	port := portOf(w.api.URL)
	out := w.sh("", "curl -s localhost:"+port+" localhost:"+port+" localhost:1")
	expect(t, out, "^warden: [^\n]*--allow-host localhost:"+port+" would let it\n\nexit status 7$")
	w.expectSent(0)
}

// unusedPort returns a port that a server can listen on, and that the kernel gives to nobody else during the test.
func unusedPort(t testing.TB) string {
	t.Helper()
	fd, err := unix.Socket(unix.AF_INET6, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	must(t, err)
	t.Cleanup(func() { _ = unix.Close(fd) })
	must(t, unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1))
	must(t, unix.Bind(fd, &unix.SockaddrInet6{}))
	name, err := unix.Getsockname(fd)
	must(t, err)
	return strconv.Itoa(name.(*unix.SockaddrInet6).Port)
}

// startServing runs a Python program that prints "ready" and goes on, and returns what it prints.
func (w *world) startServing(flags, code string) *terminal {
	w.Helper()
	cmd := w.inProject(flags, w.pythonScript(code))
	out := &terminal{}
	cmd.Stdout = out
	cmd.Stderr = out
	keychaintest.Start(w, cmd)
	eventually(w, "the server", func() bool { return strings.Contains(out.String(), "ready") })
	return out
}

func TestAPublishedPortReachesTheServer(t *testing.T) {
	families := map[string]string{"127.0.0.1": "AF_INET", "0.0.0.0": "AF_INET", "::1": "AF_INET6", "::": "AF_INET6"}
	for bound, family := range families {
		t.Run(bound, func(t *testing.T) {
			w := newWorld(t)
			port := unusedPort(t)
			// The server speaks first, and answers only once the client has closed its half.
			w.startServing("--publish "+port+":3000", `
server = create_server(("`+bound+`", 3000), family=`+family+`)
print("ready")
while True:
	with server.accept()[0] as conn:
		conn.send(b"hello ")
		conn.sendall(b"%d" % len(conn.makefile("rb").read()))`)
			conn, err := net.Dial("tcp", "127.0.0.1:"+port)
			must(t, err)
			defer conn.Close()
			fmt.Fprint(conn, noise(1<<20))
			must(t, conn.(*net.TCPConn).CloseWrite())
			reply, err := io.ReadAll(conn)
			must(t, err)
			expect(t, string(reply), "^hello 1048576$")

			// Had the port been opened on every address, this one would be taken too.
			other, err := net.Listen("tcp", "127.0.0.2:"+port)
			must(t, err)
			must(t, other.Close())
		})
	}
}

func TestAPortThatCannotBePublishedStopsTheRun(t *testing.T) {
	w := newWorld(t)
	taken := portOf(w.api.URL)
	faults := map[string]string{
		"--publish " + taken:               "port " + taken + " of this machine is taken",
		"--publish 0":                      `"0" is not a port`,
		"--publish 65536":                  "is not a port",
		"--publish 0.0.0.0:80:80":          "is not a port",
		"--publish 3000 --publish 3000:80": "given twice",
	}
	for flags, want := range faults {
		expect(t, w.sh(flags, "echo started"), want, "!started")
	}
}

func TestTheUserIsToldOfAnUnpublishedServerButNotOfATests(t *testing.T) {
	w := newWorld(t)
	out := w.startServing("--publish "+unusedPort(t)+":3001", `
kept = [create_server(("127.0.0.1", port)) for port in [0] * 200 + [3001]]
for port in range(4000, 4200):
	create_server(("127.0.0.1", port)).close()
server = create_server(("::1", 5173), family=AF_INET6)
print("ready")
signal.pause()`)
	eventually(t, "the hint", func() bool { return strings.Contains(out.String(), "--publish 5173 would") })
	expect(t, out.String(), "ready\nwarden: port 5173 [^\n]*\n$")
}

func TestAFullScreenProgramIsNotWrittenOver(t *testing.T) {
	w := newWorld(t)
	w.behindGreeters()
	d := w.withDesktop()
	project := w.inProject("", "").Dir
	const script = "stty raw; curl -s https://a.test; echo drawn; head -c1; echo leaving; stty sane"
	screen := w.onTerminal("run", "--workdir", project, "--only-presets", "bash", "-c", script)
	eventually(t, "the notification", func() bool { return strings.Contains(d.traffic.String(), "a.test:443") })
	expect(t, screen.reply("drawn", "q").ends(0), "(?s)leaving.*--allow-host a.test:443 would", "!(?s)a.test.*leaving")
}

func TestExplainSaysWhatTheNetworkIs(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	out := w.sh("--explain --only-presets --allow-host localhost:5432 --publish 8080:3000", "true")
	expect(t, out, w.api.Listener.Addr().String()+" leads to", "Every other host is refused",
		"localhost:5432 leads to this machine's", "Port 3000 is published at localhost:8080")
}
