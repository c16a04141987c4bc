package send

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/url"

	"github.com/warden/warden/preset"
)

func blank(ctx context.Context, method string, address *url.URL) *http.Request {
	r := &http.Request{Method: method, URL: address, Header: http.Header{"User-Agent": {"warden"}}}
	return r.WithContext(ctx)
}

// NewRequest returns g's request, with the preset's fixed headers and no credential yet.
func NewRequest(ctx context.Context, g *preset.Grant) *http.Request {
	r := blank(ctx, g.Method(), g.URL())
	set := func(name, value string) {
		// Spelt the usual way, these two make net/http retry a write.
		if name != "idempotency-key" && name != "x-idempotency-key" {
			name = http.CanonicalHeaderKey(name)
		}
		r.Header[name] = []string{value}
	}
	for name, value := range g.Preset().DefaultHeaders {
		set(name, value)
	}
	for _, f := range g.Headers() {
		_, hasDefault := g.Preset().DefaultHeaders[f.Name]
		switch {
		case f.Name == "range" || f.Name == "if-range": // A range is sent only once it has been widened.
		case f.Name == "accept" && f.Value == "*/*" && hasDefault: // This states no choice.
		default:
			set(f.Name, f.Value)
		}
	}
	for name, value := range g.Preset().Headers {
		set(name, value)
	}
	if body := g.Body(); len(body) > 0 {
		r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		r.Body, _ = r.GetBody()
		r.ContentLength = int64(len(body))
	}
	return r
}

// NewDownload returns the request for where g's redirect leads. It takes nothing of g but HEAD.
func NewDownload(ctx context.Context, g *preset.Grant, address *url.URL) *http.Request {
	if g.Method() == http.MethodHead {
		return blank(ctx, http.MethodHead, address)
	}
	return blank(ctx, http.MethodGet, address)
}
