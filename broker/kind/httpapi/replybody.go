package httpapi

import (
	"bytes"
	"cmp"
	"fmt"
	"mime"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/warden/warden/broker/internal/hide"
	"github.com/warden/warden/broker/internal/scrub"
	"github.com/warden/warden/broker/internal/shape"
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/httpapi/internal/relay"
)

// maxImage stays under the 5 MB that models take, once it is in base64.
const maxImage = 3 << 20

// A replyBody is a whole body, decoded from its charset.
type replyBody struct {
	// data is not yet scrubbed.
	data      []byte
	mediaType string
	// encoded is set if data is still compressed, and partial if it is a slice of a larger body.
	encoded, partial bool
	// redactions counts what was masked before decoding.
	redactions int
}

func decodeBody(response *http.Response, raw []byte, scrubber *scrub.Scrubber) *replyBody {
	b := &replyBody{data: raw, encoded: relay.IsEncoded(response.Header), partial: relay.IsPartial(response)}
	// The type is scrubbed before it is parsed, which changes its letter case.
	declared, _ := scrubber.String(response.Header.Get("Content-Type"))
	mediaType, params, _ := mime.ParseMediaType(declared)
	b.mediaType = mediaType
	charset, err := htmlindex.Get(params["charset"])
	if err != nil || charset == unicode.UTF8 || b.encoded {
		return b
	}
	// The body is scrubbed before decoding too: a false charset would garble the secret, but reversibly.
	b.data, b.redactions = maskInCharset(raw, charset, scrubber)
	if decoded, _, err := transform.Bytes(unicode.BOMOverride(charset.NewDecoder()), b.data); err == nil {
		b.data = decoded
	}
	return b
}

// maskInCharset masks the secrets in text that has yet to be decoded. It replaces whole code units, and writes the mask
// in that charset, so the rest of the text still decodes.
func maskInCharset(raw []byte, charset encoding.Encoding, scrubber *scrub.Scrubber) (masked []byte, count int) {
	mask, err := charset.NewEncoder().String(scrub.Mask)
	if err != nil {
		return scrubber.Bytes(raw)
	}
	unit := len(mask) / len(scrub.Mask)
	copied := 0
	for start, end := range scrubber.Matches(raw, 0, len(raw)) {
		start -= start % unit
		if start >= copied { // Otherwise it overlaps the last match, and only makes that longer.
			masked = append(masked, raw[copied:start]...)
			masked = append(masked, mask...)
			count++
		}
		wholeUnits := (end + unit - 1) / unit * unit
		copied = max(copied, min(wholeUnits, len(raw)))
	}
	return append(masked, raw[copied:]...), count
}

// hide masks the hidden fields in the scrubbed body. An error is why the body is withheld.
func (b *replyBody) hide(clean []byte, g *Grant) (visible []byte, count int, err error) {
	hidden := g.hiddenFields()
	keepsFields := len(hidden.Names) > 0 || g.rules.ResponseFields != nil
	if b.partial && keepsFields && len(clean) > 0 {
		return nil, 0, hide.ErrPartial
	}
	return hide.Bytes(clean, hidden, hide.Plain)
}

// view decides what an agent gets of the scrubbed body.
func (b *replyBody) view(clean []byte, g *Grant) kind.View {
	rules := g.rules
	visible, hidden, err := b.hide(clean, g)
	view := kind.View{Redactions: b.redactions + hidden}
	isValid := utf8.Valid(visible)
	isBinary := b.encoded || bytes.IndexByte(visible, 0) >= 0 || !isValid && !isText(b.mediaType)
	if !isValid && !isBinary {
		visible = bytes.ToValidUTF8(visible, []byte("\uFFFD"))
	}
	switch {
	case err != nil:
		view.Note = err.Error()
	case len(visible) == 0:
	case rules.ResponseFields != nil:
		selected, _, err := shape.Select(visible, rules.ResponseFields)
		if err != nil || isBinary {
			view.Note = shape.ErrNotSelectable.Error()
		} else {
			view.Body = selected
		}
	case !isBinary:
		view.Body = visible
	case b.isWholeImage(visible):
		view.Body = visible
		view.Image = http.DetectContentType(visible)
	case b.encoded:
		view.Note = fmt.Sprintf("binary body, %d bytes of an encoding that Warden did not ask for, not shown",
			len(visible))
	default:
		view.Note = fmt.Sprintf("binary body, %d bytes of %.100s, not shown",
			len(visible), cmp.Or(b.mediaType, "an unknown type"))
	}
	return view
}

func isText(mediaType string) bool {
	return strings.HasPrefix(mediaType, "text/") ||
		strings.HasSuffix(mediaType, "json") || strings.HasSuffix(mediaType, "xml")
}

// isWholeImage reports whether visible is an image that models read, with nothing masked in it. It goes by the bytes:
// downloads often call an image application/octet-stream, and clients fail on a wrong type.
func (b *replyBody) isWholeImage(visible []byte) bool {
	readable := []string{"image/png", "image/jpeg", "image/gif", "image/webp"}
	return len(visible) <= maxImage && b.redactions == 0 && bytes.Equal(visible, b.data) &&
		slices.Contains(readable, http.DetectContentType(visible))
}
