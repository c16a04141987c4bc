package approval

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/gen2brain/beeep"
)

const (
	// settle is how long a request holds back, in case it is the first of a burst.
	settle = 150 * time.Millisecond
	// burstGap is the longest pause within a burst.
	burstGap = time.Second
	// maxPopups bounds what an agent can put on the screen by pacing its calls.
	maxPopups = 3

	pointerTitle = "Warden: calls wait for your approval"
	pointerText  = "Run `warden approve` in a terminal to see and answer them."
)

// errAbsent means that a channel is not there, which is no fault.
var errAbsent = errors.New("there is no desktop to ask on")

// A screen is a platform's way to show a popup. It is cleared when ctx ends.
type screen interface {
	// ask shows r with buttons, and returns NoAnswer if it is dismissed. It calls shown as the popup appears.
	ask(ctx context.Context, r *Question, shown func()) (Answer, error)
	// point shows fixed text that leads to the inbox.
	point(ctx context.Context) error
	describe(ctx context.Context) string
}

// Desktop asks by notification or dialog. A burst gets one popup with no buttons.
type Desktop struct {
	screen screen

	mu     sync.Mutex
	bursts []*burst
}

type burst struct {
	members int
	last    time.Time
	crowded chan struct{} // closed at the second member
	pointer func() error  // shows the popup once, and returns when it is gone
	end     context.CancelFunc
}

// NewDesktop returns this platform's channel. findBus must make the session
// bus's address known to the libraries, or report that there is none.
func NewDesktop(findBus func() bool) *Desktop {
	switch runtime.GOOS {
	case "darwin":
		return &Desktop{screen: dialog{program: "/usr/bin/osascript"}}
	case "windows":
		return &Desktop{screen: plain{}}
	default:
		return &Desktop{screen: notifier{findBus}}
	}
}

func (*Desktop) String() string { return "desktop" }

// Describe says what a person would see, or "" if nothing. It shows nothing itself.
func (d *Desktop) Describe(ctx context.Context) string { return d.screen.describe(ctx) }

// Ask goes on waiting after a dismissal, since the person may be on their way to the inbox.
func (d *Desktop) Ask(ctx context.Context, r Question) (Answer, error) {
	answer, err := d.show(ctx, &r)
	if answer == NoAnswer && err == nil {
		<-ctx.Done()
	}
	return answer, err
}

// askGuarded shows r again for as long as its button is pressed too soon after the popups have moved.
func (d *Desktop) askGuarded(ctx context.Context, r *Question) (Answer, error) {
	guard := popupGuard{dir: r.dir}
	for {
		answer, err := d.screen.ask(ctx, r, guard.restart)
		if errors.Is(err, errAbsent) {
			return NoAnswer, err
		}
		passed := guard.passed()
		guard.restart() // this popup has gone, and the others close the gap
		if answer == NoAnswer || err != nil || passed {
			return answer, err
		}
	}
}

func (d *Desktop) show(ctx context.Context, r *Question) (Answer, error) {
	b := d.join(r.dir)
	defer d.leave(b)
	alone, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-b.crowded:
			cancel()
		case <-alone.Done():
		}
	}()
	select {
	case <-time.After(settle):
		if answer, err := d.askGuarded(alone, r); answer != NoAnswer || alone.Err() == nil {
			return answer, err
		}
	case <-alone.Done():
	}
	if err := ctx.Err(); err != nil {
		return NoAnswer, err
	}
	gone := make(chan error, 1)
	go func() { gone <- b.pointer() }()
	select {
	case err := <-gone:
		return NoAnswer, err
	case <-ctx.Done():
		return NoAnswer, nil
	}
}

func (d *Desktop) join(dir string) *burst {
	d.mu.Lock()
	defer d.mu.Unlock()
	if n := len(d.bursts); n == 0 || n < maxPopups && time.Since(d.bursts[n-1].last) > burstGap {
		ctx, end := context.WithCancel(context.Background())
		point := func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			guard := popupGuard{dir: dir}
			guard.restart()
			defer guard.restart()
			return d.screen.point(ctx)
		}
		d.bursts = append(d.bursts, &burst{crowded: make(chan struct{}), pointer: sync.OnceValue(point), end: end})
	}
	b := d.bursts[len(d.bursts)-1]
	b.last = time.Now()
	if b.members++; b.members == 2 {
		select {
		case <-b.crowded:
		default:
			close(b.crowded)
		}
	}
	return b
}

func (d *Desktop) leave(b *burst) {
	d.mu.Lock()
	b.members--
	last := b.members == 0
	if last {
		d.bursts = slices.DeleteFunc(d.bursts, func(other *burst) bool { return other == b })
	}
	d.mu.Unlock()
	if last {
		b.end()
		_ = b.pointer() // waits until the popup is cleared
	}
}

// plain is a notification without buttons.
type plain struct{}

func (p plain) ask(ctx context.Context, _ *Question, _ func()) (Answer, error) {
	return NoAnswer, p.point(ctx)
}

func (plain) describe(context.Context) string { return "notifications without buttons" }

var nameApp = sync.OnceFunc(func() { beeep.AppName = "Warden" })

// point gives beeep fixed text only: it escapes nothing, and on Windows can hand the text to PowerShell.
func (plain) point(ctx context.Context) error {
	nameApp()
	if err := beeep.Notify(pointerTitle, pointerText, ""); err != nil {
		return err
	}
	select { // beeep cannot tell when it has gone
	case <-ctx.Done():
	case <-time.After(10 * time.Second):
	}
	return nil
}
