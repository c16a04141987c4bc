package proxy

import (
	"context"
	"io"
	"net/http"
	"os"

	"github.com/warden/warden/broker"
	"github.com/warden/warden/broker/kind/httpapi"
	"github.com/warden/warden/preset"
)

// A body that is held in memory keeps its share of the budget while a person is asked. An agent's call then gives way
// to others and is repeated, but a program would take that refusal as final. So only a few large bodies are asked
// about at once, and the rest wait on disk for their turn.
const (
	// largeBody is the size past which a body needs a turn. Too few questions can wait for smaller ones to matter.
	largeBody = 256 << 10
	// maxTurns leaves room in the budget for one more body of the largest size.
	maxTurns = 3
)

// A turn is the right to hold a large body in memory while a person is asked. One request has it.
type turn struct {
	turns chan struct{}
	taken bool
}

// tryTake reports whether the request has a turn now.
func (t *turn) tryTake() bool {
	if !t.taken {
		select {
		case t.turns <- struct{}{}:
			t.taken = true
		default:
		}
	}
	return t.taken
}

// await reports whether the turn came before ctx ended.
func (t *turn) await(ctx context.Context) bool {
	select {
	case t.turns <- struct{}{}:
		t.taken = true
	case <-ctx.Done():
	}
	return t.taken
}

func (t *turn) release() {
	if t.taken {
		<-t.turns
	}
}

// needsTurn reports whether call would hold a large body in memory while a person is asked.
func (p *Proxy) needsTurn(call broker.Call) bool {
	request, isHTTP := call.Request.(*httpapi.Request)
	return isHTTP && len(request.Body) > largeBody && fitOf(p.broker.Check(p.client, call)) == needsApproval
}

// A parkedCall waits for its turn, with its body in a file that has no name.
type parkedCall struct {
	// logged is the call without its body, for the record of a refusal.
	logged broker.Call
	body   *os.File
}

// park moves the body of a call that needs a turn to a file in dir. The caller must close the result.
func park(dir string, call broker.Call) (*parkedCall, *preset.Refusal) {
	held, _ := call.Request.(*httpapi.Request)
	call.Request = &httpapi.Request{Method: held.Method, Path: held.Path, Headers: held.Headers}
	file, err := os.CreateTemp(dir, "upload-")
	if err != nil {
		return nil, cannotPark(err)
	}
	_ = os.Remove(file.Name()) // Windows refuses while the file is open, so close tries again.
	parked := &parkedCall{logged: call, body: file}
	if _, err := file.WriteAt(held.Body, 0); err != nil {
		parked.close()
		return nil, cannotPark(err)
	}
	return parked, nil
}

func cannotPark(err error) *preset.Refusal {
	return preset.InvalidRequest.Refuse("the body cannot be kept until the user is asked: %v", preset.Loggable(err))
}

// replay returns a copy of r whose body is read from the file.
func (c *parkedCall) replay(r *http.Request) *http.Request {
	again := *r
	again.Body = io.NopCloser(c.body)
	return &again
}

func (c *parkedCall) close() {
	_ = c.body.Close() // Nothing in it is needed any more.
	_ = os.Remove(c.body.Name())
}
