package broker

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/warden/warden/broker/budget"
	"github.com/warden/warden/broker/internal/shape"
	"github.com/warden/warden/preset"
)

const (
	maxKeptBytes   = 16 << 20
	maxKeptResults = 16
	keptFor        = 10 * time.Minute
)

// A keptResult is a body that is scrubbed, and holds only what its preset shows.
type keptResult struct {
	id, clientID       string
	preset, env, stamp string
	status, limit      int
	body               []byte
}

// resultCache lets a client read on in a long body without sending the request again.
type resultCache struct {
	mu      sync.Mutex
	kept    []*keptResult // oldest first
	sweeper *time.Timer
}

func (c *resultCache) keep(clientID string, r *keptResult) bool {
	if r.id != "" || len(r.body) > maxKeptBytes {
		return r.id != ""
	}
	r.id, r.clientID = strings.ToLower(rand.Text()[:8]), clientID
	c.mu.Lock()
	defer c.mu.Unlock()
	c.kept = append(c.kept, r)
	size := 0
	for i, other := range slices.Backward(c.kept) {
		if size += len(other.body); size > maxKeptBytes || len(c.kept)-i > maxKeptResults {
			c.kept = slices.Delete(c.kept, 0, i+1)
			break
		}
	}
	if c.sweeper == nil {
		c.sweeper = time.AfterFunc(keptFor, c.clear)
	}
	c.sweeper.Reset(keptFor)
	return true
}

func (c *resultCache) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.kept = nil
}

func (c *resultCache) find(clientID, id string) *keptResult {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.IndexFunc(c.kept, func(r *keptResult) bool { return r.id == id && r.clientID == clientID }); i >= 0 {
		return c.kept[i]
	}
	return nil
}

// roomFor returns how many bytes of a kept result an answer to call can take.
func (c *resultCache) roomFor(clientID string, call Call) int64 {
	kept := c.find(clientID, call.Result)
	switch {
	case kept == nil:
		return 0
	case len(call.Fields) > 0:
		return int64(len(kept.body))
	default:
		return int64(min(len(kept.body), kept.limit))
	}
}

// readOn waits for room, and then answers from a kept result.
func (b *Broker) readOn(ctx context.Context, client Client, call Call) Result {
	share, err := budget.Replies.Reserve(ctx, b.results.roomFor(client.ID, call))
	if err != nil {
		return b.Reject(client, call, Cancelled.Refuse("the call was cancelled while it waited its turn"))
	}
	result := b.readKept(client, call)
	result.Share = share
	return result
}

// readKept answers from a kept result, if the policy that allowed it still stands.
func (b *Broker) readKept(client Client, call Call) Result {
	intent := client.intent(ToolProxyHTTP)
	intent.Preset, intent.Detail = call.Preset, "kept result "+call.Result
	kept := b.results.find(client.ID, call.Result)
	if kept != nil {
		intent.Env, call.Env = kept.env, kept.env
	}
	confirmed, refusal := b.usable(client, call.Preset, call.Env)
	if refusal != nil {
		return b.refuse(intent, refusal)
	}
	if kept == nil || kept.preset != call.Preset || kept.stamp != confirmed.Stamp || confirmed.Expired(time.Now()) {
		return b.refuse(intent, preset.InvalidRequest.Refuse("result %.20q is not kept any more; make the call again, without result and offset", call.Result))
	}
	return b.answer(intent, b.page(client, call, Result{Status: kept.status, Head: shape.StatusLine(kept.status)}, kept))
}
