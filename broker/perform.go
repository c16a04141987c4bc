package broker

import (
	"context"
	"errors"
	"fmt"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/broker/internal/scrub"
	"github.com/warden/warden/broker/internal/send"
	"github.com/warden/warden/broker/internal/shape"
	"github.com/warden/warden/preset"
)

// perform is the HTTP part of the pipeline: read secret → send → scrub → shape.
func (b *Broker) perform(ctx context.Context, p permit) (Result, audit.Outcome) {
	sender, err := b.senders.get(p.Policy)
	if err != nil {
		return failed(explain(p.Name, err), 0)
	}
	credential, err := b.credentials.get(p.Confirmed)
	if err != nil {
		return failed(explain(p.Name, err), 0)
	}
	response, failure := sender.Do(ctx, p.grant, credential.Apply)
	if failure != nil {
		return failed(explainFailure(p, failure, credential.Scrubber), failure.Status)
	}
	reply := shape.Clean(response, credential.Scrubber)
	result := Result{Status: reply.Status, Head: reply.Head()}
	var note string
	if result.Body, note = reply.Text(p.ResponseLimit()); note != "" {
		result.Notes = []string{note}
	}
	return result, audit.Outcome{Status: reply.Status, ResponseBytes: len(reply.Body), Redactions: reply.Redactions}
}

func failed(refusal *preset.Refusal, status int) (Result, audit.Outcome) {
	return Result{Refusal: refusal}, audit.Outcome{Status: status, Code: string(refusal.Code), Error: refusal.Reason}
}

func explainFailure(p permit, failure *send.Failure, scrubber *scrub.Scrubber) *preset.Refusal {
	code := UpstreamFailed
	if errors.Is(failure.Err, send.ErrTooLarge) {
		code = preset.TooLarge
	}
	// net/http quotes a malformed reply, which could echo the credential.
	cause, _ := scrubber.String(failure.Err.Error())
	var state string
	switch {
	case !failure.Sent:
		state = "; nothing was sent"
	case failure.Status != 0:
		state = fmt.Sprintf("; the request was sent, and its status was %d", failure.Status)
	case !p.grant.Read():
		state = "; the request may have been carried out, so check before you repeat it"
	}
	return code.Refuse("%s: %.400s%s", p.BaseURL, cause, state)
}
