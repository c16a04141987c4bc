package daemon

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/warden/warden/broker"
	"github.com/warden/warden/broker/budget"
	"github.com/warden/warden/cmd/warden/internal/tools"
	"github.com/warden/warden/preset"
)

const (
	// maxMCPBody is the largest request to /mcp.
	maxMCPBody = 32 << 20
	// maxRefusedBody is how much is read of a request that will be refused. It is enough to log a call, and for a
	// cancellation, which must get through.
	maxRefusedBody = 4 << 10
	// TransferTime is how long a request may take to arrive, apart from waiting its turn, and a reply to leave.
	TransferTime = time.Minute
)

// An mcpHandler reads each message within the budget, and hands those that are in bounds to the SDK.
type mcpHandler struct {
	door  *tools.Door
	sdk   http.Handler
	calls callsInFlight
	// stopping ends when the daemon gives up the calls in flight.
	stopping context.Context //nolint:containedctx // It outlives every request.
}

// newMCPHandler returns the handler of /mcp. Its calls are cancelled when ctx ends.
func (d *Daemon) newMCPHandler(ctx context.Context) *mcpHandler {
	door := &tools.Door{Broker: d.Broker, Client: d.client, Ended: callEnded, Version: d.Version, Warn: d.Warn}
	server := door.Server()
	options := &mcp.StreamableHTTPOptions{
		Stateless:           true,
		MaxRequestBodyBytes: tools.MaxEnvelope,
		// The daemon's own guard does this, and knows --public-url.
		DisableLocalhostProtection: true,
	}
	sdk := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, options)
	return &mcpHandler{door: door, sdk: sdk, stopping: ctx}
}

// callEnded returns a context that ends when the call that ctx belongs to is given up.
func callEnded(ctx context.Context) context.Context {
	if c, ok := ctx.Value(callKey{}).(*call); ok {
		return c.ended
	}
	return ctx
}

func (h *mcpHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	who, _ := r.Context().Value(holderKey{}).(holder)
	ended, cancel := context.WithCancel(r.Context())
	defer cancel()
	stopWatching := context.AfterFunc(h.stopping, cancel)
	defer stopWatching()
	current := &call{key: who.hash, ended: ended, cancel: cancel}
	hasRoom := h.calls.add(current)
	defer h.calls.remove(current)

	limit := int64(maxMCPBody)
	if !hasRoom || r.ContentLength > limit {
		limit = maxRefusedBody
	}
	body, share, err := budget.Requests.ReadAll(ended, r.Body, r.ContentLength, limit, pauseReading(w))
	cut := err != nil || int64(len(body)) > limit
	exchange, message := h.door.Receive(body, cut, share)
	defer exchange.End(r.Context(), preset.InvalidRequest)
	h.calls.route(current, message)

	refuse := func(code preset.Code, status int, reason string) {
		exchange.End(r.Context(), code)
		if cut {
			w.Header().Set("Connection", "close") // Otherwise net/http would wait for more of the body.
		}
		fail(w, status, reason)
	}
	switch {
	case !hasRoom:
		refuse(broker.RateLimited, http.StatusTooManyRequests, "this key has too many calls in flight")
	case err != nil:
		refuse(preset.InvalidRequest, http.StatusRequestTimeout, "the request broke off, or took too long to arrive")
	case cut:
		refuse(preset.TooLarge, http.StatusRequestEntityTooLarge, "warden: too_large: the request is past 32 MiB")
	case bytes.HasPrefix(bytes.TrimSpace(message), []byte("[")): // A batch would count as one call.
		refuse(preset.InvalidRequest, http.StatusBadRequest, "batches are not supported; send one request a POST")
	case len(message) > tools.MaxEnvelope:
		refuse(preset.TooLarge, http.StatusRequestEntityTooLarge, tools.EnvelopeTooLarge)
	default:
		ctx := context.WithValue(r.Context(), callKey{}, current)
		r = r.WithContext(exchange.Context(ctx))
		r.Body = io.NopCloser(bytes.NewReader(message))
		h.sdk.ServeHTTP(replyWriter{ResponseWriter: w, exchange: exchange}, r)
	}
}

// pauseReading moves the read deadline on by the time for which a request waits its turn.
func pauseReading(w http.ResponseWriter) budget.Pause {
	deadline := time.Now().Add(TransferTime)
	return func() (resume func()) {
		left := time.Until(deadline)
		_ = http.NewResponseController(w).SetReadDeadline(time.Time{}) // The next read reports a dead connection.
		return func() {
			deadline = time.Now().Add(left)
			_ = http.NewResponseController(w).SetReadDeadline(deadline)
		}
	}
}

// A replyWriter passes what the SDK writes, which is one whole message at a time, through the call's exchange.
type replyWriter struct {
	http.ResponseWriter
	exchange *tools.Exchange
}

func (w replyWriter) Write(message []byte) (int, error) {
	timed := timedWriter{to: w.ResponseWriter, deadline: time.Now().Add(TransferTime)}
	if err := w.exchange.Write(timed, message); err != nil {
		return 0, err
	}
	return len(message), nil
}

func (w replyWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// A timedWriter begins no write after its deadline, so that a slow reader cannot keep a reply's room for ever.
type timedWriter struct {
	to       io.Writer
	deadline time.Time
}

func (w timedWriter) Write(p []byte) (int, error) {
	if time.Now().After(w.deadline) {
		return 0, os.ErrDeadlineExceeded
	}
	return w.to.Write(p)
}

// client gives a request exactly what its key names. With no key, that is nothing.
func (d *Daemon) client(ctx context.Context) broker.Client {
	who, _ := ctx.Value(holderKey{}).(holder)
	client := d.Client
	client.ID = fmt.Sprintf("key:%.8s", who.hash)
	client.Name = who.Name
	client.KeyHash = who.hash
	client.DefaultEnv = who.Env
	client.SecretTools = who.SecretTools
	// A nil list sets no bound, and an empty one allows nothing.
	var envs, presets []string
	if who.Env != "" {
		envs = []string{who.Env}
	}
	if !who.AllPresets {
		presets = append([]string{}, who.Presets...)
	}
	client.NarrowEnvs("this key's environment", envs)
	client.NarrowPresets("this key's scope", presets)
	return client
}
