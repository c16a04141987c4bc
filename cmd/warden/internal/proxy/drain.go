package proxy

import (
	"errors"
	"io"
	"net/http"
	"time"
)

const (
	// drainPause is how long a program may send nothing before it is taken to have seen the reply.
	drainPause = time.Second
	// drainLimit is how long the rest of an upload is read at most.
	drainLimit = time.Minute
)

// drain reads the rest of an upload that was turned down. Many programs read no reply until they have sent their
// whole body, and would see only a broken connection if it were closed on them.
func drain(w http.ResponseWriter, body io.Reader) {
	control := http.NewResponseController(w)
	_ = control.Flush() // A program that has gone fails the read too.
	deadline := time.Now().Add(drainLimit)
	for time.Now().Before(deadline) {
		_ = control.SetReadDeadline(time.Now().Add(drainPause))
		_, err := io.CopyN(io.Discard, body, 32<<10)
		if errors.Is(err, io.EOF) {
			_ = control.SetReadDeadline(time.Time{}) // The connection can serve another request.
		}
		if err != nil {
			return
		}
	}
}

// A statusRecorder remembers the status of the reply that is written through it.
type statusRecorder struct {
	http.ResponseWriter
	status int
}

func (w *statusRecorder) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

func (w *statusRecorder) Unwrap() http.ResponseWriter { return w.ResponseWriter }
