package httpapi

import (
	"context"
	"net/http"
	"net/url"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

// location returns where response redirects to, or nil. The address is not scrubbed.
func (r *agentReceiver) location(response *http.Response) *url.URL {
	switch response.StatusCode {
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther,
		http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		location, _ := response.Location()
		return location
	default:
		return nil
	}
}

// follow returns the step that a read's redirect leads to, or nil if the agent gets the redirect itself.
func (r *agentReceiver) follow(status int, location *url.URL) *kind.Step {
	g := r.grant
	if !g.read {
		return nil
	}
	if request := r.sameOrigin(status, location); request != nil {
		return &kind.Step{Request: request}
	}
	// A download's own signature is scrubbed, so only the first address can be told to hold the credential.
	leaks := r.download == nil && r.holdsSecret(location.String())
	if leaks || !g.rules.Downloads(location) {
		return nil
	}
	return &kind.Step{Request: &download{from: g, address: location}, Continues: true}
}

func (r *agentReceiver) holdsSecret(text string) bool {
	_, count := r.session.Scrubber().String(text)
	return count > 0
}

// sameOrigin returns the request for a location under the base URL, if the preset admits it.
func (r *agentReceiver) sameOrigin(status int, location *url.URL) *Request {
	g := r.grant
	path, isUnderBase := g.rules.Relative(location)
	// A path that echoes the credential would put it in the log.
	if !isUnderBase || r.download != nil || r.holdsSecret(path) {
		return nil
	}
	request := &Request{
		Method: g.method, Path: path, Headers: g.headers, Body: g.body, fields: g.request.fields, note: "redirected",
	}
	if status < http.StatusTemporaryRedirect && g.method != http.MethodHead {
		request.Method = http.MethodGet
		request.Body = nil
	}
	if _, refusal := g.rules.check(request); refusal != nil {
		return nil
	}
	return request
}

// A download is a redirect to one of download_hosts. It goes with no credential, and none of the agent's headers. It
// is its own grant.
type download struct {
	from *Grant
	// address is a credential itself, and is never shown or logged.
	address *url.URL
}

func (p *Rules) checkDownload(d *download) (kind.Grant, *preset.Refusal) {
	if !p.Downloads(d.address) {
		return nil, PathNotAllowed.Refuse("the host is not among the preset's download_hosts")
	}
	return d, nil
}

// Describe implements kind.Request.
func (d *download) Describe() kind.Action { return d.Action() }

// Action implements kind.Grant.
func (d *download) Action() kind.Action {
	action := d.from.Action()
	action.Target = origin(d.address)
	action.Note = "download from " + d.address.Host
	return action
}

// Run implements kind.Grant.
func (d *download) Run(ctx context.Context, session kind.Session) (kind.Outcome, error) {
	session.Learn(signedParts(d.address)...)
	method := http.MethodGet
	if d.from.method == http.MethodHead {
		method = http.MethodHead
	}
	transport := newTransport(session.DialUnbound, session.Lease().TLSConfig())
	defer transport.CloseIdleConnections()
	trip := &trip{session: session, target: origin(d.address), read: true}
	response, err := trip.send(transport, blankRequest(ctx, method, *d.address))
	if err != nil {
		return kind.Outcome{}, trip.explain(ctx, err)
	}
	defer response.Body.Close()
	to := &agentReceiver{grant: d.from, session: session, download: d.address}
	outcome, err := to.receive(ctx, response)
	outcome.Status = response.StatusCode
	return outcome, trip.explain(ctx, err)
}

var signingName = preset.LazyRegexp(`(?i)sig|token|credential|jwt`)

// signedParts returns what must not come back from a download, whose errors can quote its address.
func signedParts(address *url.URL) []string {
	const (
		shortest   = 16
		mostFields = 50
	)
	parts := []string{address.String()}
	fields, _ := ParseFields(address.RawQuery)
	for _, f := range fields[:min(len(fields), mostFields)] {
		if signingName().MatchString(f.Name) && len(f.Value) >= shortest {
			parts = append(parts, f.Value)
		}
	}
	return parts
}
