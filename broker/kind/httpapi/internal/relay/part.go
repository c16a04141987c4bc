package relay

import (
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"

	"github.com/warden/warden/broker/internal/scrub"
)

// Slices of a reply that echoes a secret would add up to it. So a range is cut only from text that has been scrubbed
// with a margin on both sides: from a wider range or, where fields are kept from the program, from the whole body.

// IsPartial reports whether a body is a slice of a larger one. Some servers say so under the status 200.
func IsPartial(response *http.Response) bool {
	if response.StatusCode == http.StatusPartialContent {
		return true
	}
	contentRange := contentRangeOf(response)
	if response.StatusCode >= http.StatusMultipleChoices || !strings.HasPrefix(contentRange, "bytes") {
		return false
	}
	return contentRange != fmt.Sprintf("bytes 0-%d/%d", response.ContentLength-1, response.ContentLength)
}

// contentRangeOf returns the header in lower case, since the letter case of its unit means nothing.
func contentRangeOf(response *http.Response) string {
	return strings.ToLower(response.Header.Get("Content-Range"))
}

func (e *Exchange) askForRange(request *http.Request) {
	if e.Wanted == nil {
		return
	}
	switch {
	case request.Method == http.MethodHead: // There is no body to slice.
		request.Header.Set("Range", e.Wanted.Header(0))
	case e.filtered():
		return
	default:
		request.Header.Set("Range", e.Wanted.Header(int64(e.session.Scrubber().Margin())))
	}
	if condition := e.program.Header.Get("If-Range"); condition != "" {
		request.Header.Set("If-Range", condition)
	}
}

// cutsWholeBody reports whether the program's range was kept from the upstream, and is now Warden's to serve.
func (e *Exchange) cutsWholeBody(response *http.Response) bool {
	if e.Wanted == nil || !e.filtered() || response.StatusCode != http.StatusOK {
		return false
	}
	switch condition := e.program.Header.Get("If-Range"); condition {
	case "", response.Header.Get("Last-Modified"):
		return true
	case response.Header.Get("Etag"):
		return !strings.HasPrefix(condition, "W/")
	default:
		return false
	}
}

// A part is what the program gets of the body that the upstream sends.
type part struct {
	skip, length int64
	// stops is set if the rest of the body is not worth reading.
	stops bool
}

// choosePart returns the part that the program gets, or nil for the whole body. It rewrites the response's head to
// match.
func (e *Exchange) choosePart(response *http.Response) (*part, error) {
	if e.cutsWholeBody(response) && response.ContentLength >= 0 {
		total := response.ContentLength
		first, last := e.Wanted.Within(total)
		describePart(response, first, last, strconv.FormatInt(total, 10))
		return &part{skip: first, length: response.ContentLength, stops: true}, nil
	}
	if e.Wanted == nil || !IsPartial(response) {
		return nil, nil
	}
	return e.partOfWiderRange(response)
}

var errRange = errors.New("the upstream did not send the range that Warden needs to scrub the one that you asked for")

// partOfWiderRange finds the wanted range within the one that came, and fails if that lacks a margin.
func (e *Exchange) partOfWiderRange(response *http.Response) (*part, error) {
	var gotFirst, gotLast int64
	var totalText string
	_, err := fmt.Sscanf(contentRangeOf(response), "bytes %d-%d/%s", &gotFirst, &gotLast, &totalText)
	if err != nil || gotFirst < 0 || gotLast < gotFirst {
		return nil, errRange
	}
	total, err := strconv.ParseInt(totalText, 10, 64)
	if totalText == "*" && !e.Wanted.FromTheEnd() {
		total = math.MaxInt64
	} else if err != nil || total <= gotLast {
		return nil, errRange
	}
	gotLength := gotLast - gotFirst + 1
	if response.ContentLength >= 0 && response.ContentLength != gotLength {
		return nil, errRange
	}
	response.Body = &exactBody{ReadCloser: response.Body, left: gotLength}

	first, last := e.Wanted.Within(total)
	if first <= last {
		margin := int64(e.session.Scrubber().Margin())
		// An upstream may send less than it was asked for. The program is then told that it gets less too.
		if gotLast < total-1 {
			last = min(last, gotLast-margin)
		}
		if gotFirst > max(first-margin, 0) || last < first {
			return nil, errRange
		}
	}
	describePart(response, first, last, totalText)
	return &part{skip: first - gotFirst, length: response.ContentLength}, nil
}

// describePart makes response's head that of the bytes from first to last, or a 416 if there are none.
func describePart(response *http.Response, first, last int64, total string) {
	dropDigests(response.Header)
	setLength(response, max(last-first+1, 0))
	if last < first {
		response.StatusCode = http.StatusRequestedRangeNotSatisfiable
		response.Header.Set("Content-Range", "bytes */"+total)
		return
	}
	response.StatusCode = http.StatusPartialContent
	response.Header.Set("Content-Range", fmt.Sprintf("bytes %d-%d/%s", first, last, total))
}

// errPartEnded stops a copy that has nothing more to give. It is no failure.
var errPartEnded = errors.New("the range has been served")

// cut returns a writer that takes the upstream's body, and gives dst the part.
func (p *part) cut(dst scrub.Flusher) scrub.Flusher {
	if p == nil {
		return dst
	}
	return &cutter{Flusher: dst, left: *p}
}

type cutter struct {
	scrub.Flusher
	left part
}

func (c *cutter) Write(p []byte) (int, error) {
	skipped := min(c.left.skip, int64(len(p)))
	c.left.skip -= skipped
	taken := min(c.left.length, int64(len(p))-skipped)
	c.left.length -= taken
	if _, err := c.Flusher.Write(p[skipped : skipped+taken]); err != nil {
		return 0, err
	}
	if c.left.length == 0 && c.left.stops {
		return len(p), errPartEnded
	}
	return len(p), nil
}

// An exactBody fails if it ends early, which would take the margin away unnoticed.
type exactBody struct {
	io.ReadCloser
	left int64
}

func (b *exactBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.left -= int64(n)
	if err == io.EOF && b.left != 0 {
		return n, errRange
	}
	return n, err
}
