package broker

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"

	"github.com/warden/warden/broker/budget"
	"github.com/warden/warden/preset"
)

const (
	// maxShownBody is the largest body that is held only so that a person can see it.
	maxShownBody = 256 << 10
	// maxSpooled is the largest upload that can wait on disk for a person. S3 takes no larger object in one request.
	maxSpooled = 5 << 30
)

// A programBody is the body of a program's request. It is either held whole, or streams.
type programBody struct {
	request *http.Request
	held    []byte
	// stream is nil once the body is held.
	stream io.Reader
	share  *budget.Share
	// overflowed is set once the body has proved too large to hold.
	overflowed bool
	spool      *os.File
}

func newProgramBody(r *http.Request) *programBody {
	body := &programBody{request: r, overflowed: r.ContentLength > preset.MaxBodyBytes}
	if r.ContentLength != 0 {
		body.stream = withoutTrailers{r}
	}
	return body
}

func (b *programBody) streams() bool { return b.stream != nil }

// holdForCheck holds a body that the check must read, or that is small enough to show.
func (b *programBody) holdForCheck(mustRead bool) *preset.Refusal {
	length := b.request.ContentLength
	if len(b.request.Trailer) > 0 {
		return errTrailers
	}
	if mustRead || length > 0 && length <= maxShownBody {
		return b.hold()
	}
	return nil
}

// hold reads the body into memory. If it is too large for that, it goes on streaming.
func (b *programBody) hold() *preset.Refusal {
	if !b.streams() || b.overflowed {
		return nil
	}
	data, share, err := budget.Requests.ReadAll(
		b.request.Context(), b.stream, b.request.ContentLength, preset.MaxBodyBytes, nil)
	b.share = share
	switch {
	case err != nil:
		return brokenBody(err)
	case len(data) > preset.MaxBodyBytes:
		b.overflowed = true
		b.stream = io.MultiReader(bytes.NewReader(data), b.stream)
	default:
		b.held = data
		b.stream = nil
	}
	return nil
}

// receive takes the whole body from the program: into memory if it fits, and else into a nameless file in dir.
func (b *programBody) receive(dir string) *preset.Refusal {
	if refusal := b.hold(); refusal != nil || !b.streams() {
		return refusal
	}
	tooLarge := preset.TooLarge.Refuse("an upload that waits for the user's approval has a limit of 5 GiB")
	if b.request.ContentLength > maxSpooled {
		return tooLarge
	}
	var err error
	if b.spool, err = os.CreateTemp(dir, "upload-"); err != nil {
		return brokenBody(err)
	}
	_ = os.Remove(b.spool.Name()) // Windows refuses while the file is open, so close tries again.
	size, err := io.Copy(b.spool, io.LimitReader(b.stream, maxSpooled+1))
	if err != nil {
		return brokenBody(err)
	}
	if size > maxSpooled {
		return tooLarge
	}
	b.stream = io.NewSectionReader(b.spool, 0, size)
	b.share.Release()
	b.share = nil
	return nil
}

// upload returns the streamed body as grant lets it go.
func (b *programBody) upload(grant *preset.Grant, moved func()) (*preset.Upload, *preset.Refusal) {
	upload := grant.Upload(watched{io.NopCloser(b.stream), moved})
	var err error
	if b.share == nil { // One that was held in part has room enough already.
		b.share, err = budget.Requests.Reserve(b.request.Context(), upload.Room())
	}
	if err == nil {
		err = upload.CheckStart()
	}
	if err != nil {
		return nil, brokenBody(err)
	}
	return upload, nil
}

func (b *programBody) close() {
	b.share.Release()
	if b.spool != nil {
		_ = b.spool.Close() // Nothing in it is needed any more.
		_ = os.Remove(b.spool.Name())
	}
}

func brokenBody(err error) *preset.Refusal {
	if refusal, ok := errors.AsType[*preset.Refusal](err); ok {
		return refusal
	}
	return preset.InvalidRequest.Refuse("the body was not received whole: %v", err)
}

var errTrailers = preset.InvalidRequest.Refuse("a request's trailers come too late to be checked; send them as headers")

// withoutTrailers is a request's body, which fails at its end if trailers follow that were not announced.
type withoutTrailers struct{ *http.Request }

func (r withoutTrailers) Read(p []byte) (int, error) {
	n, err := r.Body.Read(p)
	if err == io.EOF && len(r.Trailer) > 0 {
		return 0, errTrailers
	}
	return n, err
}
