package httpapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

func blankRequest(ctx context.Context, method string, address url.URL) *http.Request {
	r := &http.Request{Method: method, URL: &address, Header: http.Header{"User-Agent": {"warden"}}}
	return r.WithContext(ctx)
}

// A trip is one request on the wire. It follows how far the request got, so that a failure can say so.
type trip struct {
	session kind.Session
	target  string
	read    bool

	connected atomic.Bool
	// status is set once the reply has begun.
	status int
}

// send returns once the reply has begun. It follows no redirect.
func (t *trip) send(transport *http.Transport, request *http.Request) (*http.Response, error) {
	trace := &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { t.connected.Store(true) },
		WroteRequest: func(info httptrace.WroteRequestInfo) {
			if info.Err == nil {
				t.session.Sent()
			}
		},
	}
	request = request.WithContext(httptrace.WithClientTrace(request.Context(), trace))
	var body delivery
	body.follow(request)
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	// An upgraded connection could not be scrubbed, and would no longer end with the request's context.
	if response.StatusCode == http.StatusSwitchingProtocols {
		return nil, errors.Join(errors.New("the upstream switched protocols"), response.Body.Close())
	}
	t.status = response.StatusCode
	if err := body.guard(response); err != nil {
		return nil, err
	}
	return response, nil
}

// explain turns a failure into a refusal that says whether the upstream may have acted. It returns nil if err is nil.
func (t *trip) explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if cause := context.Cause(ctx); errors.Is(cause, context.Canceled) {
		err = errors.New("the call was cancelled")
	} else if cause != nil {
		err = cause
	}
	if refusal, ok := errors.AsType[*preset.Refusal](err); ok {
		return refusal.Then(t.progress())
	}
	if errors.Is(err, kind.ErrTooLarge) {
		return preset.TooLarge.Refuse("%s: %v (the preset's max_download_bytes); ask for less",
			preset.Loggable(t.target), preset.Loggable(err)).Then(t.progress())
	}
	// net/http quotes a malformed reply, which could echo the credential. A cut secret would not be found, so the
	// text is scrubbed first.
	cause, _ := t.session.Scrubber().String(err.Error())
	return refuseWithCause(preset.UpstreamFailed, t.target, cause).Then(t.progress())
}

// refuseWithCause returns a refusal that ends in an error's text, which must hold no secret. Go's HTTP parsers quote
// the bytes that they cannot read, and those may be a value from the call. So the log's text stops at the first quote.
func refuseWithCause(code preset.Code, what, cause string) *preset.Refusal {
	unquoted, _, hasQuote := strings.Cut(cause, `"`)
	if hasQuote {
		unquoted += "…"
	}
	return code.Refuse("%s: %.400s", what, cause).LoggedAs("%s: %.400s", what, unquoted)
}

func (t *trip) progress() string {
	switch {
	case !t.connected.Load():
		return "; nothing was sent"
	case t.status != 0:
		return fmt.Sprintf("; the request was sent, and its status was %d", t.status)
	case !t.read:
		return "; the request may have been carried out, so check before you repeat it"
	default:
		return ""
	}
}
