package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/broker/internal/relay"
	"github.com/warden/warden/broker/internal/send"
	"github.com/warden/warden/preset"
)

// defaultIdle is how long nothing may move, where the preset sets no timeout.
const defaultIdle = 5 * time.Minute

// A stream is a hop whose reply goes straight to a program.
type stream struct {
	*hop
	w       http.ResponseWriter
	program *http.Request
	body    *programBody
	moved   func()
	begun   bool
}

// stream is perform for a program's request, whose bodies may have any size.
func (b *Broker) stream(h *hop, body *programBody, w http.ResponseWriter, r *http.Request) (*preset.Refusal, bool) {
	idle := cmp.Or(time.Duration(h.Timeout)*time.Second, defaultIdle)
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	timer := time.AfterFunc(idle, func() {
		cancel(fmt.Errorf("nothing moved for %s", idle))
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now())
		_ = http.NewResponseController(w).SetReadDeadline(time.Now())
	})
	defer timer.Stop()
	s := &stream{hop: h, w: w, program: r, body: body, moved: func() { timer.Reset(idle) }}
	result := b.record(h.intent, !h.grant.Read(), func() (audit.Outcome, *preset.Refusal) { return b.pass(ctx, s) })
	return result.Refusal, s.begun
}

// pass is fetch for a stream.
func (b *Broker) pass(ctx context.Context, s *stream) (audit.Outcome, *preset.Refusal) {
	var upload *outgoing
	if s.body.streams() {
		checked, refusal := s.body.upload(s.grant, s.moved)
		if refusal != nil {
			return audit.Outcome{}, refusal
		}
		upload = &outgoing{body: checked}
		defer upload.Close()
	}
	sender, request, refusal := b.prepare(ctx, s.hop)
	if refusal != nil {
		return audit.Outcome{}, refusal
	}
	if upload != nil {
		request.Body = upload
		request.ContentLength = s.program.ContentLength
	}
	exchange := relay.New(s.w, s.program, s.grant, s.scrubber)
	exchange.Ask(request)
	response, failure := sender.Open(request)
	if failure != nil {
		return audit.Outcome{}, cmp.Or(upload.refusal(), s.explainFailure(failure))
	}
	defer response.Body.Close()
	outcome := audit.Outcome{Status: response.StatusCode}
	if response.Body != http.NoBody {
		response.Body = watched{response.Body, s.moved}
	}
	err := exchange.Pass(ctx, response)
	s.begun = exchange.Begun
	outcome.ResponseBytes = exchange.Bytes
	outcome.Redactions = exchange.Redactions
	if err != nil {
		return outcome, cmp.Or(upload.refusal(), s.explainFailure(send.Broke(ctx, outcome.Status, err)))
	}
	return outcome, nil
}

// An outgoing body is read by net/http, on a goroutine that can outlive the call.
type outgoing struct {
	body    io.Reader
	closed  atomic.Bool
	refused atomic.Pointer[preset.Refusal]
}

// Read fails after Close, since the rest of the body is then someone else's to read.
func (o *outgoing) Read(p []byte) (int, error) {
	if o.closed.Load() {
		return 0, http.ErrBodyReadAfterClose
	}
	n, err := o.body.Read(p)
	if refusal, ok := errors.AsType[*preset.Refusal](err); ok {
		o.refused.Store(refusal.Code.Refuse("%s; the upload was cut off there, unfinished", refusal.Reason))
	}
	return n, err
}

func (o *outgoing) Close() error {
	o.closed.Store(true)
	return nil
}

// refusal returns why the check stopped the upload, or nil.
func (o *outgoing) refusal() *preset.Refusal {
	if o == nil {
		return nil
	}
	return o.refused.Load()
}

// watched tells the idle timer of each read.
type watched struct {
	io.ReadCloser
	moved func()
}

func (w watched) Read(p []byte) (int, error) {
	defer w.moved()
	return w.ReadCloser.Read(p)
}
