// Package shape turns a response into what an agent reads: decoded, scrubbed, and only then selected from or cut.
package shape

import (
	"bytes"
	"fmt"
	"mime"
	"net/http"
	"slices"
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
	// Withheld is why the body is gone, or nil.
	Withheld error

	masked bool // the body had a secret in it
	link   string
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
		r.Redactions, r.masked = r.Redactions+count, r.masked || count > 0
	}
	r.Headers = usefulHeaders(response.Header, text)
	r.link, _ = scrubber.String(strings.Join(response.Header.Values("Link"), ", "))
	// Scrubbed before it is parsed, which changes its letter case.
	declared, _ := scrubber.String(response.Header.Get("Content-Type"))
	mediaType, params, _ := mime.ParseMediaType(declared)
	r.MediaType = mediaType

	// Scrubbed before decoding too: a false charset would garble the secret, but reversibly.
	body(response.Body)
	if IsEncoded(response.Header) {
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

// IsEncoded reports whether a body is still in an encoding, which the scrubber cannot see through.
func IsEncoded(header http.Header) bool {
	return slices.ContainsFunc(header.Values("Content-Encoding"), func(encoding string) bool {
		return encoding != "" && !strings.EqualFold(encoding, "identity")
	})
}

func isText(mediaType string) bool {
	return strings.HasPrefix(mediaType, "text/") || strings.HasSuffix(mediaType, "json") || strings.HasSuffix(mediaType, "xml")
}

// StatusLine words a status itself, and takes nothing from the upstream's line.
func StatusLine(status int) string {
	return strings.TrimSpace(fmt.Sprintf("HTTP %d %s", status, http.StatusText(status)))
}

// Head returns the status line and the headers.
func (r *Reply) Head() string {
	return strings.Join(append([]string{StatusLine(r.Status)}, r.Headers...), "\n")
}

// maxImage stays under the 5 MB that models take, once in base64.
const maxImage = 3 << 20

// IsImage reports whether the body is a whole image of a kind that models read. If so, MediaType is its true type.
func (r *Reply) IsImage() bool {
	if !r.Binary || r.masked || len(r.Body) > maxImage {
		return false
	}
	// Downloads often call an image application/octet-stream, and clients fail on a wrong type.
	actual := http.DetectContentType(r.Body)
	if !slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, actual) {
		return false
	}
	r.MediaType = actual
	return true
}

// Cut returns at most limit bytes of text from offset on, between characters, and where they end.
func Cut(text []byte, offset, limit int) (part []byte, end int) {
	within := func(at int) bool { return at < len(text) && !utf8.RuneStart(text[at]) }
	for offset > 0 && within(offset) {
		offset--
	}
	for end = min(offset+max(limit, utf8.UTFMax), len(text)); end > offset && within(end); {
		end--
	}
	return text[offset:end], end
}
