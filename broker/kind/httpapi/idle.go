package httpapi

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/warden/warden/broker/kind"
)

// defaultIdle is how long nothing may move, where the preset sets no timeout.
const defaultIdle = 5 * time.Minute

// An idleTimer ends a program's request in which nothing has moved for too long.
type idleTimer struct {
	limit time.Duration

	mu    sync.Mutex
	timer *time.Timer
	// pauses counts the calls of pause that no resume has undone yet.
	pauses int
}

func newIdleTimer(limit time.Duration, expire func()) *idleTimer {
	return &idleTimer{limit: limit, timer: time.AfterFunc(limit, expire)}
}

// moved starts the time again, unless the timer is paused.
func (t *idleTimer) moved() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.pauses == 0 {
		t.timer.Reset(t.limit)
	}
}

// pause stops the timer while the request waits for Warden, which is the fault of neither peer.
func (t *idleTimer) pause() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.pauses++
	t.timer.Stop()
}

func (t *idleTimer) resume() {
	t.mu.Lock()
	t.pauses--
	t.mu.Unlock()
	t.moved()
}

// watched tells the idle timer of each read.
type watched struct {
	io.ReadCloser
	idle *idleTimer
}

func (w watched) Read(p []byte) (int, error) {
	defer w.idle.moved()
	return w.ReadCloser.Read(p)
}

// A patientSession does not count the wait for room in memory as idle time.
type patientSession struct {
	kind.Session
	idle *idleTimer
}

// Hold lets the timer run only during the reads of reply, since Warden can have to wait before any of them.
func (s patientSession) Hold(ctx context.Context, reply io.Reader, length, limit int64) ([]byte, error) {
	s.idle.pause()
	defer s.idle.resume()
	return s.Session.Hold(ctx, timedReader{reply, s.idle}, length, limit)
}

// A timedReader runs a paused timer for the length of each read.
type timedReader struct {
	source io.Reader
	idle   *idleTimer
}

func (r timedReader) Read(p []byte) (int, error) {
	r.idle.resume()
	defer r.idle.pause()
	return r.source.Read(p)
}
