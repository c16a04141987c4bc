//go:build linux

package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/godbus/dbus/v5"

	"github.com/warden/warden/approval"
	"github.com/warden/warden/keychain/keychaintest"
)

const (
	notificationsName = "org.freedesktop.Notifications"
	notificationsPath = "/org/freedesktop/Notifications"
)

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
