package broker

import (
	"crypto/rand"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	maxKeptBytes   = 16 << 20
	maxKeptResults = 16
	keptFor        = 10 * time.Minute
)

// A keptResult is a body that is scrubbed, and holds only what its preset shows.
type keptResult struct {
	// id and clientID are set once it is kept.
	id, clientID       string
	preset, env, stamp string
	limit              int

	head   string
	failed bool
	body   []byte
	recall map[string]string
}

// roomFor returns how many bytes an answer to call can take. r may be nil.
func (r *keptResult) roomFor(call Call) int64 {
	switch {
	case r == nil:
		return 0
	case len(call.Fields) > 0:
		return int64(len(r.body))
	default:
		return int64(min(len(r.body), r.limit))
	}
}

// resultCache lets a client read on in a long body without sending the request again.
type resultCache struct {
	mu sync.Mutex
	// kept has the oldest first.
	kept    []*keptResult
	sweeper *time.Timer
}

// keep reports whether r is kept, which it is unless it is too large. Older results make way for it.
func (c *resultCache) keep(clientID string, r *keptResult) bool {
	if r.id != "" {
		return true
	}
	if len(r.body) > maxKeptBytes {
		return false
	}
	r.id = strings.ToLower(rand.Text()[:8])
	r.clientID = clientID

	c.mu.Lock()
	defer c.mu.Unlock()
	c.kept = append(c.kept, r)
	for len(c.kept) > maxKeptResults || c.size() > maxKeptBytes {
		c.kept = slices.Delete(c.kept, 0, 1)
	}
	if c.sweeper == nil {
		c.sweeper = time.AfterFunc(keptFor, c.clear)
	}
	c.sweeper.Reset(keptFor)
	return true
}

func (c *resultCache) size() int {
	size := 0
	for _, r := range c.kept {
		size += len(r.body)
	}
	return size
}

func (c *resultCache) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.kept = nil
}

// find returns one of a client's own results, or nil.
func (c *resultCache) find(clientID, id string) *keptResult {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.kept {
		if r.id == id && r.clientID == clientID {
			return r
		}
	}
	return nil
}
