package broker

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"time"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/broker/budget"
	"github.com/warden/warden/preset"
)

const maxRedirects = 5

func isRedirect(status int) bool { return slices.Contains([]int{301, 302, 303, 307, 308}, status) }

// perform sends an authorised call and follows its redirects. Each request is logged by itself.
func (b *Broker) perform(ctx context.Context, client Client, call Call, h *hop) Result {
	ctx, pause, stop := withTimeLimit(ctx, h.TimeLimit())
	defer stop()
	defer func() { h.share.Release() }()
	fetch := func() (audit.Outcome, *preset.Refusal) { return b.fetch(ctx, h, pause) }
	var notes []string
	for count := 0; ; count++ {
		result := b.record(h.intent, !h.grant.Read(), fetch)
		if result.Refusal != nil {
			return result
		}
		var next *hop
		if b.forgetRevoked(h) && count == 0 && h.grant.Read() {
			next = &hop{permit: h.permit, intent: h.intent}
			next.intent.Detail = "again, with a new token"
		} else if count < maxRedirects {
			next = b.redirect(client, h)
		}
		notes = append(notes, result.Notes...)
		if next == nil {
			result = b.present(client, call, h)
			result.Notes = append(result.Notes, notes...)
			result.Share = h.share
			h.share = nil
			return result
		}
		h.share.Release()
		h = next
	}
}

// withTimeLimit ends a call after the preset's timeout, not counting the time for which it is paused.
func withTimeLimit(ctx context.Context, limit time.Duration) (_ context.Context, pause budget.Pause, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	deadline := time.Now().Add(limit)
	timer := time.AfterFunc(limit, func() {
		cancel(fmt.Errorf("no whole reply came within %s (the preset's timeout)", limit))
	})
	pause = func() (resume func()) {
		timer.Stop()
		left := time.Until(deadline)
		return func() {
			deadline = time.Now().Add(left)
			timer.Reset(left)
		}
	}
	stop = func() {
		timer.Stop()
		cancel(nil)
	}
	return ctx, pause, stop
}

// forgetRevoked drops an access token that the upstream has turned down.
func (b *Broker) forgetRevoked(h *hop) bool {
	revoked := h.reply.Status == http.StatusUnauthorized && h.download == nil && h.Scheme() == preset.OAuth2
	if revoked {
		b.credentials.token(h.Confirmed).Forget()
	}
	return revoked
}

// redirect returns the hop that h's reply leads to, if it may go with nobody asked.
func (b *Broker) redirect(client Client, h *hop) *hop {
	if h.location == nil || !h.grant.Read() {
		return nil
	}
	if next := b.sameOrigin(client, h); next != nil {
		return next
	}
	// The lock and the preset are looked at again, as before any request.
	now, refusal := b.usable(client, h.Name, h.Env())
	if _, leaks := h.scrubber.String(h.location.String()); refusal != nil || now.Stamp != h.Stamp || !h.Downloads(h.location) || leaks > 0 && h.download == nil {
		return nil
	}
	next := &hop{permit: h.permit, intent: h.intent, download: h.location, scrubber: h.scrubber.With(signedParts(h.location)...)}
	next.intent.Target, next.intent.Detail = h.location.Scheme+"://"+h.location.Host, "download from "+h.location.Host
	return next
}

func (b *Broker) sameOrigin(client Client, h *hop) *hop {
	path, ok := h.Relative(h.location)
	// A path that echoes the credential would put it in the log.
	if _, leaks := h.scrubber.String(path); !ok || leaks > 0 || h.download != nil {
		return nil
	}
	call := Call{Preset: h.Name, Env: h.Env(), Request: preset.Request{Method: h.grant.Method(), Path: path, Headers: h.grant.Headers(), Body: h.grant.Body()}}
	if h.reply.Status < http.StatusTemporaryRedirect && call.Method != http.MethodHead {
		call.Method, call.Body = http.MethodGet, nil
	}
	p, refusal := b.check(client, call)
	if refusal != nil || p.Stamp != h.Stamp || !p.grant.Read() {
		return nil
	}
	given := consent{decision: audit.Auto}
	if !p.grant.Auto() {
		if given.id, given.via, ok = b.desk.Covering(p.question(client)); !ok {
			return nil
		}
		given.decision = audit.Windowed
	}
	if b.rates.take(p.Preset, time.Now()) != nil {
		return nil
	}
	next := &hop{permit: p, intent: describe(client, call, p, given)}
	next.intent.Detail = "redirected"
	return next
}

var signingName = regexp.MustCompile(`(?i)sig|token|credential|jwt`)

// signedParts returns what must not come back from a download, whose errors can quote its address.
func signedParts(address *url.URL) []string {
	const shortest = 16
	parts := []string{address.String()}
	fields, _ := preset.ParseFields(address.RawQuery)
	for _, f := range fields[:min(len(fields), 50)] {
		if signingName.MatchString(f.Name) && len(f.Value) >= shortest {
			parts = append(parts, f.Value)
		}
	}
	return parts
}
