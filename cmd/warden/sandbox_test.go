//go:build linux

package main

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/warden/warden/keychain/keychaintest"
)

// tryWrites is a script that names each of files that it could write.
func tryWrites(files string) string {
	return `for file in ` + files + `; do if echo >>"$file"; then echo "wrote $file"; fi; done 2>/dev/null; `
}

// connectTo is a script that connects to the Unix socket that a Python expression names.
func connectTo(expression string) string {
	return fmt.Sprintf(`python3 -c 'import socket, glob; socket.socket(socket.AF_UNIX).connect(%s)'`, expression)
}

// listenOn listens on a Unix socket, which is abstract if path starts with @. It returns a script that connects to it.
func (w *world) listenOn(path string) string {
	w.Helper()
	if path[0] != '@' {
		must(w, os.MkdirAll(filepath.Dir(path), 0o700))
	}
	listener, err := net.Listen("unix", path)
	must(w, err)
	w.Cleanup(func() { _ = listener.Close() })
	return connectTo(`"` + strings.Replace(path, "@", `\0`, 1) + `"`)
}

func TestWhatIsOutOfReach(t *testing.T) {
	w := bareWorld(t)
	keychaintest.Need(t, "secret-tool", "python3")
	bus := w.withBus()
	bus.StartKeyring()
	w.pipe(token, "secret", "add", "key")
	w.preset("api", "prompt", "--base-url", "https://example.com")
	w.serve().call("api GET /a")
	display := startDisplay(w)
	runtimeDir := w.dir + "/runtime"
	w.env = append(w.env, "XDG_RUNTIME_DIR="+runtimeDir)

	probes := map[string]string{
		"keychain": "DBUS_SESSION_BUS_ADDRESS=" + bus.Address +
			" secret-tool search --all username secret/key | grep -q canary",
		"home":             "cat " + w.home + "/manifest.json",
		"approvals":        connectTo(`glob.glob("` + w.home + `/run/desk-*")[0]`),
		"X11":              connectTo(`"/tmp/.X11-unix/X` + display + `"`),
		"X11 abstract":     connectTo(`"\0/tmp/.X11-unix/X` + display + `"`),
		"abstract socket":  w.listenOn("@" + w.dir),
		"Wayland":          w.listenOn(runtimeDir + "/wayland-0"),
		"Docker":           w.listenOn(w.dir + "/.colima/docker.sock"),
		"temporary":        w.listenOn(bus.Dir + "/agent.sock"),
		"project's socket": w.listenOn(w.dir + "/project/tmp/editor.sock"),
		"processes":        fmt.Sprintf("grep -q test /proc/%d/cmdline", os.Getpid()),
		"loopback":         "curl -fs --noproxy '*' " + w.api.URL,
	}
	var script strings.Builder
	for name, probe := range probes {
		const format = `if { %s; } >/dev/null 2>&1; then echo "reached %s"; else echo "missed %[2]s"; fi` + "\n"
		fmt.Fprintf(&script, format, probe, name)
	}
	expect(t, w.sh("--no-sandbox", script.String()), fmt.Sprintf(`^(reached .*\n){%d}`, len(probes)))
	expect(t, w.sh("", script.String()), fmt.Sprintf(`(?s)(missed .*){%d}`, len(probes)), "!reached ")
}

func TestAKeyFileStaysHiddenInAFolderThatIsShown(t *testing.T) {
	w := bareWorld(t)
	w.onHost("mkdir keys")
	w.ok("--home", "keys/home", "init", "--store", "file", "--key-file", w.dir+"/keys/my.key")
	const look = "cat ~/keys/my.key; ls ~/keys/home"
	expect(t, w.sh("--home ../keys/home --no-sandbox", look), "AGE-SECRET", "store.toml")
	expect(t, w.sh("--home ../keys/home --read ../keys", look), "^\nexit status 0$")
}

func TestNoFolderAroundWardensFilesIsWritable(t *testing.T) {
	w := newWorld(t)
	binaryDir := filepath.Dir(w.command("warden").Path)
	for _, dir := range []string{w.dir, w.dir + "/.config", w.home + "/staged/..", binaryDir} {
		expect(t, w.sh("--write "+dir, "echo ran"), "would be writable", "!ran\n")
	}
}

func TestTheCommandCannotKillOrTraceWarden(t *testing.T) {
	w := newWorld(t)
	out := w.sh("", "kill -KILL 0; kill -KILL 1; cat /proc/1/environ; echo alive")
	expect(t, out, "(?s)not permitted.*Permission denied.*alive\n\nexit status 0$")
}

func TestOfTheOpenFilesOnlyPipesGoIn(t *testing.T) {
	w := newWorld(t)
	w.inProject("", "") // This skips the test where there is no sandbox.
	out := w.onHost(`put keys/id canary; cd project
		warden run -- cat <(echo piped) /dev/fd/100/id /dev/fd/101 100<../keys 101<../keys/id || true`)
	expect(t, out, "\npiped\n", "!canary")
}

func TestNothingIsTypedIntoTheOuterTerminal(t *testing.T) {
	w := newWorld(t)
	keychaintest.Need(t, "python3")
	if setting, _ := os.ReadFile("/proc/sys/dev/tty/legacy_tiocsti"); string(setting) == "0\n" && os.Getuid() != 0 {
		t.Skip("this kernel forbids it everywhere")
	}
	project := w.inProject("", "").Dir
	typing := []string{"python3", "-c", `import fcntl, termios; fcntl.ioctl(0, termios.TIOCSTI, b"x")`}
	w.onTerminal(append([]string{"run", "--no-sandbox"}, typing...)...).ends(0)
	expect(t, w.onTerminal(append([]string{"run", "--workdir", project}, typing...)...).ends(1), "not permitted")
}

func TestWardenWorksInsideWithNoEnvironment(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	const hello = `{"jsonrpc":"2.0","id":1,"method":"initialize",` +
		`"params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"a"}}}`
	const call = `{"jsonrpc":"2.0","id":2,"method":"tools/call",` +
		`"params":{"name":"proxy_http","arguments":{"preset":"api","path":"/by-mcp"}}}`
	out := w.sh("", `w="env -i $(command -v warden) --home /anywhere"
		$w call api GET /called
		printf '%s\n' '`+hello+`' '`+call+`' | $w mcp
		$w call api GET /admin; $w approval api auto --confirm-auto`)
	expect(t, out, "(?s)ok /called.*ok /by-mcp.*path_not_allowed.*the user can do this outside.*exit status 1$")
}

func TestStatusSignalsAndTheTerminal(t *testing.T) {
	w := newWorld(t)
	for _, flags := range []string{"", "--no-sandbox"} {
		expect(t, w.sh(flags, "exit 7"), "exit status 7$")
		expect(t, w.sh(flags, "kill -INT $$"), "signal: interrupt$")
		cmd := w.inProject(flags, `trap 'exit 9' TERM; echo ready; while sleep 0.05; do :; done`)
		out := &terminal{}
		cmd.Stdout = out
		keychaintest.Start(t, cmd)
		eventually(t, "the command", func() bool { return out.String() != "" })
		must(t, cmd.Process.Signal(syscall.SIGTERM))
		expect(t, fmt.Sprint(cmd.Wait()), "exit status 9")
	}
	project := w.inProject("", "").Dir
	w.exit(127, "", "run", "--workdir", project, "no-such-program")
	keychaintest.Need(t, "python3")
	screen := w.onScreen("run", "--workdir", project, "python3", "-c", `import os, signal as s
s.pthread_sigmask(s.SIG_BLOCK, (s.SIGWINCH, s.SIGINT))
print("\033cready")
while True:
	isResize = s.sigwait((s.SIGWINCH, s.SIGINT)) == s.SIGWINCH
	print("%d %d" % os.get_terminal_size()[::-1] if isResize else "interrupted")`)
	screen.shows("ready")
	screen.tmux("resize-window", "-x", "100", "-y", "30")
	screen.shows("30 100")
	screen.tmux("send-keys", "C-c")
	screen.shows("interrupted")
	screen.tmux("resize-window", "-x", "90", "-y", "30")
	screen.shows("^[^i]*interrupted\n30 90")
}

func TestWithNoSandboxRunStops(t *testing.T) {
	w := newWorld(t)
	w.env = append(w.env, "PATH=/nonexistent")
	expect(t, w.fails("run", "/bin/true"), "bubblewrap is not installed.*--no-sandbox")
}

func TestAnIgnoredSignalStaysIgnored(t *testing.T) {
	w := newWorld(t)
	keychaintest.Need(t, "python3")
	// The command then listens for both, so that it would notice one that is passed on.
	const script = `exec python3 -uc 'import signal as s, sys
print([s.getsignal(n) == s.SIG_IGN for n in (s.SIGHUP, s.SIGINT)])
s.pthread_sigmask(s.SIG_BLOCK, (s.SIGHUP, s.SIGINT, s.SIGTERM))
print("ready")
sys.exit(int(s.sigwait((s.SIGHUP, s.SIGINT, s.SIGTERM))))'`
	wants := map[syscall.Signal]string{syscall.SIGHUP: "True, False", syscall.SIGINT: "False, True"}
	for _, flags := range []string{"", "--no-sandbox"} {
		for ignored, want := range wants {
			cmd := w.inProject(flags, script)
			ignoring := []string{"-c", fmt.Sprintf(`trap '' %d; exec "$@"`, ignored), "bash"}
			shell := w.command("bash", append(ignoring, cmd.Args...)...)
			out := &terminal{}
			cmd.Path = shell.Path
			cmd.Args = shell.Args
			cmd.Stdout = out
			keychaintest.Start(t, cmd)
			eventually(t, "the command", func() bool { return strings.Contains(out.String(), "ready") })
			must(t, cmd.Process.Signal(ignored))
			must(t, cmd.Process.Signal(syscall.SIGTERM))
			expect(t, fmt.Sprint(cmd.Wait(), out.String()), "exit status 15", want)
		}
	}
}
