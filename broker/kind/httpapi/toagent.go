package httpapi

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/warden/warden/broker/kind"
)

// An agentReceiver makes a reply into a tool's result.
type agentReceiver struct {
	// grant is the request that the reply is for or, for a download, the one that led to it.
	grant   *Grant
	session kind.Session
	// download is nil unless the reply comes from a download host.
	download *url.URL
}

func (*agentReceiver) prepare(*http.Request) {}

func (r *agentReceiver) receive(ctx context.Context, response *http.Response) (kind.Outcome, error) {
	rules := r.grant.rules
	var raw []byte
	if response.Body != http.NoBody {
		var err error
		if raw, err = r.session.Hold(ctx, response.Body, response.ContentLength, rules.downloadLimit()); err != nil {
			return kind.Outcome{}, err
		}
	}
	path, _, _ := strings.Cut(r.grant.request.Path, "?")
	outcome := kind.Outcome{
		Failed: response.StatusCode >= http.StatusBadRequest,
		Recall: map[string]string{"path": path},
	}
	if location := r.location(response); location != nil {
		outcome.Next = r.follow(response.StatusCode, location)
		// A signed address is a credential too, followed or not. A redirect's body repeats it.
		if r.download != nil || rules.Downloads(location) {
			response.Header.Set("Location", "[warden: a download's address, not shown]")
			raw = nil
		}
	}
	outcome.Head, outcome.Redactions = r.head(response)
	body := decodeBody(response, raw, r.session.Scrubber())
	outcome.Body = body.data
	outcome.Shape = func(clean []byte) kind.View {
		view := body.view(clean, r.grant)
		r.grant.rememberFile(view.Body)
		return view
	}
	return outcome, nil
}

// head returns the status line and the useful headers. It takes no words from the upstream's own status line.
func (r *agentReceiver) head(response *http.Response) (head string, redactions int) {
	status := fmt.Sprintf("HTTP %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	lines := []string{strings.TrimSpace(status)}
	// Each value is scrubbed before it is made valid text, which could change a secret in it.
	lines = append(lines, usefulHeaders(response.Header, func(value string) string {
		clean, count := r.session.Scrubber().String(value)
		redactions += count
		return strings.ToValidUTF8(clean, "\uFFFD")
	})...)
	if next := r.nextPage(response.Header); next != "" {
		lines = append(lines, "warden-next-page: "+next)
	}
	return strings.Join(lines, "\n"), redactions
}
