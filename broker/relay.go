package broker

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/preset"
)

const (
	// maxShownBody is the largest body that is held only so that a person can see it.
	maxShownBody = 256 << 10
	defaultIdle  = 5 * time.Minute
)

// Relay is Do for a program's own HTTP request, whose URL is absolute. presets
// are those of its origin. Bodies stream. After a refusal nothing has been written
// to w, unless begun is set: then the reply broke off, and must not end as if it were whole.
func (b *Broker) Relay(client Client, presets []string, w http.ResponseWriter, r *http.Request) (refusal *preset.Refusal, begun bool) {
	call, err := b.choose(client, presets, r)
	// net/http sees a program leave only once its body is read, and a person's yes must not outlive it.
	if err == nil && call.Streamed && r.ContentLength <= preset.MaxBodyBytes && rank(b.check(client, call)) == asks {
		if err = hold(&call, r); len(call.Body) > preset.MaxBodyBytes {
			r.Body, call.Body = io.NopCloser(io.MultiReader(bytes.NewReader(call.Body), r.Body)), nil
		} else {
			call.Streamed = false
		}
	}
	if err != nil {
		return b.Reject(client, call, err).Refusal, false
	}
	h, refused := b.admit(r.Context(), client, call)
	if h == nil {
		return refused.Refusal, false
	}
	idle := cmp.Or(time.Duration(h.Timeout)*time.Second, defaultIdle)
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	timer := time.AfterFunc(idle, func() {
		cancel(fmt.Errorf("nothing moved for %s", idle))
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now())
		_ = http.NewResponseController(w).SetReadDeadline(time.Now())
	})
	defer timer.Stop()
	s := &stream{hop: h, w: w, moved: func() { timer.Reset(idle) }}
	if call.Streamed {
		s.upload, s.uploadLength = watched{r.Body, s.moved}, r.ContentLength
	}
	result := b.record(h.intent, !h.grant.Read(), func() (audit.Outcome, *preset.Refusal) { return b.stream(ctx, s) })
	return result.Refusal, s.begun
}

// choose finds the preset for r. Those with the longest base URL come first, and
// otherwise the order stays. The first that admits r unasked wins, else the first that admits it.
func (b *Broker) choose(client Client, names []string, r *http.Request) (Call, *preset.Refusal) {
	call := Call{Preset: names[0], Request: preset.Request{Method: r.Method, Path: r.URL.RequestURI(), Relayed: true}}
	var covering []home.Confirmed
	var unusable *preset.Refusal
	mustRead := false
	for _, name := range names {
		p, refusal := b.usable(client, name, "")
		if refusal != nil {
			unusable = cmp.Or(unusable, refusal)
		} else if path, ok := p.Relative(r.URL); ok {
			covering, mustRead = append(covering, p), mustRead || p.MustRead(path, strings.Join(r.Header.Values("Content-Type"), ", "))
		}
	}
	if len(covering) == 0 {
		return call, cmp.Or(unusable, preset.PathNotAllowed.Refuse("this path is not under the base URL of %s", strings.Join(names, " or ")))
	}
	for name, values := range r.Header {
		call.Headers = append(call.Headers, preset.Field{Name: name, Value: strings.Join(values, ", ")})
	}
	call.Streamed = r.ContentLength > preset.MaxBodyBytes || !mustRead && (r.ContentLength < 0 || r.ContentLength > maxShownBody)
	if r.ContentLength != 0 && !call.Streamed {
		if refusal := hold(&call, r); refusal != nil {
			return call, refusal
		}
	}
	slices.SortStableFunc(covering, func(a, b home.Confirmed) int { return len(b.BaseURL) - len(a.BaseURL) })
	best, bestRank := call, fit(0)
	for _, p := range covering {
		call.Preset = p.Name
		if call.Path, _ = p.Relative(r.URL); len(covering) == 1 {
			return call, nil
		}
		if rank := rank(b.check(client, call)); rank > bestRank {
			best, bestRank = call, rank
		}
	}
	return best, nil
}

// hold reads the body into call, up to one byte past the limit.
func hold(call *Call, r *http.Request) *preset.Refusal {
	var err error
	if call.Body, err = io.ReadAll(io.LimitReader(r.Body, preset.MaxBodyBytes+1)); err != nil {
		return preset.InvalidRequest.Refuse("the body broke off")
	}
	return nil
}

// A fit is how well a preset suits a request. Of two refusals, the one that says more is better.
type fit int

const (
	unlisted fit = iota + 1
	listedButRefused
	asks
	unasked
)

func rank(p permit, refusal *preset.Refusal) fit {
	switch {
	case refusal == nil && p.grant.Auto():
		return unasked
	case refusal == nil:
		return asks
	case refusal.Code != preset.PathNotAllowed && refusal.Code != preset.MethodNotAllowed:
		return listedButRefused
	default:
		return unlisted
	}
}

// watched tells the idle timer of each read.
type watched struct {
	io.ReadCloser
	moved func()
}

func (w watched) Read(p []byte) (int, error) {
	defer w.moved()
	return w.ReadCloser.Read(p)
}
