package relay

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/warden/warden/broker/internal/hide"
	"github.com/warden/warden/broker/internal/scrub"
)

// IsEncoded reports whether a body is still in an encoding, which the scrubber cannot see through.
func IsEncoded(header http.Header) bool { return len(encodingsOf(header)) > 0 }

// encodingsOf leaves out aws-chunked, which is how an object was uploaded. Some S3 servers repeat it beside the
// object's plain bytes.
func encodingsOf(header http.Header) []string {
	listed := strings.ToLower(strings.Join(header.Values("Content-Encoding"), " "))
	encodings := strings.Fields(strings.ReplaceAll(listed, ",", " "))
	return slices.DeleteFunc(encodings, func(name string) bool { return name == "identity" || name == "aws-chunked" })
}

func (e *Exchange) acceptsGzip() bool {
	return strings.Contains(strings.ToLower(e.program.Header.Get("Accept-Encoding")), "gzip")
}

// passEncoded passes on a body that is compressed although Warden did not ask for that.
//
// If it has a length, it is most likely a file that is stored so, and the program expects those very bytes. It gets
// them if nothing in them needs masking. Any other body is decoded, and the program is no longer told of an encoding.
func (e *Exchange) passEncoded(ctx context.Context, response *http.Response) error {
	if !slices.Equal(encodingsOf(response.Header), []string{"gzip"}) {
		return errors.New("the reply has an encoding that Warden did not ask for, and cannot scrub")
	}
	if IsPartial(response) {
		return errors.New("the reply is a part of a compressed body, which Warden cannot scrub")
	}
	if response.ContentLength < 0 {
		if err := decode(response, response.Body); err != nil {
			return err
		}
		return e.Pass(ctx, response)
	}
	compressed, err := e.session.Hold(ctx, response.Body, response.ContentLength, e.Limit)
	if err != nil {
		return err
	}
	if e.needsNoMask(compressed) {
		return e.passWhole(response, compressed)
	}
	if err := decode(response, bytes.NewReader(compressed)); err != nil {
		return err
	}
	return e.Pass(ctx, response)
}

// decode makes response's body what compressed holds.
func decode(response *http.Response, compressed io.Reader) error {
	decoded, err := gzip.NewReader(compressed)
	if err != nil {
		return fmt.Errorf("the reply is not the gzip that it says: %w", err)
	}
	response.Body = struct {
		io.Reader
		io.Closer
	}{decoded, response.Body}
	response.Uncompressed = true
	response.Header.Del("Content-Encoding")
	setLength(response, -1)
	return nil
}

// maxInspected bounds the work that a small, highly compressed body can cause.
const maxInspected = 256 << 20

// needsNoMask reports whether all that compressed holds may go to the program as it is.
func (e *Exchange) needsNoMask(compressed []byte) bool {
	decoded, err := gzip.NewReader(bytes.NewReader(compressed))
	if err != nil || e.Select != nil {
		return false
	}
	count, err := e.copyClean(discard{}, http.MaxBytesReader(nil, decoded, maxInspected), scrub.Sized, hide.Exact)
	return count == 0 && err == nil
}

type discard struct{}

func (discard) Write(p []byte) (int, error) { return len(p), nil }
func (discard) Flush() error                { return nil }
