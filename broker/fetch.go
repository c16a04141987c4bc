package broker

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/broker/budget"
	"github.com/warden/warden/broker/internal/scrub"
	"github.com/warden/warden/broker/internal/send"
	"github.com/warden/warden/broker/internal/shape"
	"github.com/warden/warden/preset"
)

// A hop is one request of a call: the first, or one that a redirect leads to.
type hop struct {
	permit
	intent audit.Intent
	// download is set if the request goes there, with no credential, in place of the grant's address.
	download *url.URL
	scrubber *scrub.Scrubber

	reply *shape.Reply
	// share is the room that reply takes.
	share *budget.Share
	// location is where the reply redirects to. It is not scrubbed, and never shown.
	location *url.URL
}

// prepare reads the secret, and returns the request that is ready to go.
func (b *Broker) prepare(ctx context.Context, h *hop) (*send.Sender, *http.Request, *preset.Refusal) {
	sender, err := b.senders.get(h.Policy)
	if err != nil {
		return nil, nil, explain(h.Name, err)
	}
	if h.download != nil {
		return sender, send.NewDownload(ctx, h.grant, h.download), nil
	}
	credential, err := b.credentials.get(h.Confirmed, sender)
	if err != nil {
		return nil, nil, explain(h.Name, err)
	}
	request := send.NewRequest(ctx, h.grant)
	if h.scrubber, err = credential(request); err != nil {
		cause, _ := h.scrubber.String(err.Error())
		return nil, nil, SecretUnavailable.Refuse("preset %s has no credential, so nothing was sent: %.400s", h.Name, cause)
	}
	return sender, request, nil
}

// fetch is the HTTP part of the pipeline: read secret → send → scrub.
func (b *Broker) fetch(ctx context.Context, h *hop, pause budget.Pause) (audit.Outcome, *preset.Refusal) {
	sender, request, refusal := b.prepare(ctx, h)
	if refusal != nil {
		return audit.Outcome{}, refusal
	}
	response, share, failure := sender.Do(request, h.DownloadLimit(), pause)
	if failure != nil {
		return audit.Outcome{Status: failure.Status}, h.explainFailure(failure)
	}
	h.share = share
	if location := response.Header.Get("Location"); location != "" && isRedirect(response.Status) {
		h.location, _ = h.address().Parse(location)
	}
	// A signed URL is a credential too, followed or not. A redirect's body repeats it.
	if h.location != nil && (h.download != nil || h.Downloads(h.location)) {
		response.Header.Set("Location", "[warden: a download's address, not shown]")
		response.Body = nil
	}
	h.reply = shape.Clean(response, h.scrubber)
	h.reply.Hide(h.HiddenFields)
	return audit.Outcome{Status: response.Status, ResponseBytes: len(h.reply.Body), Redactions: h.reply.Redactions}, nil
}

func (h *hop) address() *url.URL {
	if h.download != nil {
		return h.download
	}
	return h.grant.URL()
}

func (h *hop) explainFailure(failure *send.Failure) *preset.Refusal {
	code := UpstreamFailed
	if errors.Is(failure.Err, send.ErrTooLarge) {
		code = preset.TooLarge
	}
	// net/http quotes a malformed reply, which could echo the credential.
	cause, _ := h.scrubber.String(failure.Err.Error())
	var state string
	switch {
	case !failure.Sent:
		state = "; nothing was sent"
	case failure.Status != 0:
		state = fmt.Sprintf("; the request was sent, and its status was %d", failure.Status)
	case !h.grant.Read():
		state = "; the request may have been carried out, so check before you repeat it"
	}
	return code.Refuse("%s: %.400s%s", h.intent.Target, cause, state)
}
