package broker

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/warden/warden/preset"
)

// watchInterval is how often work that is under way looks at the lock and the policy.
const watchInterval = 250 * time.Millisecond

// watch calls look at each interval until stop is called. It cancels the work with the first refusal.
func watch(look func() *preset.Refusal, cancel context.CancelCauseFunc) (stop func()) {
	var mu sync.Mutex
	var timer *time.Timer
	stopped := false

	mu.Lock()
	defer mu.Unlock()
	timer = time.AfterFunc(watchInterval, func() {
		if refusal := look(); refusal != nil {
			cancel(refusal)
			return
		}
		mu.Lock()
		defer mu.Unlock()
		if !stopped {
			timer.Reset(watchInterval)
		}
	})
	return func() {
		mu.Lock()
		defer mu.Unlock()
		stopped = true
		timer.Stop()
	}
}

// A clock counts a preset's timeout down over the steps of a call. It stands still between steps, and while a reply
// waits for room in memory. A nil clock never runs out.
type clock struct {
	limit, left time.Duration
	since       time.Time
	timer       *time.Timer
}

func newClock(limit time.Duration) *clock { return &clock{limit: limit, left: limit} }

// start runs the clock until stop. It calls cancel if the time runs out.
func (c *clock) start(cancel context.CancelCauseFunc) {
	if c == nil {
		return
	}
	c.since = time.Now()
	c.timer = time.AfterFunc(c.left, func() {
		cancel(fmt.Errorf("no whole reply came within %s (the preset's timeout)", c.limit))
	})
}

func (c *clock) stop() {
	if c == nil {
		return
	}
	c.timer.Stop()
	c.left -= time.Since(c.since)
}
