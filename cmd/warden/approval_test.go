//go:build linux

package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/godbus/dbus/v5"

	"github.com/warden/warden/approval"
	"github.com/warden/warden/keychain/keychaintest"
)

const (
	notificationsName = "org.freedesktop.Notifications"
	notificationsPath = "/org/freedesktop/Notifications"

	// pastGuard is long enough for a question that has just appeared to take an answer.
	pastGuard = approval.Guard + 300*time.Millisecond
)

func TestApprovalCommandAndWindows(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "prompt", "--window", "600")
	w.approveBy("cat >>asked; echo noise")
	s := w.serve()
	expect(t, s.call("api POST /a?x=1", `"body":"$(hi)"`), "^HTTP 200")
	question := w.read("asked")
	expect(t, question,
		`"client":"agent"`,
		`"folder":"`+w.dir,
		`"preset":"api","host":"http://127`,
		`"method":"POST","path":"/a","query":\["x=1"\],"headers":\[[^\]]*\],"body":"\$\(hi\)"`,
		`"window_seconds":600,.*"window_covers":"POST to any path"`,
	)

	s.call("api POST /b")
	s.call("api POST /c")
	expect(t, s.call("api GET /admin"), "path_not_allowed")
	id := regexp.MustCompile(`"id":"(\w+)"`).FindStringSubmatch(question)[1]
	expect(t, w.ok("audit", "--decision", "windowed", "--json"), `^(.*"approval":"`+id+`".*\n){2}$`)

	asked := 1
	expectAsked := func(what string, from *server, call string) {
		t.Helper()
		from.call(call)
		asked++
		if got := strings.Count(w.read("asked"), "\n"); got != asked {
			t.Fatalf("after %s, %d questions were asked, want %d", what, got, asked)
		}
	}
	expectAsked("another method", s, "api DELETE /c")
	expectAsked("a read", s, "api GET /b")
	expectAsked("another client's read", w.serve(), "api GET /b")
	w.ok("approval", "api", "prompt", "--window", "601")
	expectAsked("a change to the preset", s, "api GET /b")
	w.ok("lock")
	w.onTerminal("unlock").ends(0)
	expectAsked("a lock", s, "api GET /b")
}

func TestALateAnswerWaitsForTheRepeat(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "prompt")
	w.approveBy("until rm go; do sleep 0.05; done")
	s := w.serve("--approval-wait", "500ms")
	const call = `"name":"proxy_http","arguments":{"preset":"api","method":"POST","path":"/a"}`
	pending := s.request("tools/call", `{`+call+`,"_meta":{"progressToken":"p"}}`)
	expect(t, s.await(s.other), `notifications/progress.*"progressToken":"p"`)
	expect(t, s.text(pending), "approval_pending: .*repeat exactly the same call")
	expect(t, w.ok("pending"), "agent +api +- +POST /a")
	w.write("go", "")
	w.awaitPending(0)
	w.expectSent(0)
	expect(t, s.call("api POST /a", `"body":"other"`), "approval_pending")
	expect(t, s.call("api POST /a"), "^HTTP 200")
	expect(t, s.call("api POST /a"), "approval_pending")
	w.expectSent(1)
}

func TestAnApprovalWithNoTimeLeftIsKept(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "prompt", "--timeout", "55")
	w.approveBy("sleep 3.1")
	s := w.serve()
	expect(t, s.call("api POST /a"), "approval_pending: the user approved")
	w.expectSent(0)
	expect(t, s.call("api POST /a"), "^HTTP 200")
}

func TestApprovalCommandRunsAwayFromWritableFolders(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "prompt")
	w.write("../../ask.sh", `pwd >"$0.ran"; exit 1`)
	w.ok("config", "set", "approval.command", "--", "sh", "ask.sh")
	expect(t, w.fails("call", "api", "GET", "/a"), "approval_denied")
	expect(t, w.read("../../ask.sh.ran"), "^/\n$")
}

func TestNtfyExample(t *testing.T) {
	w := newWorld(t)
	keychaintest.Need(t, "curl", "jq")
	w.preset("api", "prompt")
	// The stand-in for ntfy presses the button with this index, and then serves what that button sent.
	var button atomic.Int32
	var pressed atomic.Value
	w.routes.HandleFunc("POST /{$}", func(_ http.ResponseWriter, r *http.Request) {
		var message struct{ Actions []struct{ Body string } }
		_ = json.NewDecoder(r.Body).Decode(&message)
		pressed.Store(message.Actions[button.Load()].Body)
	})
	w.routes.HandleFunc("/topic-answers/raw", func(rw http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(rw, pressed.Load())
	})
	script, err := filepath.Abs("../../examples/approval-command/ntfy.sh")
	must(t, err)
	w.ok("config", "set", "approval.command", "--", script, w.api.URL+"/topic")
	expect(t, w.ok("call", "api", "POST", "/a", "-d", "x\nCall: GET /b\u202e"), "ok /a")
	expect(t, w.requests()[0].body, `"topic":"topic"`, `Body: \\"x\\\\nCall`, "!\u202e")
	button.Store(1)
	expect(t, w.fails("call", "api", "POST", "/a"), "approval_denied")
}

// A desktop is dunst on a virtual display, with a record of what it was asked to show.
type desktop struct {
	w       *world
	bus     *keychaintest.Bus
	traffic *terminal
}

// startDisplay starts a virtual X display, and returns its number.
func startDisplay(w *world) string {
	keychaintest.Need(w, "Xvfb")
	xvfb := exec.Command("Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "800x600x24")
	out, err := xvfb.StdoutPipe()
	must(w, err)
	must(w, xvfb.Start())
	w.Cleanup(func() {
		_ = xvfb.Process.Signal(os.Interrupt)
		_ = xvfb.Wait()
	})
	display, err := bufio.NewReader(out).ReadString('\n')
	must(w, err)
	return strings.TrimSpace(display)
}

func (w *world) withDesktop() desktop {
	keychaintest.Need(w, "dunst", "dunstctl", "dbus-monitor")
	d := desktop{w: w, bus: w.withBus(), traffic: &terminal{}}
	display := startDisplay(w)
	// dunst offers the buttons to a menu program, and this one picks the label that is in menu.choice.
	menu := filepath.Join(w.home, "menu")
	must(w, os.WriteFile(menu, []byte("#!/bin/sh\ngrep -F -m1 \"#$(cat \"$0.choice\") \"\n"), 0o700))
	w.write("dunstrc", "[global]\nmarkup=full\ndmenu=/bin/sh "+menu)
	dunst := d.bus.Command("dunst", "-config", filepath.Join(w.home, "dunstrc"))
	dunst.Env = append(dunst.Env, "DISPLAY=:"+display)
	d.bus.Serve(notificationsName, dunst)
	monitor := d.bus.Command("dbus-monitor", "member=Notify")
	monitor.Stdout = d.traffic
	keychaintest.Start(w, monitor)
	eventually(w, "the monitor", func() bool { return strings.Contains(d.traffic.String(), "NameLost") })
	return d
}

func (d desktop) dunstctl(args ...string) string {
	out, err := d.bus.Command("dunstctl", args...).Output()
	must(d.w, err)
	return strings.TrimSpace(string(out))
}

func (d desktop) awaitShown(count string) {
	d.w.Helper()
	eventually(d.w, count+" notifications", func() bool { return d.dunstctl("count", "displayed") == count })
}

// press waits out the guard of the one notification, and then presses its button.
func (d desktop) press(label string) {
	d.w.Helper()
	d.awaitShown("1")
	time.Sleep(pastGuard)
	d.pressNow(label)
	d.awaitShown("0")
}

func (d desktop) pressNow(label string) {
	d.w.write("menu.choice", label)
	d.dunstctl("action", "0")
}

func TestNotificationButtons(t *testing.T) {
	w := newWorld(t)
	d := w.withDesktop()
	w.preset("api", "prompt", "--window", "60")
	s := w.serve()
	cases := []struct{ button, want string }{
		{"Approve", "^HTTP 200"},
		{"Deny", "approval_denied"},
		{"Allow for 60 s", "^HTTP 200"},
	}
	for _, c := range cases {
		reply := s.start("api POST /a", `"body":"<span size='0'>\nHost: good"`)
		d.press(c.button)
		expect(t, s.text(reply), c.want)
	}
	expect(t, s.call("api POST /covered"), "^HTTP 200")
	expect(t, d.traffic.String(), `"Allow for 60 s \(POST to any path\)"`)
	expect(t, d.traffic.String(), `Window: 60 s for this client's later POST to any path\n`)
	w.expectSent(3)
	expect(t, d.traffic.String(), `Client: agent\nFolder: /`, `Call: POST /a\n`)
	expect(t, d.traffic.String(), `Body: &lt;span size='0'&gt;\\nHost: good"`)

	s.start("api DELETE /a")
	d.awaitShown("1")
	must(t, s.cmd.Process.Signal(os.Interrupt))
	d.awaitShown("0")
}

func TestANotificationThatHasJustMovedTakesNoAnswer(t *testing.T) {
	w := newWorld(t)
	d := w.withDesktop()
	w.preset("api", "prompt")
	one := w.serve()
	reply := one.start("api DELETE /a")
	d.awaitShown("1")
	two := w.serve()
	two.start("api GET /b")
	d.awaitShown("2")
	time.Sleep(approval.Guard)

	// The other server's notification goes, and this one slides into its place.
	must(t, two.cmd.Process.Signal(os.Interrupt))
	d.awaitShown("1")
	d.pressNow("Approve")
	eventually(t, "it to be shown again", func() bool { return strings.Count(d.traffic.String(), "DELETE /a") == 2 })
	d.press("Deny")
	expect(t, one.text(reply), "approval_denied")
	w.expectSent(0)
}

// forgePress sends the signal for a press of Approve from a connection that is not the daemon's.
// It goes to all that listen, and to each connection on the test's bus by name.
func (d desktop) forgePress(id uint32) {
	conn := d.bus.Conn
	body := []any{id, "approve"}
	must(d.w, conn.Emit(notificationsPath, notificationsName+".ActionInvoked", body...))
	var names []string
	must(d.w, conn.BusObject().Call("org.freedesktop.DBus.ListNames", 0).Store(&names))
	for _, name := range names {
		headers := map[dbus.HeaderField]dbus.Variant{
			dbus.FieldPath:        dbus.MakeVariant(dbus.ObjectPath(notificationsPath)),
			dbus.FieldInterface:   dbus.MakeVariant(notificationsName),
			dbus.FieldMember:      dbus.MakeVariant("ActionInvoked"),
			dbus.FieldDestination: dbus.MakeVariant(name),
			dbus.FieldSignature:   dbus.MakeVariant(dbus.SignatureOf(body...)),
		}
		conn.Send(&dbus.Message{Type: dbus.TypeSignal, Body: body, Headers: headers}, nil)
	}
	// The bus works in order, so by its reply it has passed all the signals on.
	must(d.w, conn.BusObject().Call("org.freedesktop.DBus.GetId", 0).Err)
}

func TestForgedSignalsAndDismissalApproveNothing(t *testing.T) {
	w := newWorld(t)
	d := w.withDesktop()
	w.preset("api", "prompt")
	s := w.serve()
	reply := s.start("api POST /a")
	d.awaitShown("1")
	// Within the guard, even a press that was believed would answer nothing.
	time.Sleep(pastGuard)
	for id := range uint32(10) {
		d.forgePress(id)
	}
	d.press("Deny")
	expect(t, s.text(reply), "approval_denied")

	s.start("api POST /dismissed")
	d.awaitShown("1")
	d.dunstctl("close")
	d.awaitShown("0")
	reply = s.start("api POST /next")
	d.press("Deny")
	expect(t, s.text(reply), "approval_denied")
	expect(t, w.ok("pending"), "/dismissed")
	w.expectSent(0)
}

func TestManyQuestionsAtOnceMakeOneNotificationWithNoButtons(t *testing.T) {
	w := newWorld(t)
	d := w.withDesktop()
	w.preset("api", "prompt")
	s := w.serve()
	for i := range 32 {
		s.start(fmt.Sprint("api GET /", i))
	}
	w.awaitPending(32)
	expect(t, s.call("api GET /more"), "too_many_pending")
	eventually(t, "the reminder", func() bool { return strings.Contains(d.traffic.String(), "Run `warden approve`") })
	d.awaitShown("1")
	expect(t, d.traffic.String(), "!(?s)Run `warden approve`.*(member=Notify|Approve)")
	w.ok("lock")
	d.awaitShown("0")
}

// buttonless is a notification daemon that has no buttons, such as Ubuntu's old one.
type buttonless chan string

func (buttonless) GetCapabilities() ([]string, *dbus.Error) { return []string{"body"}, nil }

//nolint:unparam // The bus fixes the signature.
func (b buttonless) Notify(
	_ string, _ uint32, _, title, body string, actions []string, _ map[string]dbus.Variant, _ int32,
) (uint32, *dbus.Error) {
	b <- fmt.Sprint(title, body, actions)
	return 1, nil
}

func TestWithoutButtonsTheNotificationPointsToTheInbox(t *testing.T) {
	w := newWorld(t)
	bus := w.withBus()
	shown := make(buttonless, 1)
	must(t, bus.Conn.Export(shown, notificationsPath, notificationsName))
	_, err := bus.Conn.RequestName(notificationsName, 0)
	must(t, err)
	w.preset("api", "prompt")
	s := w.serve()
	s.start("api GET /agents-words")
	expect(t, s.await(shown), "warden approve", "!agents-words", `\[\]$`)
}

func TestInboxAnswersTwoServers(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "prompt", "--window", "90")
	expect(t, w.fails("approve"), "needs a person")
	inbox := w.onScreen("approve")
	inbox.shows("Nothing is waiting")
	press := func(selected, key string) {
		inbox.shows(`│ Call +` + regexp.QuoteMeta(selected))
		time.Sleep(pastGuard)
		inbox.tmux("send-keys", key)
	}
	one := w.serve()
	two := w.serve()
	first := one.start("api POST /first", `"body":"\u001b[2J`+strings.Repeat(`line\n`, 40)+`the end"`)
	inbox.shows("1 waiting")
	second := two.start("api GET /second/.*")
	inbox.shows(`(?s)2 waiting.*▸ 1 .*/first.*  2 .*/second.*Folder +/.*Body +\\x1b\[2Jline.*↓ \d+ more lines`)
	inbox.tmux("send-keys", "End")
	inbox.shows(`(?s)↑ \d+ more lines.*the end`)
	inbox.tmux("send-keys", "Home")
	inbox.shows("│ Client")
	inbox.tmux("send-keys", "Space")
	inbox.shows(`(?s)↑ \d+ more lines.*↓ \d+ more lines`)
	inbox.tmux("send-keys", "b")
	press("POST /first", "n")
	expect(t, one.text(first), "approval_denied")

	third := one.start("api GET /second/other")
	inbox.shows("2 waiting")
	inbox.shows(`(?s)w allows for 90 s this client's reads.*a always allows this exact request, for all agents`)
	press("GET /second/.*", "a")
	expect(t, two.text(second), "^HTTP 200")
	inbox.shows("Always allowing")
	expect(t, one.call("api GET /second/.*"), "^HTTP 200")

	press("GET /second/other", "y")
	expect(t, one.text(third), "^HTTP 200")
	fourth := two.start("api DELETE /fourth")
	press("DELETE /fourth", "a")
	inbox.shows("(?s)w allows for 90 s this client's later DELETE to any path.*Only a read")
	inbox.tmux("send-keys", "w")
	expect(t, two.text(fourth), "^HTTP 200")
	inbox.shows(`(?s)Window +api: DELETE to any path by agent +1:[23]\d left.*approved +200 api DELETE /fourth`)

	inbox.tmux("send-keys", "L")
	inbox.shows("LOCKED")
	expect(t, two.call("api GET /a"), "warden: locked")
	w.expectSent(4)
}

func TestTheInboxHidesNoTextAndTakesNoPaste(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "prompt")
	inbox := w.onScreen("approve")
	inbox.shows("Nothing is waiting")
	s := w.serve()
	// An emoji with a skin tone takes two columns or four, depending on who measures it.
	reply := s.start("api POST /a", `"body":"`+strings.Repeat("👍🏽", 25)+`the end"`)
	inbox.shows("the end")

	time.Sleep(pastGuard)
	inbox.tmux("set-buffer", "y")
	inbox.tmux("paste-buffer", "-p")
	inbox.tmux("send-keys", "n")
	expect(t, s.text(reply), "approval_denied")
	w.expectSent(0)
}
