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
	busPatience       = 3 * time.Second
)

// notifier speaks to a freedesktop notification daemon. beeep has no buttons,
// and other libraries take an action from any process on the bus.
type notifier struct{ findBus func() bool }

// daemon is a private connection, and the one peer whose signals count on it.
type daemon struct {
	conn         *dbus.Conn
	owner        string
	capabilities []string
}

// with runs use on a connection that is cut soon after ctx ends, even if the daemon hangs.
func (n notifier) with(ctx context.Context, use func(*daemon) error) error {
	if !n.findBus() {
		return errAbsent
	}
	life, cut := context.WithCancel(context.WithoutCancel(ctx))
	defer cut()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, cut) })()
	setUp := time.AfterFunc(busPatience, cut)
	var d daemon
	var err error
	if d.conn, err = dbus.ConnectSessionBus(dbus.WithContext(life), dbus.WithSignalHandler(dbus.NewSequentialSignalHandler())); err != nil {
		return errAbsent
	}
	if d.conn.Object(notifications, notificationsPath).Call(notifications+".GetCapabilities", 0).Store(&d.capabilities) != nil ||
		d.conn.BusObject().Call("org.freedesktop.DBus.GetNameOwner", 0, notifications).Store(&d.owner) != nil || !setUp.Stop() {
		return errAbsent
	}
	return use(&d)
}

var markup = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

func (n notifier) ask(ctx context.Context, r *Question, shown func()) (answer Answer, err error) {
	err = n.with(ctx, func(d *daemon) error {
		if !slices.Contains(d.capabilities, "actions") {
			return plain{}.point(ctx)
		}
		title, body := r.popupText()
		if slices.Contains(d.capabilities, "body-markup") {
			body = markup.Replace(body)
		}
		answer, err = d.show(ctx, title, body, r.choices(), shown)
		return err
	})
	return answer, err
}

func (n notifier) describe(ctx context.Context) (text string) {
	_ = n.with(ctx, func(d *daemon) error {
		if text = "notifications with buttons"; !slices.Contains(d.capabilities, "actions") {
			text = plain{}.describe(ctx)
		}
		return nil
	})
	return text
}

func (n notifier) point(ctx context.Context) error {
	return n.with(ctx, func(d *daemon) error {
		_, err := d.show(ctx, pointerTitle, pointerText, nil, func() {})
		return err
	})
}

func (d *daemon) show(ctx context.Context, title, body string, choices []choice, shown func()) (Answer, error) {
	signals := make(chan *dbus.Signal, 16)
	d.conn.Signal(signals)
	if err := d.conn.AddMatchSignal(dbus.WithMatchSender(d.owner), dbus.WithMatchInterface(notifications)); err != nil {
		return NoAnswer, fmt.Errorf("listening to the notification daemon: %w", err)
	}
	// None is called "default", so a click on the text answers nothing.
	actions := []string{}
	for _, c := range choices {
		actions = append(actions, string(c.answer), c.label)
	}
	const critical, neverExpires = byte(2), int32(0)
	object := d.conn.Object(d.owner, notificationsPath)
	var id uint32
	err := object.Call(notifications+".Notify", 0, "Warden", uint32(0), "dialog-password", title, body, actions,
		map[string]dbus.Variant{"urgency": dbus.MakeVariant(critical)}, neverExpires).Store(&id)
	if err != nil {
		return NoAnswer, fmt.Errorf("showing a notification: %w", err)
	}
	shown()
	defer object.Call(notifications+".CloseNotification", 0, id)
	for {
		select {
		case <-ctx.Done():
			return NoAnswer, nil
		case signal, open := <-signals:
			if !open {
				return NoAnswer, errAbsent
			}
			// The match rule is not enough: a signal addressed to this connection bypasses it.
			if signal.Sender != d.owner || len(signal.Body) != 2 || signal.Body[0] != any(id) {
				continue
			}
			pressed := slices.IndexFunc(choices, func(c choice) bool { return signal.Body[1] == any(string(c.answer)) })
			if signal.Name == notifications+".ActionInvoked" && pressed >= 0 {
				return choices[pressed].answer, nil
			}
			if signal.Name == notifications+".NotificationClosed" {
				return NoAnswer, nil
			}
		}
	}
}
