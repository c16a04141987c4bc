package daemon

import (
	"context"
	"slices"
	"sync"

	"github.com/warden/warden/broker/rawjson"
)

const maxCallsPerKey = 128

// A call is one POST. Without sessions, the SDK cannot tie a cancellation to it, so that is done here.
type call struct {
	// key is the hash of the caller's key.
	key string
	// ended ends when the call is cancelled, its connection closes or the daemon stops.
	ended  context.Context //nolint:containedctx // The SDK hides the request's own from handlers.
	cancel context.CancelFunc

	// read is set once the message has been read, and so its id is known.
	read bool
	id   string
	// missed are the cancellations that matched no call while this one was unread. One may be meant for it.
	missed []*cancellation
}

// A cancellation ends at most one call.
type cancellation struct {
	id   string
	used bool
}

// callKey finds a request's call in its context.
type callKey struct{}

// callsInFlight are the calls of each key.
type callsInFlight struct {
	mu    sync.Mutex
	byKey map[string][]*call
}

// add reports whether the key has room for the call. It must be removed either way.
func (c *callsInFlight) add(next *call) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byKey == nil {
		c.byKey = map[string][]*call{}
	}
	c.byKey[next.key] = append(c.byKey[next.key], next)
	return len(c.byKey[next.key]) <= maxCallsPerKey
}

func (c *callsInFlight) remove(ended *call) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.byKey[ended.key] = slices.DeleteFunc(c.byKey[ended.key], func(other *call) bool { return other == ended })
}

// route notes a message's id, and acts on it if it is a cancellation, or was cancelled while it waited its turn.
func (c *callsInFlight) route(current *call, message []byte) {
	id, cancelled := readIDs(message)
	c.mu.Lock()
	defer c.mu.Unlock()
	current.id = id
	current.read = true
	for _, missed := range current.missed {
		if missed.id == id && !missed.used {
			missed.used = true
			current.cancel()
		}
	}
	if cancelled != "" {
		c.cancelLocked(current.key, cancelled)
	}
}

// cancelLocked ends the key's call with id, if there is exactly one. Agents that share a key can share an id too, and
// one must not cancel another's call.
func (c *callsInFlight) cancelLocked(key, id string) {
	var matches []*call
	for _, other := range c.byKey[key] {
		if other.id == id {
			matches = append(matches, other)
		}
	}
	if len(matches) == 1 {
		matches[0].cancel()
	}
	if len(matches) > 0 {
		return
	}
	missed := &cancellation{id: id}
	for _, other := range c.byKey[key] {
		if !other.read && len(other.missed) < maxCallsPerKey {
			other.missed = append(other.missed, missed)
		}
	}
}

// readIDs returns a message's id, and the id that it cancels, if it is a cancellation. Both are raw JSON.
func readIDs(message []byte) (id, cancelled string) {
	const longest = 4 << 10
	var method string
	for name, value := range rawjson.Members(message) {
		switch {
		case len(value) > longest:
		case name == "id":
			id = string(value)
		case name == "method":
			method = string(value)
		case name == "params":
			cancelled = readRequestID(value)
		}
	}
	if method != `"notifications/cancelled"` {
		return id, ""
	}
	return id, cancelled
}

func readRequestID(params []byte) (id string) {
	for name, value := range rawjson.Members(params) {
		if name == "requestId" {
			id = string(value)
		}
	}
	return id
}
