package httpapi

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

// A receiver is where a reply goes: into an agent's result, or on to a program.
type receiver interface {
	// prepare has the last word on a request that is ready to go.
	prepare(request *http.Request)
	// receive takes the response, which is not yet scrubbed.
	receive(ctx context.Context, response *http.Response) (kind.Outcome, error)
}

// Run implements kind.Grant. It is the one path by which a credential is sent, for a tool and for the proxy alike.
func (g *Grant) Run(ctx context.Context, session kind.Session) (kind.Outcome, error) {
	var to receiver = &agentReceiver{grant: g, session: session}
	if g.request.Program != nil {
		program, err := g.newProgramReceiver(ctx, session)
		defer program.close()
		if err != nil {
			return kind.Outcome{}, err
		}
		ctx = program.ctx
		to = program
	}
	request := g.newRequest(ctx)
	transport, err := g.authorise(request, session)
	if err != nil {
		return kind.Outcome{}, g.explainNoCredential(err, session)
	}
	to.prepare(request)

	trip := &trip{session: session, target: g.target(), read: g.read}
	response, err := trip.send(transport, request)
	if err != nil {
		return kind.Outcome{}, trip.explain(ctx, err)
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusUnauthorized && g.rules.scheme == OAuth2 && !g.isAnonymous() {
		keptBy(session.Lease()).tokens.forget(request.Header.Get("Authorization"))
		if retry := g.retry(); retry != nil {
			return kind.Outcome{Status: response.StatusCode, Failed: true, Next: retry}, nil
		}
	}
	g.trackListedRefs(response.StatusCode)
	if err := g.replaceBatchReply(ctx, session, response); err != nil {
		return kind.Outcome{Status: response.StatusCode}, trip.explain(ctx, err)
	}
	outcome, err := to.receive(ctx, response)
	outcome.Status = response.StatusCode
	return outcome, trip.explain(ctx, err)
}

// retry returns the step that repeats a read with a new token. A write is never repeated, and neither is a retry.
func (g *Grant) retry() *kind.Step {
	if !g.read || g.request.note != "" || g.request.streamed() {
		return nil
	}
	again := *g.request
	again.note = "again, with a new token"
	return &kind.Step{Request: &again, Continues: true}
}

// newRequest returns the grant's request, with the preset's headers and no credential yet.
func (g *Grant) newRequest(ctx context.Context) *http.Request {
	r := blankRequest(ctx, g.method, g.url)
	set := func(name, value string) {
		// Spelt in the usual way, these two make net/http retry a write.
		if name != "idempotency-key" && name != "x-idempotency-key" {
			name = http.CanonicalHeaderKey(name)
		}
		r.Header[name] = []string{value}
	}
	defaults, fixed := g.presetHeaders()
	for name, value := range defaults {
		set(name, value)
	}
	for _, f := range g.headers {
		_, hasDefault := defaults[f.Name]
		switch {
		case f.Name == "range" || f.Name == "if-range": // A range is sent only once it has been widened.
		case f.Name == "accept" && f.Value == "*/*" && hasDefault: // This states no choice.
		default:
			set(f.Name, f.Value)
		}
	}
	for name, value := range fixed {
		set(name, value)
	}
	if g.rules.isS3() {
		set(payloadHeader, g.payload())
	}
	if len(g.body) > 0 {
		r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(g.body)), nil }
		r.Body, _ = r.GetBody()
		r.ContentLength = int64(len(g.body))
	}
	return r
}

func (g *Grant) explainNoCredential(err error, session kind.Session) error {
	if refusal, ok := errors.AsType[*preset.Refusal](err); ok {
		return refusal
	}
	// The cause is scrubbed before it is cut, since a cut secret would not be found.
	cause, _ := session.Scrubber().String(err.Error())
	what := "preset " + g.rules.name + " has no credential, so nothing was sent"
	return refuseWithCause(preset.SecretUnavailable, what, cause)
}
