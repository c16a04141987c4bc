package stdio

import (
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/warden/warden/cmd/warden/internal/tools"
)

const (
	// maxRunning is how many requests the SDK has at once.
	maxRunning = 128
	// maxQueued is how many more are read, so that a cancellation is still heard. The rest wait in the pipe.
	maxQueued = 1024
)

// calls are the requests that still need a reply.
type calls struct {
	// freed is signalled after each reply.
	freed chan struct{}

	mu      sync.Mutex
	running map[jsonrpc.ID]*tools.Exchange
	queued  []call
}

// A call is a request that waits for its turn.
type call struct {
	request  *jsonrpc.Request
	exchange *tools.Exchange
}

func newCalls() *calls {
	return &calls{freed: make(chan struct{}, 1), running: map[jsonrpc.ID]*tools.Exchange{}}
}

// add queues a request. It returns false if the request's id is in use.
func (c *calls) add(next call) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running[next.request.ID] != nil || c.placeLocked(next.request.ID) >= 0 {
		return false
	}
	c.queued = append(c.queued, next)
	return true
}

// placeLocked returns where the request with id is in the queue, or -1.
func (c *calls) placeLocked(id jsonrpc.ID) int {
	return slices.IndexFunc(c.queued, func(other call) bool { return other.request.ID == id })
}

// next returns the oldest request, if there is room for it to run.
func (c *calls) next() *jsonrpc.Request {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.queued) == 0 || len(c.running) >= maxRunning {
		return nil
	}
	oldest := c.queued[0]
	c.queued = slices.Delete(c.queued, 0, 1)
	c.running[oldest.request.ID] = oldest.exchange
	return oldest.request
}

// finish frees a request's id, and returns its exchange, if it has one, for the caller to end.
func (c *calls) finish(id jsonrpc.ID) *tools.Exchange {
	c.mu.Lock()
	exchange := c.running[id]
	delete(c.running, id)
	c.mu.Unlock()
	select {
	case c.freed <- struct{}{}:
	default:
	}
	return exchange
}

// cancel drops a request that the SDK has not seen yet. It returns its exchange, if any, for the caller to end.
func (c *calls) cancel(params []byte) *tools.Exchange {
	var cancelled struct {
		ID any `json:"requestId"`
	}
	// After a failure of either, the id matches no request.
	_ = json.Unmarshal(params, &cancelled)
	id, _ := jsonrpc.MakeID(cancelled.ID)
	c.mu.Lock()
	defer c.mu.Unlock()
	i := c.placeLocked(id)
	if i < 0 {
		return nil
	}
	exchange := c.queued[i].exchange
	c.queued = slices.Delete(c.queued, i, i+1)
	return exchange
}

// unanswered returns the exchanges of all the requests, for the caller to end.
func (c *calls) unanswered() []*tools.Exchange {
	c.mu.Lock()
	defer c.mu.Unlock()
	var all []*tools.Exchange
	for _, exchange := range c.running {
		all = append(all, exchange)
	}
	for _, waiting := range c.queued {
		all = append(all, waiting.exchange)
	}
	return all
}

// idle reports whether every request has had its reply.
func (c *calls) idle() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.running)+len(c.queued) == 0
}

// flooded reports whether reading must pause.
func (c *calls) flooded() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.queued) >= maxQueued
}
