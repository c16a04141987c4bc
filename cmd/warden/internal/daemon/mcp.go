package daemon

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"slices"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/warden/warden/broker"
	"github.com/warden/warden/cmd/warden/internal/tools"
	"github.com/warden/warden/preset"
)

const (
	maxMCPBody     = 32 << 20
	maxCallsPerKey = 128
)

// A call is one POST. Without sessions, the SDK cannot tie a cancellation to it, so that is done here.
type call struct {
	key    string
	id     []byte
	ended  context.Context //nolint:containedctx // the SDK hides the request's own from handlers
	cancel context.CancelFunc
}

type callKey struct{}

type callsInFlight struct {
	mu    sync.Mutex
	byKey map[string][]*call
}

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

// route notes a message's id, and acts on it if it is a cancellation.
func (c *callsInFlight) route(current *call, message []byte) {
	var id, method, cancelled []byte
	for name, value := range preset.Members(message) {
		switch {
		case name == "id":
			id = value
		case name == "method":
			method = value
		case name == "params" && len(value) < 4<<10:
			for name, value := range preset.Members(value) {
				if name == "requestId" {
					cancelled = value
				}
			}
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if current.id = bytes.Clone(id); string(method) != `"notifications/cancelled"` || cancelled == nil {
		return
	}
	// Agents that share a key can share an id too, and one must not cancel another's call.
	matches := slices.DeleteFunc(slices.Clone(c.byKey[current.key]), func(other *call) bool { return !bytes.Equal(other.id, cancelled) })
	if len(matches) == 1 {
		matches[0].cancel()
	}
}

func (d *Daemon) mcpHandler(ctx context.Context) http.Handler {
	door := tools.Door{Broker: d.Broker, Client: d.client, Version: d.Version, Warn: d.Warn}
	door.Ended = func(ctx context.Context) context.Context {
		if c, ok := ctx.Value(callKey{}).(*call); ok {
			return c.ended
		}
		return ctx
	}
	server := door.Server()
	sdk := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{
		Stateless: true, MaxRequestBodyBytes: maxMCPBody,
		DisableLocalhostProtection: true, // guard does it, and knows --public-url
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		who, _ := r.Context().Value(holderKey{}).(holder)
		current := &call{key: who.hash}
		current.ended, current.cancel = context.WithCancel(r.Context())
		defer current.cancel()
		defer context.AfterFunc(ctx, current.cancel)()
		defer d.calls.remove(current)
		limit, room := int64(maxMCPBody), d.calls.add(current)
		if !room {
			limit = 4 << 10 // enough for a cancellation, which must get through
		}
		message, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
		switch d.calls.route(current, message); {
		case !room:
			fail(w, http.StatusTooManyRequests, "this key has too many calls in flight")
		case err != nil:
			fail(w, http.StatusRequestEntityTooLarge, "warden: too_large: the request is past 32 MiB, or took too long to arrive")
		case bytes.HasPrefix(bytes.TrimSpace(message), []byte("[")): // it would count as one call
			fail(w, http.StatusBadRequest, "batches are not supported; send one request a POST")
		default:
			r.Body = io.NopCloser(bytes.NewReader(message))
			sdk.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), callKey{}, current)))
		}
	})
}

// client gives a request exactly what its key names. With no key, that is nothing.
func (d *Daemon) client(ctx context.Context) broker.Client {
	who, _ := ctx.Value(holderKey{}).(holder)
	client := d.Client
	client.ID, client.Name, client.KeyHash = "key:"+(who.hash + "00000000")[:8], who.Name, who.hash
	client.DefaultEnv, client.SecretTools = who.Env, who.SecretTools
	var envs, presets []string
	if who.Env != "" {
		envs = []string{who.Env}
	}
	if !who.AllPresets {
		presets = append([]string{}, who.Presets...)
	}
	client.Narrow("this key's environment", envs, presets)
	return client
}
