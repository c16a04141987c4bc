//go:build linux

package main

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"

	"github.com/warden/warden/keychain/keychaintest"
)

// A terminal runs warden on a pty, and records what it prints. It replies to no escape sequence.
type terminal struct {
	w    *world
	pty  *os.File
	exit func() int

	mu  sync.Mutex
	out strings.Builder
}

func (w *world) onTerminal(args ...string) *terminal {
	w.Helper()
	return w.programOnTerminal("warden", args...)
}

func (w *world) programOnTerminal(name string, args ...string) *terminal {
	w.Helper()
	cmd := w.command(name, args...)
	cmd.Env = append([]string{"TERM=xterm-256color"}, cmd.Env...)
	file, err := pty.Start(cmd)
	must(w, err)
	t := &terminal{w: w, pty: file}
	t.exit = sync.OnceValue(func() int {
		_, _ = io.Copy(t, file)
		_ = cmd.Wait()
		return cmd.ProcessState.ExitCode()
	})
	go t.exit()
	w.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = file.Close()
	})
	return t
}

func (t *terminal) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.out.Write(p)
}

func (t *terminal) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.out.String()
}

// reply waits until prompt has been printed, and then types keys.
func (t *terminal) reply(prompt, keys string) *terminal {
	t.w.Helper()
	eventually(t.w, prompt, func() bool { return strings.Contains(t.String(), prompt) })
	_, err := t.pty.WriteString(keys)
	must(t.w, err)
	return t
}

// ends waits for the exit status want, and returns all that was printed.
func (t *terminal) ends(want int) string {
	t.w.Helper()
	if got := t.exit(); got != want {
		t.w.Fatalf("exit %d, want %d:\n%s", got, want, t)
	}
	return t.String()
}

// A screen is tmux, a real terminal emulator, at 80x24.
type screen struct {
	w      *world
	socket string
}

func (w *world) onScreen(args ...string) screen {
	w.Helper()
	keychaintest.Need(w, "tmux")
	s := screen{w, filepath.Join(w.dir, "tmux")}
	start := []string{"-f", os.DevNull, "new-session", "-d", "-x", "80", "-y", "24", "warden"}
	s.tmux(append(start, args...)...)
	w.Cleanup(func() { _ = w.command("tmux", "-S", s.socket, "kill-server").Run() })
	return s
}

func (s screen) tmux(args ...string) string {
	s.w.Helper()
	args = append([]string{"-u", "-S", s.socket}, args...)
	out, err := s.w.command("tmux", args...).CombinedOutput()
	if err != nil {
		s.w.Fatalf("tmux: %v: %s", err, out)
	}
	return string(out)
}

// shows waits until the screen matches pattern.
func (s screen) shows(pattern string) {
	s.w.Helper()
	var text string
	defer func() {
		if s.w.Failed() {
			s.w.Log(text)
		}
	}()
	eventually(s.w, pattern, func() bool {
		text = s.tmux("capture-pane", "-p")
		return regexp.MustCompile(pattern).MatchString(text)
	})
}

func TestNoCommandQueriesTheTerminal(t *testing.T) {
	expect(t, bareWorld(t).onTerminal("--version").ends(0), `^warden version \S+\r\n$`)
}

func TestFirstCommandOffersTheFileStore(t *testing.T) {
	w := bareWorld(t)
	declining := w.onTerminal("secret", "add", "key")
	declining.reply("encrypted file instead?", "\r")
	expect(t, declining.ends(1), "warden init --store file")

	const eraseLine, backspace = "\x15", "\x7f"
	accepting := w.onTerminal("secret", "add", "key")
	accepting.reply("encrypted file instead?", "y\r")
	accepting.reply("(hidden)", "oops"+eraseLine+token+"x"+backspace+"\r")
	expect(t, accepting.ends(0), "Stored key in the encrypted file", "!canary")
	w.preset("api", "auto")
	w.ok("call", "api", "GET", "/")
	expect(t, w.last().Header.Get("Authorization"), "^Bearer "+regexp.QuoteMeta(token)+"$")
}

func TestAPastedKeyIsTakenWhole(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	for _, paste := range []string{"\x1b[200~one\rtwo\r\x1b[201~\r", "one\rtwo\r"} {
		expect(t, w.onTerminal("secret", "rotate", "key").reply("(hidden)", paste).ends(0), "!two")
		expect(t, w.fails("call", "api", "GET", "/"), "secret_unavailable: secret key has a line break")
	}
	expect(t, w.onTerminal("secret", "rotate", "key").reply("(hidden)", "abc\x03").ends(1), "nothing was stored")
	w.expectSent(0)
}

func TestCallAsksOnItsOwnTerminal(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "prompt")
	denying := w.onTerminal("call", "api", "POST", "/a", "-d", "x\x1b[2J").reply("[y/N]", "\r")
	expect(t, denying.ends(1), `Body: x\\x1b\[2J`, "approval_denied")
	w.expectSent(0)
	approving := w.onTerminal("call", "api", "GET", "/a").reply("[y/N]", "y\r")
	expect(t, approving.ends(0), "Call: GET /a", "ok /a")
	expect(t, w.ok("audit", "--last", "1", "--json"), `"decision":"approved"`, `"via":"terminal"`)
}

func TestAYesTypedAheadAnswersNothing(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "prompt")
	asking := w.onTerminal("call", "api", "DELETE", "/a").reply("", "y\r")
	expect(t, asking.reply("[y/N]", "n\r").ends(1), "approval_denied")
	w.expectSent(0)
}

func TestConfirmTakesOnlyWhatItShowed(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	original := w.read("presets/api.toml")
	w.write("presets/api.toml", original+"timeout = 9\n")
	asking := w.onTerminal("confirm").reply("[y/N]", "")
	w.write("presets/api.toml", strings.Replace(original, "/admin", "/nothing", 1))
	expect(t, asking.reply("[y/N]", "y\r").ends(0), `\+timeout = 9`)
	expect(t, w.fails("call", "api", "GET", "/admin"), "preset_unconfirmed")
}
