package httpapi

import (
	"errors"
	"io"
	"net/http"
	"sync/atomic"
)

// net/http sends no more of a body once the reply has ended. An upstream that reports success first and reads later
// would get only a part, so such a success must not reach the caller as a whole reply.

var errEarlySuccess = errors.New("the upstream answered before the upload had ended, so the rest of it was not sent")

// maxUnfollowed is the largest body that is not followed. It fits a socket's buffer, so it goes out whether or not the
// upstream reads.
const maxUnfollowed = 64 << 10

// A delivery follows whether net/http has taken the whole of a request's body.
type delivery struct {
	unfinished atomic.Bool
}

// follow must be called before request is sent.
func (d *delivery) follow(request *http.Request) {
	getHeldBody := request.GetBody
	if request.Body == nil || getHeldBody != nil && request.ContentLength <= maxUnfollowed {
		return
	}
	wrap := func(body io.ReadCloser) io.ReadCloser {
		d.unfinished.Store(true)
		return &followedBody{ReadCloser: body, delivery: d, left: request.ContentLength}
	}
	request.Body = wrap(request.Body)
	if getHeldBody != nil {
		request.GetBody = func() (io.ReadCloser, error) {
			body, err := getHeldBody()
			return wrap(body), err
		}
	}
}

// guard makes a successful reply fail if it ends while the request's body has not.
func (d *delivery) guard(response *http.Response) error {
	if response.StatusCode >= http.StatusMultipleChoices || !d.unfinished.Load() {
		return nil
	}
	if response.Body == http.NoBody {
		return errEarlySuccess
	}
	response.Body = earlyReply{response.Body, d}
	return nil
}

type followedBody struct {
	io.ReadCloser
	delivery *delivery
	// left is how many bytes have yet to be read. It is negative if the length is not known.
	left int64
}

func (b *followedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.left -= int64(n)
	if isCleanEnd(err) || b.left == 0 {
		b.delivery.unfinished.Store(false)
	}
	return n, err
}

// An earlyReply began before the request's body had ended, which is sound as long as it does not end before it too.
type earlyReply struct {
	io.ReadCloser
	delivery *delivery
}

// Read withholds the last bytes along with the end, so that a program cannot count the reply as whole.
func (r earlyReply) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	if isCleanEnd(err) && r.delivery.unfinished.Load() {
		return 0, errEarlySuccess
	}
	return n, err
}
