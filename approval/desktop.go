package approval

import (
	"context"
	"errors"
	"runtime"
	"time"
)

// popupDelay is how long a question's popup is held back, in case more questions are about to follow.
const popupDelay = 150 * time.Millisecond

// A screen is a platform's way to show popups. A popup is cleared when its ctx ends.
type screen interface {
	// ask shows q with buttons, and returns NoAnswer if it is dismissed. It calls onShown as the popup appears.
	ask(ctx context.Context, q *Question, onShown func()) (Answer, error)
	// remind shows the reminder, and returns when it has gone.
	remind(ctx context.Context) error
	// describe says what a person would see, or "" if nothing.
	describe(ctx context.Context) string
}

// Desktop asks by notification or dialog. Questions that come close together
// share one popup with no buttons, so that an agent cannot flood the screen.
type Desktop struct {
	screen screen
	groups popupGroups
}

// NewDesktop returns this platform's channel. findBus must make the session
// bus's address known to the libraries, or report that there is none.
func NewDesktop(findBus func() bool) *Desktop {
	switch runtime.GOOS {
	case "darwin":
		return &Desktop{screen: dialog{program: "/usr/bin/osascript"}}
	case "windows":
		return &Desktop{screen: buttonless{}}
	default:
		return &Desktop{screen: notifier{findBus: findBus}}
	}
}

func (*Desktop) String() string { return "desktop" }

// Describe says what a person would see, or "" if nothing. It shows nothing itself.
func (d *Desktop) Describe(ctx context.Context) string { return d.screen.describe(ctx) }

// Ask goes on waiting after a dismissal, since the person may be on their way to the inbox.
func (d *Desktop) Ask(ctx context.Context, q Question) (Answer, error) {
	answer, err := d.show(ctx, &q)
	if answer == NoAnswer && err == nil {
		<-ctx.Done()
	}
	return answer, err
}

// show gives q a popup of its own until another question joins its group, and the group's reminder from then on.
func (d *Desktop) show(ctx context.Context, q *Question) (Answer, error) {
	group := d.groups.join(d.screen, q.dir)
	defer d.groups.leave(group)
	whileAlone, cancel := group.whileAlone(ctx)
	defer cancel()

	select {
	case <-time.After(popupDelay):
		answer, err := d.askGuarded(whileAlone, q)
		if answer != NoAnswer || whileAlone.Err() == nil {
			return answer, err
		}
	case <-whileAlone.Done():
	}
	if err := ctx.Err(); err != nil {
		return NoAnswer, err
	}
	return NoAnswer, group.awaitReminder(ctx)
}

// askGuarded shows q again for as long as its button is pressed too soon after the popups have moved.
func (d *Desktop) askGuarded(ctx context.Context, q *Question) (Answer, error) {
	guard := popupGuard{dir: q.dir}
	for {
		answer, err := d.screen.ask(ctx, q, guard.restart)
		if errors.Is(err, errNoDesktop) {
			return NoAnswer, err
		}
		stoodStill := guard.hasPassed()
		// This popup has gone, and the others move to close the gap.
		guard.restart()
		if answer == NoAnswer || err != nil || stoodStill {
			return answer, err
		}
	}
}
