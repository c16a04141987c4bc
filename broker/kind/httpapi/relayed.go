package httpapi

import (
	"slices"
	"strings"

	"github.com/warden/warden/broker/kind/httpapi/internal/relay"
	"github.com/warden/warden/preset"
)

// relayable decides on one header from a program such as git or an SDK. Those send more than an agent needs to.
// A header passes or is refused. It is dropped only if Warden sets it anew, or if that changes no meaning.
func (g *Grant) relayable(name, value string) (pass bool, refusal *preset.Refusal) {
	p := g.rules
	switch {
	case name == "range":
		return true, g.setRange(value)
	case name == "upgrade":
		return false, refuseUpgrade(value)
	case name == payloadHeader:
		return false, g.setPayload(value)
	case slices.Contains(passedFraming, name) || slices.Contains(p.AllowedHeaders, name):
		return true, nil
	case isListed(otherRangeHeaders, name):
		return false, preset.InvalidRequest.Refuse("header %.60q is not allowed; ask for a part with Range",
			preset.Loggable(name))
	case isFraming(name) || isListed(signingHeaders, name) || name == "http2-settings":
		return false, nil
	case isListed(credentialHeaders, name) || p.ownsHeader(name):
		return false, nil
	case isListed(routingHeaders, name) || p.deniesField(name) || p.isUnlistedForAWS(name):
		return false, preset.InvalidRequest.Refuse("header %.60q is not allowed", preset.Loggable(name))
	default:
		return true, nil
	}
}

func (g *Grant) setRange(header string) *preset.Refusal {
	// Some APIs place a write by this header, so there it could not be widened.
	if !isRead(g.method) {
		return preset.InvalidRequest.Refuse("header range is served only with GET and HEAD")
	}
	byteRange, err := relay.ParseRange(header)
	if err != nil {
		return preset.InvalidRequest.Refuse("header range %v", preset.Loggable(err))
	}
	g.byteRange = &byteRange
	return nil
}

var (
	// passedFraming is about how the bytes travel, and passes all the same. git compresses what it sends.
	passedFraming = []string{"content-encoding", "if-range"}
	// otherRangeHeaders ask for a slice in a way that Warden does not widen.
	otherRangeHeaders = []string{"x-range", "x-ms-range", "request-range"}
	// signingHeaders are made anew by Warden, or only ask for a checksum of a body that scrubbing can change.
	signingHeaders = []string{"x-amz-date", "x-amz-content-sha256", "x-amz-checksum-mode"}
)

// isUnlistedForAWS finds the headers by which AWS sets an object's access, its source and the like.
func (p *Rules) isUnlistedForAWS(name string) bool {
	isHarmless := name == "x-amz-user-agent" || p.isS3() && isListed(s3Headers, name)
	return p.scheme == SigV4 && strings.HasPrefix(hyphenated(name), "x-amz-") && !isHarmless
}

// refuseUpgrade lets only an offer of HTTP/2 be ignored. Any other upgrade is what the request is for.
func refuseUpgrade(protocols string) *preset.Refusal {
	protocols = strings.ToLower(strings.TrimSpace(protocols))
	switch {
	case protocols == "h2c":
		return nil
	case strings.Contains(protocols, "websocket"):
		return preset.InvalidRequest.Refuse(
			"header upgrade: a WebSocket is not served, since Warden could neither check nor scrub its messages")
	default:
		return preset.InvalidRequest.Refuse("header upgrade: %.40q is not served", protocols)
	}
}

// MustRead reports whether the check needs to see a body of this type to this path.
func (p *Rules) MustRead(path, contentType string) bool {
	return p.needsWholeBody(path) || hasFields(contentType)
}

// needsWholeBody reports whether a body is signed, or parsed as GraphQL.
func (p *Rules) needsWholeBody(path string) bool {
	if p.scheme == SigV4 {
		return true
	}
	if p.GraphQLPath == "" {
		return false
	}
	path, _, _ = strings.Cut(path, "?")
	decoded, _ := decodePath(path)
	return decoded == p.GraphQLPath
}

// hasFields reports whether some framework would read parameters from a body of this type.
func hasFields(contentType string) bool {
	contentType = strings.ToLower(contentType)
	return strings.Contains(contentType, "json") || strings.Contains(contentType, "x-www-form-urlencoded") ||
		strings.Contains(contentType, "multipart/")
}

// checkRelayedBody refuses a body that the policy must read, and cannot.
func (g *Grant) checkRelayedBody(r *Request) *preset.Refusal {
	if g.isS3Object() {
		g.unread = r.streamed()
		return nil
	}
	encoded := g.hasHeader("content-encoding")
	mustRead := g.rules.MustRead(r.Path, g.contentType())
	switch {
	case mustRead && encoded:
		return preset.InvalidRequest.Refuse(
			"header content-encoding: Warden must read this body, so it cannot be compressed")
	case mustRead && r.streamed() && (g.rules.needsWholeBody(r.Path) || !g.isScannable()):
		return preset.TooLarge.Refuse("Warden must read this body whole, and it is past the limit of 10 MiB")
	case mustRead && r.streamed():
		if err := g.checkCharset(); err != nil {
			return unreadableBody(err)
		}
	}
	g.unread = r.streamed() || !mustRead && len(g.body) > 0
	return nil
}
