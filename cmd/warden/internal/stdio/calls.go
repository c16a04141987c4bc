package stdio

import (
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

const (
	maxRunning = 128
	// Reading goes on past maxRunning, or a cancellation would not be heard. Past this a flood waits in the pipe.
	maxQueued      = 1024
	maxQueuedBytes = 16 << 20
)

// calls are the requests that still need a reply.
type calls struct {
	freed chan struct{} // signalled after each reply

	mu      sync.Mutex
	running map[jsonrpc.ID]bool
	queued  []*jsonrpc.Request
}

func newCalls() *calls { return &calls{freed: make(chan struct{}, 1), running: map[jsonrpc.ID]bool{}} }

// add returns false if the request's id is in use.
func (c *calls) add(request *jsonrpc.Request) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running[request.ID] || slices.ContainsFunc(c.queued, func(r *jsonrpc.Request) bool { return r.ID == request.ID }) {
		return false
	}
	c.queued = append(c.queued, request)
	return true
}

// next returns the oldest request, if there is room for it to run.
func (c *calls) next() *jsonrpc.Request {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.queued) == 0 || len(c.running) >= maxRunning {
		return nil
	}
	request := c.queued[0]
	c.queued, c.running[request.ID] = slices.Delete(c.queued, 0, 1), true
	return request
}

func (c *calls) finish(id jsonrpc.ID) {
	c.mu.Lock()
	delete(c.running, id)
	c.mu.Unlock()
	select {
	case c.freed <- struct{}{}:
	default:
	}
}

// cancel drops a request that the SDK has not seen yet.
func (c *calls) cancel(params []byte) {
	var cancelled struct {
		ID any `json:"requestId"`
	}
	_ = json.Unmarshal(params, &cancelled) // then no id matches
	id, _ := jsonrpc.MakeID(cancelled.ID)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.queued = slices.DeleteFunc(c.queued, func(r *jsonrpc.Request) bool { return r.ID == id })
}

func (c *calls) idle() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.running)+len(c.queued) == 0
}

func (c *calls) flooded() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	size := 0
	for _, request := range c.queued {
		size += len(request.Params)
	}
	return len(c.queued) >= maxQueued || size >= maxQueuedBytes
}
