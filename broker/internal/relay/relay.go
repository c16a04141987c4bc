// Package relay gives a program the upstream's reply, less the secrets, or else fails. A mask is as long as what it
// replaces, so that lengths and offsets stay true.
package relay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/warden/warden/broker/budget"
	"github.com/warden/warden/broker/internal/hide"
	"github.com/warden/warden/broker/internal/scrub"
	"github.com/warden/warden/broker/internal/send"
	"github.com/warden/warden/broker/internal/shape"
	"github.com/warden/warden/preset"
)

// Exchange is one request of a program, and the reply to it.
type Exchange struct {
	// Begun is set once the program has part of the reply. A failure must then cut its connection.
	Begun bool
	// Bytes and Redactions count what the program got, and what was masked.
	Bytes, Redactions int

	w        http.ResponseWriter
	program  *http.Request
	preset   *preset.Preset
	wanted   *preset.ByteRange // nil for the whole body
	scrubber *scrub.Scrubber
}

// New returns the exchange for a program's request, which grant admitted.
func New(w http.ResponseWriter, program *http.Request, grant *preset.Grant, scrubber *scrub.Scrubber) *Exchange {
	return &Exchange{w: w, program: program, preset: grant.Preset(), wanted: grant.Range(), scrubber: scrubber}
}

// filtered reports whether the preset keeps fields from the program. Only a whole body shows where those are.
func (e *Exchange) filtered() bool {
	return len(e.preset.HiddenFields) > 0 || e.preset.ResponseFields != nil
}

// Ask sets the headers of the upstream's request that decide which bytes come back.
func (e *Exchange) Ask(request *http.Request) {
	// With no header, net/http asks for gzip and undoes it. That loses the length, so it is only for a program that
	// would have lost it too.
	if !e.acceptsGzip() || e.wanted != nil || !e.program.ProtoAtLeast(1, 1) {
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
	if response.StatusCode == http.StatusPartialContent && e.filtered() {
		return hide.ErrPartial
	}
	if shape.IsEncoded(response.Header) {
		return e.passEncoded(ctx, response)
	}
	if e.mustHold(response) {
		return e.passHeld(ctx, response)
	}
	return e.passStream(response)
}

func (e *Exchange) passHead(response *http.Response) {
	if e.preset.ResponseFields != nil {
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
	case e.preset.ResponseFields != nil:
		return true
	case isEvents(response):
		return false
	case response.ContentLength < 0:
		// Without chunks or a length, a program could not tell a cut body from a whole one. Nor can a range be placed.
		return !e.program.ProtoAtLeast(1, 1) || e.cutsWholeBody(response)
	default:
		// If a held body is withheld, the program can still be told why.
		return e.filtered() && response.ContentLength <= int64(e.preset.DownloadLimit())
	}
}

// hold reads the body whole. The caller must release the share, even after an error.
func (e *Exchange) hold(ctx context.Context, response *http.Response) ([]byte, *budget.Share, error) {
	limit := int64(e.preset.DownloadLimit())
	if response.ContentLength > limit {
		return nil, nil, tooLarge(limit)
	}
	body, share, err := budget.Replies.ReadAll(ctx, response.Body, response.ContentLength, limit, nil)
	if err == nil && int64(len(body)) > limit {
		err = tooLarge(limit)
	}
	return body, share, err
}

func tooLarge(limit int64) error {
	return fmt.Errorf("%w: it is past %d bytes (the preset's max_download_bytes); ask for less", send.ErrTooLarge, limit)
}

func (e *Exchange) passHeld(ctx context.Context, response *http.Response) error {
	body, share, err := e.hold(ctx, response)
	defer share.Release()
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
	if e.Redactions > before || e.preset.ResponseFields != nil {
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

func (e *Exchange) clean(response *http.Response, body []byte) ([]byte, error) {
	if e.preset.ResponseFields != nil && len(body) > 0 {
		return e.selectFields(response, body)
	}
	e.Redactions += e.scrubber.Overwrite(body)
	body, count, err := hide.Bytes(body, e.preset.HiddenFields, hide.AtLeast)
	e.Redactions += count
	return body, err
}

func (e *Exchange) selectFields(response *http.Response, body []byte) ([]byte, error) {
	reply := shape.Clean(&send.Response{Header: response.Header, Body: body}, e.scrubber)
	reply.Hide(e.preset.HiddenFields)
	if reply.Withheld != nil {
		return nil, reply.Withheld
	}
	e.Redactions += reply.Redactions
	if !reply.Binary && reply.MediaType != "" {
		response.Header.Set("Content-Type", reply.MediaType+"; charset=utf-8")
	}
	selected, _, err := shape.Select(reply.Body, e.preset.ResponseFields)
	// An error or a redirect still means what its status says without its body.
	if err != nil && response.StatusCode < http.StatusMultipleChoices {
		return nil, shape.ErrNotSelectable
	}
	return selected, nil
}

// keptForTheReason is how much of a stream with hidden fields waits, unless it pauses, so that it can still be
// withheld with the reason. After that it can only be cut off.
const keptForTheReason = 512 << 10

func (e *Exchange) passStream(response *http.Response) error {
	source, sizing := scrub.Sized, hide.Exact
	if response.ContentLength < 0 {
		source, sizing = scrub.Open, hide.AtLeast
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
func (e *Exchange) copyClean(dst scrub.Flusher, body io.ReadCloser, source scrub.Source, sizing hide.Sizing) (int, error) {
	if len(e.preset.HiddenFields) == 0 {
		return e.scrubber.Copy(dst, body, source)
	}
	hider := hide.NewWriter(dst, e.preset.HiddenFields, sizing)
	count, err := e.scrubber.Copy(hider, body, source)
	if err == nil {
		err = hider.Close()
	}
	return count + hider.Count, err
}
