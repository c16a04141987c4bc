package httpapi

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/warden/warden/broker/budget"
	"github.com/warden/warden/broker/kind/gitpush"
	"github.com/warden/warden/broker/kind/idle"
	"github.com/warden/warden/preset"
)

const (
	// maxShownBody is the largest body that is held only so that a person can see it.
	maxShownBody = 256 << 10
	// maxSpooled is the largest upload that can wait on disk for a person. S3 takes no larger object in one request.
	maxSpooled = 5 << 30
)

// Program is a program's own request, and the connection that its reply goes to. The request's body is either held
// whole, or streams.
type Program struct {
	// Begun is set once the program has part of the reply. After a failure its connection must then be cut, so that
	// the reply does not end as if it were whole.
	Begun bool
	// MayReadPublic is set if the program may read a preset's public_paths.
	MayReadPublic bool

	w       http.ResponseWriter
	request *http.Request
	held    []byte
	// stream is nil once the body is held.
	stream io.Reader
	// start is what was read of a body that proved too large to hold. The stream begins with the same bytes.
	start []byte
	share *budget.Share
	// running is set once the request may be on its way.
	running bool
	// overflowed is set once the body has proved too large to hold.
	overflowed bool
	spool      *os.File
}

// NewProgram takes a request whose URL is absolute. The caller must Close the result.
func NewProgram(w http.ResponseWriter, r *http.Request) *Program {
	p := &Program{w: w, request: r, overflowed: r.ContentLength > MaxBodyBytes}
	if r.ContentLength != 0 {
		p.stream = withoutTrailers{r}
	}
	return p
}

// Request returns the program's request with path in place of its URL, and as much of the body as is held by now.
func (p *Program) Request(path string) *Request {
	request := &Request{Method: p.request.Method, Path: path, Body: p.held, Program: p}
	for name, values := range p.request.Header {
		request.Headers = append(request.Headers, Field{Name: name, Value: strings.Join(values, ", ")})
	}
	return request
}

func (p *Program) isPush() bool { return p.Request(p.request.URL.RequestURI()).isPush() }

// Streams reports whether there is a body that is not held.
func (p *Program) Streams() bool { return p.stream != nil }

// HoldForCheck holds a body that the check must read, or that is small enough to show.
func (p *Program) HoldForCheck(mustRead bool) *preset.Refusal {
	length := p.request.ContentLength
	if len(p.request.Trailer) > 0 {
		return errTrailers
	}
	// Of a push, only as much is held as its commands can take.
	if !mustRead && p.isPush() {
		return p.holdUpTo(gitpush.MaxBytes + int64(len(packSignature)))
	}
	if mustRead || length > 0 && length <= maxShownBody {
		return p.hold()
	}
	return nil
}

// hold reads the body into memory. If it is too large for that, it goes on streaming.
func (p *Program) hold() *preset.Refusal {
	if p.overflowed {
		return nil
	}
	return p.holdUpTo(MaxBodyBytes)
}

func (p *Program) holdUpTo(limit int64) *preset.Refusal {
	if !p.Streams() {
		return nil
	}
	data, share, err := budget.Requests.ReadAll(p.request.Context(), p.stream, p.request.ContentLength, limit, nil)
	p.share = share
	switch {
	case err != nil:
		return brokenBody(err)
	case int64(len(data)) > limit:
		p.overflowed = true
		p.start = data
		p.stream = io.MultiReader(bytes.NewReader(data), p.stream)
	default:
		p.held = data
		p.stream = nil
	}
	return nil
}

// Receive takes the whole body from the program: into memory if it fits, and else into a nameless file in dir.
func (p *Program) Receive(dir string) *preset.Refusal {
	if refusal := p.hold(); refusal != nil {
		return refusal
	}
	if !p.Streams() {
		return nil
	}
	tooLarge := preset.TooLarge.Refuse("an upload that waits for the user's approval has a limit of 5 GiB")
	if p.request.ContentLength > maxSpooled {
		return tooLarge
	}
	spool, err := os.CreateTemp(dir, "upload-")
	if err != nil {
		return brokenBody(err)
	}
	p.spool = spool
	_ = os.Remove(p.spool.Name()) // Windows refuses while the file is open, so Close tries again.
	size, err := io.Copy(p.spool, io.LimitReader(p.stream, maxSpooled+1))
	if err != nil {
		return brokenBody(err)
	}
	if size > maxSpooled {
		return tooLarge
	}
	p.stream = io.NewSectionReader(p.spool, 0, size)
	// The check reads a push's start again after the question.
	if !p.isPush() {
		p.start = nil
		p.share.Release()
		p.share = nil
	}
	return nil
}

// upload returns the streamed body as grant lets it go.
func (p *Program) upload(grant *Grant, timer *idle.Timer) (*checkedUpload, *preset.Refusal) {
	upload := grant.newUpload(watched{io.NopCloser(p.stream), timer})
	// A body that was held in part has room enough already.
	if p.share == nil {
		timer.Pause()
		share, err := budget.Requests.Reserve(p.request.Context(), upload.room())
		timer.Resume()
		if err != nil {
			return nil, brokenBody(err)
		}
		p.share = share
	}
	if err := upload.checkStart(); err != nil {
		return nil, brokenBody(err)
	}
	return upload, nil
}

// Close lets go of the body.
func (p *Program) Close() {
	p.share.Release()
	if p.spool != nil {
		_ = p.spool.Close() // Nothing in it is needed any more.
		_ = os.Remove(p.spool.Name())
	}
}

func brokenBody(err error) *preset.Refusal {
	if refusal, ok := errors.AsType[*preset.Refusal](err); ok {
		return refusal
	}
	return refuseWithCause(preset.InvalidRequest, "the body was not received whole", err.Error())
}

var errTrailers = preset.InvalidRequest.Refuse(
	"a request's trailers come too late to be checked; send them as headers")

// withoutTrailers is a request's body, which fails at its end if trailers follow that were not announced.
type withoutTrailers struct{ *http.Request }

func (r withoutTrailers) Read(p []byte) (int, error) {
	n, err := r.Body.Read(p)
	if err == io.EOF && len(r.Trailer) > 0 {
		return 0, errTrailers
	}
	return n, err
}
