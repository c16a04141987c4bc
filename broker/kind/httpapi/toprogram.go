package httpapi

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warden/warden/broker/internal/shape"
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/httpapi/internal/relay"
	"github.com/warden/warden/broker/kind/idle"
	"github.com/warden/warden/preset"
)

// A programReceiver streams a program's body out, and the reply back to it.
type programReceiver struct {
	grant    *Grant
	session  kind.Session
	program  *Program
	exchange *relay.Exchange
	// upload is nil unless the request's body streams.
	upload *outgoing

	// ctx ends with the run, when nothing has moved for too long, or when the check stops the upload.
	ctx    context.Context //nolint:containedctx // A receiver lasts for one run.
	cancel context.CancelCauseFunc
	idle   *idle.Timer
	// stopWatching keeps the end of ctx from touching the program's connection.
	stopWatching func() bool

	mu sync.Mutex
	// closed is set once the run is over, when the connection may serve another request.
	closed bool
}

// newProgramReceiver checks the start of a streamed body. The caller must close the result, even after an error.
func (g *Grant) newProgramReceiver(ctx context.Context, session kind.Session) (*programReceiver, error) {
	r := &programReceiver{grant: g, session: session, program: g.request.Program}
	r.program.running = true
	r.ctx, r.cancel = context.WithCancelCause(ctx)
	r.idle = idle.Start(g.rules.idleSeconds, r.cancel)
	r.stopWatching = context.AfterFunc(r.ctx, r.interrupt)

	options := relay.Options{Wanted: g.byteRange, HiddenFields: g.hiddenFields(), Limit: g.rules.downloadLimit()}
	if g.rules.ResponseFields != nil {
		options.Select = r.selectFields
	}
	r.exchange = relay.New(r.program.w, r.program.request, patientSession{session, r.idle}, options)
	if !r.program.Streams() {
		return r, nil
	}
	checked, refusal := r.program.upload(g, r.idle)
	if refusal != nil {
		return r, refusal
	}
	r.upload = &outgoing{body: checked, stop: r.cancel}
	return r, nil
}

// interrupt wakes a read or a write that waits on a program which has stalled.
func (r *programReceiver) interrupt() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.closed {
		control := http.NewResponseController(r.program.w)
		_ = control.SetWriteDeadline(time.Now()) // These fail only on a connection that is closed already.
		_ = control.SetReadDeadline(time.Now())
	}
}

func (r *programReceiver) close() {
	r.stopWatching()
	r.idle.Stop()
	r.mu.Lock()
	r.closed = true
	r.mu.Unlock()
	r.cancel(nil)
	if r.upload != nil {
		_ = r.upload.Close() // It cannot fail.
	}
}

func (r *programReceiver) prepare(request *http.Request) {
	if r.upload != nil {
		request.Body = r.upload
		request.ContentLength = r.program.request.ContentLength
	}
	r.exchange.Ask(request)
}

func (r *programReceiver) receive(ctx context.Context, response *http.Response) (kind.Outcome, error) {
	if response.Body != http.NoBody {
		response.Body = watched{response.Body, r.idle}
	}
	r.grant.nameScopeInLinks(response.Header)
	err := r.exchange.Pass(ctx, response)
	r.program.Begun = r.exchange.Begun
	return kind.Outcome{Streamed: r.exchange.Bytes, Redactions: r.exchange.Redactions}, err
}

// selectFields gives a program what an agent would see of a body on a preset with response_fields.
func (r *programReceiver) selectFields(response *http.Response, raw []byte) ([]byte, int, error) {
	b := decodeBody(response, raw, r.session.Scrubber())
	clean, count := r.session.Scrubber().Bytes(b.data)
	visible, hidden, err := b.hide(clean, r.grant)
	count += b.redactions + hidden
	if err != nil {
		return nil, count, err
	}
	if b.mediaType != "" {
		response.Header.Set("Content-Type", b.mediaType+"; charset=utf-8")
	}
	selected, _, err := shape.Select(visible, r.grant.rules.ResponseFields)
	// An error or a redirect still means what its status says without its body.
	if err != nil && response.StatusCode < http.StatusMultipleChoices {
		return nil, count, shape.ErrNotSelectable
	}
	return selected, count, nil
}

// An outgoing body is read by net/http, on a goroutine that can outlive the run.
type outgoing struct {
	body io.Reader
	// stop ends the run when the check refuses a part of the body.
	stop   context.CancelCauseFunc
	closed atomic.Bool
}

// Read fails after Close, since the rest of the body is then someone else's to read.
func (o *outgoing) Read(p []byte) (int, error) {
	if o.closed.Load() {
		return 0, http.ErrBodyReadAfterClose
	}
	n, err := o.body.Read(p)
	if refusal, ok := errors.AsType[*preset.Refusal](err); ok {
		o.stop(refusal.Then("; the upload was cut off there, unfinished"))
	}
	return n, err
}

func (o *outgoing) Close() error {
	o.closed.Store(true)
	return nil
}
