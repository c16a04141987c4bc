// Package shape turns a response into what an agent reads: decoded, then scrubbed, then cut.
package shape

import (
	"bytes"
	"cmp"
	"fmt"
	"mime"
	"net/http"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/warden/warden/broker/internal/scrub"
	"github.com/warden/warden/broker/internal/send"
)

// Reply is a response with no secret left in it.
type Reply struct {
	Status     int
	Headers    []string // "name: value"
	Body       []byte
	Binary     bool
	MediaType  string
	Redactions int
}

// Clean decodes and scrubs response.
func Clean(response *send.Response, scrubber *scrub.Scrubber) *Reply {
	r := &Reply{Status: response.Status}
	text := func(raw string) string {
		clean, count := scrubber.String(raw)
		r.Redactions += count
		return strings.ToValidUTF8(clean, "\uFFFD")
	}
	body := func(raw []byte) {
		var count int
		r.Body, count = scrubber.Bytes(raw)
		r.Redactions += count
	}
	r.Headers = usefulHeaders(response.Header, text)
	// Scrubbed before it is parsed, which changes its letter case.
	declared, _ := scrubber.String(response.Header.Get("Content-Type"))
	mediaType, params, _ := mime.ParseMediaType(declared)
	r.MediaType = mediaType

	// Scrubbed before decoding too: a false charset would garble the secret, but reversibly.
	body(response.Body)
	if encoding := response.Header.Get("Content-Encoding"); encoding != "" && !strings.EqualFold(encoding, "identity") {
		r.Binary, r.MediaType = len(r.Body) > 0, "an encoding that Warden did not ask for"
		return r
	}
	if charset, err := htmlindex.Get(params["charset"]); err == nil && charset != unicode.UTF8 {
		if decoded, _, err := transform.Bytes(unicode.BOMOverride(charset.NewDecoder()), r.Body); err == nil {
			body(decoded)
		}
	}
	valid := utf8.Valid(r.Body)
	r.Binary = bytes.IndexByte(r.Body, 0) >= 0 || !valid && !isText(mediaType)
	if !valid && !r.Binary {
		r.Body = bytes.ToValidUTF8(r.Body, []byte("\uFFFD"))
	}
	return r
}

func isText(mediaType string) bool {
	return strings.HasPrefix(mediaType, "text/") || strings.HasSuffix(mediaType, "json") || strings.HasSuffix(mediaType, "xml")
}

// Head returns the status line and the headers. The status's words are ours, not the upstream's.
func (r *Reply) Head() string {
	status := strings.TrimSpace(fmt.Sprintf("HTTP %d %s", r.Status, http.StatusText(r.Status)))
	return strings.Join(append([]string{status}, r.Headers...), "\n")
}

// Text returns at most limit bytes of the body, and a note if that is not all of it.
func (r *Reply) Text(limit int) (body []byte, note string) {
	switch {
	case r.Binary:
		return nil, fmt.Sprintf("[warden: binary body, %d bytes of %.100s, not shown]", len(r.Body), cmp.Or(r.MediaType, "an unknown type"))
	case len(r.Body) <= limit:
		return r.Body, ""
	}
	for limit > 0 && !utf8.RuneStart(r.Body[limit]) {
		limit--
	}
	return r.Body[:limit], fmt.Sprintf("[warden: cut at %d of %d bytes (max_response_bytes); ask for a smaller page]", limit, len(r.Body))
}
