package approval

import (
	"context"
	"sync"
	"time"

	"github.com/gen2brain/beeep"
)

// buttonless is a screen whose notifications have no buttons, so it shows the reminder for every question.
type buttonless struct{}

var setAppName = sync.OnceFunc(func() { beeep.AppName = "Warden" })

func (b buttonless) ask(ctx context.Context, _ *Question, _ func()) (Answer, error) {
	return NoAnswer, b.remind(ctx)
}

// remind gives beeep fixed text only: it escapes nothing, and on Windows can hand the text to PowerShell.
func (buttonless) remind(ctx context.Context) error {
	// beeep cannot tell when its notification has gone.
	const assumedLife = 10 * time.Second
	setAppName()
	if err := beeep.Notify(reminderTitle, reminderText, ""); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
	case <-time.After(assumedLife):
	}
	return nil
}

func (buttonless) describe(context.Context) string { return "notifications without buttons" }
