package approval

import (
	"context"
	"runtime"

	"github.com/gen2brain/beeep"
	"github.com/godbus/dbus/v5"
)

// Notify shows a notification that asks nothing, and goes away by itself. findBus is as for NewDesktop.
func Notify(ctx context.Context, findBus func() bool, title, text string) error {
	if runtime.GOOS == "darwin" || runtime.GOOS == "windows" {
		setAppName()
		return beeep.Notify(title, text, "")
	}
	daemon, err := notifier{findBus: findBus}.connect(ctx)
	if err != nil {
		return err
	}
	defer daemon.disconnect()
	if daemon.supports("body-markup") {
		text = markupEscaper.Replace(text)
	}
	const (
		replacesNone = uint32(0)
		icon         = "dialog-information"
		usualLife    = int32(-1)
	)
	noHints := map[string]dbus.Variant{}
	return daemon.call("Notify", "Warden", replacesNone, icon, title, text, []string{}, noHints, usualLife).Err
}
