// Package idle ends a program's request in which nothing has moved for too long. An action that has Streams set gets
// no other time limit.
package idle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// defaultLimit applies where the preset sets no timeout.
const defaultLimit = 5 * time.Minute

// ErrStalled is wrapped by the cause with which a Timer stops its request.
var ErrStalled = errors.New("nothing moved")

// A Timer is safe for concurrent use.
type Timer struct {
	limit time.Duration

	mu    sync.Mutex
	timer *time.Timer
	// pauses counts the calls of Pause that no Resume has undone yet.
	pauses int
}

// Start calls stop once nothing has moved for the preset's timeout, which is 0 if it sets none. The caller must Stop
// the timer.
func Start(timeoutSeconds int, stop context.CancelCauseFunc) *Timer {
	limit := cmp.Or(time.Duration(timeoutSeconds)*time.Second, defaultLimit)
	expire := func() { stop(fmt.Errorf("%w for %s", ErrStalled, limit)) }
	return &Timer{limit: limit, timer: time.AfterFunc(limit, expire)}
}

// Moved starts the time again, unless the timer is paused or stopped.
func (t *Timer) Moved() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.pauses == 0 {
		t.timer.Reset(t.limit)
	}
}

// Pause holds the timer while the request waits for Warden, which is the fault of neither peer.
func (t *Timer) Pause() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.pauses++
	t.timer.Stop()
}

// Resume undoes one Pause, and starts the time again.
func (t *Timer) Resume() {
	t.mu.Lock()
	t.pauses--
	t.mu.Unlock()
	t.Moved()
}

// Stop ends the timer for good.
func (t *Timer) Stop() { t.Pause() }
