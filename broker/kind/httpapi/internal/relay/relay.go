// Package relay gives a program the upstream's reply, less the secrets, or else fails. A mask is as long as what it
// replaces, so that lengths and offsets stay true.
package relay

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/warden/warden/broker/internal/hide"
	"github.com/warden/warden/broker/internal/scrub"
	"github.com/warden/warden/broker/kind"
)

// Exchange is one request of a program, and the reply to it.
type Exchange struct {
	// Begun is set once the program has part of the reply. A failure must then cut its connection.
	Begun bool
	// Bytes and Redactions count what the program got, and what was masked.
	Bytes, Redactions int

	w       http.ResponseWriter
	program *http.Request
	session kind.Session
	Options
}

// Options are what a preset and a request say about the reply.
type Options struct {
	// Wanted is nil for the whole body.
	Wanted       *ByteRange
	HiddenFields hide.Fields
	// Select is nil unless the preset shows only some fields. It is given a body that is not yet scrubbed, and returns
	// what the program may see, and how much was masked.
	Select func(response *http.Response, body []byte) (selected []byte, redactions int, err error)
	// Limit is the size of the largest body that may be held.
	Limit int64
}

// New returns the exchange for a program's request.
func New(w http.ResponseWriter, program *http.Request, session kind.Session, options Options) *Exchange {
	return &Exchange{w: w, program: program, session: session, Options: options}
}

// filtered reports whether the preset keeps fields from the program. Only a whole body shows where those are.
func (e *Exchange) filtered() bool { return len(e.HiddenFields.Names) > 0 || e.Select != nil }

// Ask sets the headers of the upstream's request that decide which bytes come back.
func (e *Exchange) Ask(request *http.Request) {
	// With no header, net/http asks for gzip and undoes it. That loses the length, so it is only for a program that
	// would have lost it too.
	if !e.acceptsGzip() || e.Wanted != nil || !e.program.ProtoAtLeast(1, 1) {
		request.Header.Set("Accept-Encoding", "identity")
	}
	if strings.Contains(e.program.Header.Get("Te"), "trailers") {
		request.Header.Set("Te", "trailers")
	}
	e.askForRange(request)
}

// Pass gives response to the program. If it fails before Begun is set, it has written nothing.
func (e *Exchange) Pass(ctx context.Context, response *http.Response) error {
	if response.Body == http.NoBody {
		e.passHead(response)
		return nil
	}
	if IsPartial(response) && e.filtered() {
		return hide.ErrPartial
	}
	if IsEncoded(response.Header) {
		return e.passEncoded(ctx, response)
	}
	if e.mustHold(response) {
		return e.passHeld(ctx, response)
	}
	return e.passStream(response)
}

func (e *Exchange) passHead(response *http.Response) {
	if e.Select != nil {
		response.Header.Del("Content-Length")
	}
	e.begin(response)
}

func isEvents(response *http.Response) bool {
	return strings.HasPrefix(strings.ToLower(response.Header.Get("Content-Type")), "text/event-stream")
}

// mustHold reports whether the body is needed whole before any of it can go.
func (e *Exchange) mustHold(response *http.Response) bool {
	switch {
	case e.Select != nil:
		return true
	case response.ContentLength < 0:
		// Without chunks or a length, a program could not tell a cut body from a whole one. Nor can a range be placed.
		return !e.program.ProtoAtLeast(1, 1) || e.cutsWholeBody(response)
	default:
		// If a held body is withheld, the program can still be told why.
		return e.filtered() && !isEvents(response) && response.ContentLength <= min(keptForTheReason, e.Limit)
	}
}

func (e *Exchange) passHeld(ctx context.Context, response *http.Response) error {
	body, err := e.session.Hold(ctx, response.Body, response.ContentLength, e.Limit)
	if err != nil {
		return err
	}
	return e.passWhole(response, body)
}

// passWhole passes on a body that has been read, and not yet scrubbed.
func (e *Exchange) passWhole(response *http.Response, body []byte) error {
	before := e.Redactions
	body, err := e.clean(response, body)
	if err != nil {
		return err
	}
	if e.Redactions > before || e.Select != nil {
		dropDigests(response.Header)
	}
	setLength(response, int64(len(body)))
	part, err := e.choosePart(response)
	if err != nil {
		return err
	}
	if len(response.Trailer) > 0 {
		setLength(response, -1) // Trailers need chunks.
	}
	out := &output{exchange: e, response: response}
	if _, err := part.cut(out).Write(body); err != nil && !errors.Is(err, errPartEnded) {
		return err
	}
	return out.end()
}

func (e *Exchange) clean(response *http.Response, body []byte) (clean []byte, err error) {
	var count int
	if e.Select != nil && len(body) > 0 {
		clean, count, err = e.Select(response, body)
		e.Redactions += count
		return clean, err
	}
	e.Redactions += e.session.Scrubber().Overwrite(body)
	// A program that asks for a range has its offsets from the upstream's own length.
	sizing := hide.AtLeast
	if e.Wanted != nil {
		sizing = hide.Exact
	}
	clean, count, err = hide.Bytes(body, e.HiddenFields, sizing)
	e.Redactions += count
	return clean, err
}

// keptForTheReason is how much of a stream with hidden fields waits, unless it pauses, so that it can still be
// withheld with the reason. After that it can only be cut off.
const keptForTheReason = 512 << 10

func (e *Exchange) passStream(response *http.Response) error {
	source := scrub.Sized
	sizing := hide.Exact
	if response.ContentLength < 0 {
		source = scrub.Open
		sizing = hide.AtLeast
	}
	if isEvents(response) {
		source = scrub.Events
	}
	part, err := e.choosePart(response)
	if err != nil {
		return err
	}
	out := &output{exchange: e, response: response}
	if e.filtered() {
		out.keep = keptForTheReason
	}
	count, err := e.copyClean(part.cut(out), response.Body, source, sizing)
	e.Redactions += count
	if err != nil && !errors.Is(err, errPartEnded) {
		return err
	}
	return out.end()
}

// copyClean copies body without its secrets and hidden fields, and returns how many there were.
func (e *Exchange) copyClean(
	dst scrub.Flusher, body io.ReadCloser, source scrub.Source, sizing hide.Sizing,
) (int, error) {
	if len(e.HiddenFields.Names) == 0 {
		return e.session.Stream(dst, body, source)
	}
	hider := hide.NewWriter(dst, e.HiddenFields, sizing)
	count, err := e.session.Stream(hider, body, source)
	if err == nil {
		err = hider.Close()
	}
	return count + hider.Count, err
}
