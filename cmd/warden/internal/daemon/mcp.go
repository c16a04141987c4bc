package daemon

import (
	"bytes"
	"context"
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
	maxMCPBody = 32 << 20
	// maxRefusedBody is how much is read of a request that will be refused. It is enough to log a call, and for a
	// cancellation, which must get through.
	maxRefusedBody = 4 << 10
	// TransferTime is how long a request may take to arrive, apart from waiting its turn, and a reply to leave.
	TransferTime = time.Minute
)

func (d *Daemon) mcpHandler(ctx context.Context) http.Handler {
	door := &tools.Door{Broker: d.Broker, Client: d.client, Version: d.Version, Warn: d.Warn}
	door.Ended = func(ctx context.Context) context.Context {
		if c, ok := ctx.Value(callKey{}).(*call); ok {
			return c.ended
		}
		return ctx
	}
	server := door.Server()
	sdk := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{
		Stateless: true, MaxRequestBodyBytes: tools.MaxEnvelope,
		DisableLocalhostProtection: true, // guard does it, and knows --public-url
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		who, _ := r.Context().Value(holderKey{}).(holder)
		current := &call{key: who.hash}
		current.ended, current.cancel = context.WithCancel(r.Context())
		defer current.cancel()
		defer context.AfterFunc(ctx, current.cancel)()
		defer d.calls.remove(current)
		room := d.calls.add(current)
		limit := int64(maxMCPBody)
		if !room || r.ContentLength > limit {
			limit = maxRefusedBody
		}
		body, share, err := budget.Requests.ReadAll(current.ended, r.Body, r.ContentLength, limit, pauseReading(w))
		cut := err != nil || int64(len(body)) > limit
		exchange, message := door.Receive(body, cut, share)
		defer exchange.End(r.Context(), preset.InvalidRequest)
		d.calls.route(current, message)
		refuse := func(code preset.Code, status int, reason string) {
			exchange.End(r.Context(), code)
			if cut {
				w.Header().Set("Connection", "close") // Or net/http would wait for more of the body.
			}
			fail(w, status, reason)
		}
		switch {
		case !room:
			refuse(broker.RateLimited, http.StatusTooManyRequests, "this key has too many calls in flight")
		case err != nil:
			refuse(preset.InvalidRequest, http.StatusRequestTimeout, "the request broke off, or took too long to arrive")
		case cut:
			refuse(preset.TooLarge, http.StatusRequestEntityTooLarge, "warden: too_large: the request is past 32 MiB")
		case bytes.HasPrefix(bytes.TrimSpace(message), []byte("[")): // It would count as one call.
			refuse(preset.InvalidRequest, http.StatusBadRequest, "batches are not supported; send one request a POST")
		case len(message) > tools.MaxEnvelope:
			refuse(preset.TooLarge, http.StatusRequestEntityTooLarge, tools.EnvelopeTooLarge)
		default:
			r = r.WithContext(exchange.Context(context.WithValue(r.Context(), callKey{}, current)))
			r.Body = io.NopCloser(bytes.NewReader(message))
			sdk.ServeHTTP(replyWriter{w, exchange}, r)
		}
	})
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
	if err := w.exchange.Write(timedWriter{w.ResponseWriter, time.Now().Add(TransferTime)}, message); err != nil {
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
	client.ID, client.Name, client.KeyHash = "key:"+(who.hash + "00000000")[:8], who.Name, who.hash
	client.DefaultEnv, client.SecretTools = who.Env, who.SecretTools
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
