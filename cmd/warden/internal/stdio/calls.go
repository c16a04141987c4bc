package stdio

import (
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/warden/warden/cmd/warden/internal/tools"
)

const (
	maxRunning = 128
	// Reading goes on past maxRunning, or a cancellation would not be heard. Past this a flood waits in the pipe.
	maxQueued = 1024
)

// calls are the requests that still need a reply.
type calls struct {
	freed chan struct{} // signalled after each reply

	mu      sync.Mutex
	running map[jsonrpc.ID]*tools.Exchange
	queued  []call
}

type call struct {
	request  *jsonrpc.Request
	exchange *tools.Exchange
}

func newCalls() *calls {
	return &calls{freed: make(chan struct{}, 1), running: map[jsonrpc.ID]*tools.Exchange{}}
}

// add returns false if the request's id is in use.
func (c *calls) add(next call) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running[next.request.ID] != nil || c.placeOf(next.request.ID) >= 0 {
		return false
	}
	c.queued = append(c.queued, next)
	return true
}

// placeOf needs mu.
func (c *calls) placeOf(id jsonrpc.ID) int {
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
	_ = json.Unmarshal(params, &cancelled) // then no id matches
	id, _ := jsonrpc.MakeID(cancelled.ID)
	c.mu.Lock()
	defer c.mu.Unlock()
	i := c.placeOf(id)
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

func (c *calls) idle() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.running)+len(c.queued) == 0
}

func (c *calls) flooded() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.queued) >= maxQueued
}
