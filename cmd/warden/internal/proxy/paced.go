package proxy

import (
	"io"
	"net/http"

	"github.com/warden/warden/cmd/warden/internal/pace"
)

// A pacedReply tells pace how much of a reply is written.
type pacedReply struct{ http.ResponseWriter }

func (w pacedReply) Write(p []byte) (int, error) {
	pace.Moved(len(p))
	return w.ResponseWriter.Write(p)
}

func (w pacedReply) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// withPacedBody returns a copy of r that tells pace how much of its body is read. r itself must keep its body, by
// whose type net/http sees whether the connection can serve another request.
func withPacedBody(r *http.Request) *http.Request {
	if r.ContentLength == 0 {
		return r
	}
	paced := *r
	paced.Body = pacedBody{original: r, paced: &paced}
	return &paced
}

type pacedBody struct{ original, paced *http.Request }

func (b pacedBody) Read(p []byte) (int, error) {
	n, err := b.original.Body.Read(p)
	pace.Moved(n)
	if err == io.EOF {
		b.paced.Trailer = b.original.Trailer // The check must see trailers that were not announced.
	}
	return n, err
}

func (b pacedBody) Close() error { return b.original.Body.Close() }
