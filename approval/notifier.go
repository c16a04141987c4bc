package approval

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/godbus/dbus/v5"
)

const (
	notifications     = "org.freedesktop.Notifications"
	notificationsPath = "/org/freedesktop/Notifications"

	// connectTimeout is how long the bus and the daemon have to introduce themselves.
	connectTimeout = 3 * time.Second
	// clearTimeout is how long the daemon has to clear a notification that is no longer wanted.
	clearTimeout = time.Second
)

var markupEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// notifier is the screen of a freedesktop notification daemon. It speaks D-Bus itself because
// beeep has no buttons, and other libraries take a button's press from any process on the bus.
type notifier struct{ findBus func() bool }

func (n notifier) ask(ctx context.Context, q *Question, onShown func()) (Answer, error) {
	daemon, err := n.connect(ctx)
	if err != nil {
		return NoAnswer, err
	}
	defer daemon.disconnect()
	if !daemon.supports("actions") {
		return buttonless{}.ask(ctx, q, onShown)
	}
	title, body := q.popupText()
	if daemon.supports("body-markup") {
		body = markupEscaper.Replace(body)
	}
	return daemon.show(ctx, title, body, q.popupButtons(), onShown)
}

func (n notifier) remind(ctx context.Context) error {
	daemon, err := n.connect(ctx)
	if err != nil {
		return err
	}
	defer daemon.disconnect()
	_, err = daemon.show(ctx, reminderTitle, reminderText, nil, func() {})
	return err
}

func (n notifier) describe(ctx context.Context) string {
	daemon, err := n.connect(ctx)
	if err != nil {
		return ""
	}
	defer daemon.disconnect()
	if !daemon.supports("actions") {
		return buttonless{}.describe(ctx)
	}
	return "notifications with buttons"
}

// connect returns errNoDesktop unless a daemon replies in time. The caller must disconnect.
// The connection is also cut soon after ctx ends, so that a daemon that hangs cannot hold up its caller.
func (n notifier) connect(ctx context.Context) (*notificationDaemon, error) {
	if !n.findBus() {
		return nil, errNoDesktop
	}
	connection, cut := context.WithCancel(context.WithoutCancel(ctx))
	stopWatching := context.AfterFunc(ctx, func() { time.AfterFunc(clearTimeout, cut) })
	daemon := &notificationDaemon{disconnect: func() {
		stopWatching()
		cut()
	}}
	timeout := time.AfterFunc(connectTimeout, cut)
	err := daemon.dial(connection)
	inTime := timeout.Stop()
	if err != nil || !inTime {
		daemon.disconnect()
		return nil, errNoDesktop
	}
	return daemon, nil
}

// A notificationDaemon is a private connection to the daemon.
type notificationDaemon struct {
	conn       *dbus.Conn
	disconnect func()
	// owner is the daemon's unique name on the bus. Only its signals count.
	owner        string
	capabilities []string
}

func (d *notificationDaemon) dial(ctx context.Context) error {
	// Signals must stay in order, since a press is followed at once by the notification's closing.
	inOrder := dbus.WithSignalHandler(dbus.NewSequentialSignalHandler())
	conn, err := dbus.ConnectSessionBus(dbus.WithContext(ctx), inOrder)
	if err != nil {
		return err
	}
	d.conn = conn
	// This call comes first because it starts a daemon that is not yet running.
	service := conn.Object(notifications, notificationsPath)
	if err := service.Call(notifications+".GetCapabilities", 0).Store(&d.capabilities); err != nil {
		return err
	}
	return conn.BusObject().Call("org.freedesktop.DBus.GetNameOwner", 0, notifications).Store(&d.owner)
}

func (d *notificationDaemon) supports(capability string) bool {
	return slices.Contains(d.capabilities, capability)
}

func (d *notificationDaemon) call(method string, args ...any) *dbus.Call {
	return d.conn.Object(d.owner, notificationsPath).Call(notifications+"."+method, 0, args...)
}

// show keeps a notification up until a button is pressed, it is dismissed or ctx ends.
func (d *notificationDaemon) show(
	ctx context.Context, title, body string, buttons []button, onShown func(),
) (Answer, error) {
	signals := make(chan *dbus.Signal, 16)
	d.conn.Signal(signals)
	if err := d.conn.AddMatchSignal(dbus.WithMatchSender(d.owner), dbus.WithMatchInterface(notifications)); err != nil {
		return NoAnswer, fmt.Errorf("listening to the notification daemon: %w", err)
	}
	id, err := d.notify(title, body, buttons)
	if err != nil {
		return NoAnswer, fmt.Errorf("showing a notification: %w", err)
	}
	onShown()
	defer d.call("CloseNotification", id)
	for {
		select {
		case <-ctx.Done():
			return NoAnswer, nil
		case signal, ok := <-signals:
			if !ok {
				return NoAnswer, errNoDesktop
			}
			if answer, isOver := d.readSignal(signal, id, buttons); isOver {
				return answer, nil
			}
		}
	}
}

// notify shows a notification that stays until it is closed, and returns its id.
func (d *notificationDaemon) notify(title, body string, buttons []button) (uint32, error) {
	const (
		replacesNone = uint32(0)
		icon         = "dialog-password"
		critical     = byte(2)
		neverExpires = int32(0)
	)
	// No action is called "default", so a click on the text answers nothing.
	actions := []string{}
	for _, b := range buttons {
		actions = append(actions, string(b.answer), b.label)
	}
	hints := map[string]dbus.Variant{"urgency": dbus.MakeVariant(critical)}
	var id uint32
	err := d.call("Notify", "Warden", replacesNone, icon, title, body, actions, hints, neverExpires).Store(&id)
	return id, err
}

// readSignal reports whether signal ends the notification called id, and with which answer.
func (d *notificationDaemon) readSignal(signal *dbus.Signal, id uint32, buttons []button) (answer Answer, isOver bool) {
	// The match rule is not enough: any process can bypass it by addressing a signal to this connection.
	if signal.Sender != d.owner {
		return NoAnswer, false
	}
	if len(signal.Body) != 2 || signal.Body[0] != any(id) {
		return NoAnswer, false
	}
	switch signal.Name {
	case notifications + ".NotificationClosed":
		return NoAnswer, true
	case notifications + ".ActionInvoked":
		for _, b := range buttons {
			if signal.Body[1] == any(string(b.answer)) {
				return b.answer, true
			}
		}
	}
	return NoAnswer, false
}
