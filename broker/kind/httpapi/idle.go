package httpapi

import (
	"context"
	"io"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/idle"
)

// watched tells the idle timer of each read.
type watched struct {
	io.ReadCloser
	idle *idle.Timer
}

func (w watched) Read(p []byte) (int, error) {
	defer w.idle.Moved()
	return w.ReadCloser.Read(p)
}

// A patientSession does not count the wait for room in memory as idle time.
type patientSession struct {
	kind.Session
	idle *idle.Timer
}

// Hold lets the timer run only during the reads of reply, since Warden can have to wait before any of them.
func (s patientSession) Hold(ctx context.Context, reply io.Reader, length, limit int64) ([]byte, error) {
	s.idle.Pause()
	defer s.idle.Resume()
	return s.Session.Hold(ctx, timedReader{reply, s.idle}, length, limit)
}

// A timedReader runs a paused timer for the length of each read.
type timedReader struct {
	source io.Reader
	idle   *idle.Timer
}

func (r timedReader) Read(p []byte) (int, error) {
	r.idle.Resume()
	defer r.idle.Pause()
	return r.source.Read(p)
}
