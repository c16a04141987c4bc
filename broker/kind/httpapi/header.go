package httpapi

import (
	"mime"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/http/httpguts"

	"github.com/warden/warden/preset"
	"github.com/warden/warden/preset/tomlfile"
)

const maxHeaderBytes = 16 << 10

// harmlessHeaders are open to the agent on every preset.
var harmlessHeaders = []string{
	"accept", "accept-language", "cache-control", "content-language", "content-type", "idempotency-key",
	"if-match", "if-modified-since", "if-none-match", "if-unmodified-since", "prefer", "x-request-id",
}

// These are closed to the agent even if a preset lists them. An entry that ends in "-" is a prefix.
var (
	credentialHeaders = []string{
		"authorization", "cookie", "cookie2", "x-api-key", "api-key", "private-token", "x-auth-token",
		"x-amz-security-token",
	}
	// routingHeaders say where the request goes, and what it does there.
	routingHeaders = []string{
		"x-host", "forwarded", "x-forwarded-", "x-original-", "x-rewrite-url", "destination",
		"x-amz-date", "x-amz-content-sha256", "x-http-method", "x-http-method-override", "x-method-override",
	}
	// framingHeaders say how the bytes travel. A bare slice or an unknown encoding of a reply would get past the
	// scrubber.
	framingHeaders = []string{
		"host", "proxy-", "connection", "content-encoding", "content-length", "expect", "keep-alive", "te", "trailer",
		"transfer-encoding", "upgrade", "range", "if-range", "x-range", "x-ms-range", "request-range",
		"accept-encoding", "accept-charset",
	}
)

func cleanHeader(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

// hyphenated spells a header's name as CGI servers compare it. They do not tell "_" from "-".
func hyphenated(name string) string { return strings.ReplaceAll(name, "_", "-") }

func isSameHeader(a, b string) bool { return hyphenated(a) == hyphenated(b) }

func isListed(list []string, name string) bool {
	name = hyphenated(name)
	return slices.ContainsFunc(list, func(entry string) bool {
		return name == entry || strings.HasSuffix(entry, "-") && strings.HasPrefix(name, entry)
	})
}

func isFraming(name string) bool { return isListed(framingHeaders, name) }

func (p *Rules) loadHeaders() error {
	for i, written := range p.AllowedHeaders {
		name := cleanHeader(written)
		if !httpguts.ValidHeaderFieldName(name) {
			return tomlfile.Errorf("allowed_headers", "entry %d is not a header's name", i+1)
		}
		isClosed := isListed(credentialHeaders, name) || isListed(routingHeaders, name) || isFraming(name)
		if isClosed || p.ownsHeader(name) {
			return tomlfile.Errorf("allowed_headers", "an agent may never set %s", written)
		}
		p.AllowedHeaders[i] = name
	}
	return nil
}

// opensHeader reports whether an agent may set a header in a tool's call.
func (p *Rules) opensHeader(name string) bool {
	_, hasDefault := p.DefaultHeaders[name]
	return hasDefault || slices.Contains(harmlessHeaders, name) || slices.Contains(p.AllowedHeaders, name)
}

// setHeaders gives the grant the request's headers, with lower-case names and in order of name.
func (g *Grant) setHeaders(r *Request) *preset.Refusal {
	size := 0
	for _, f := range r.Headers {
		name := cleanHeader(f.Name)
		if r.Program != nil {
			pass, refusal := g.relayable(name, f.Value)
			if refusal != nil {
				return refusal
			}
			if !pass {
				continue
			}
		}
		size += len(name) + len(f.Value)
		if size > maxHeaderBytes {
			return preset.TooLarge.Refuse("the headers are past the limit of 16 KiB")
		}
		if refusal := g.checkHeader(f); refusal != nil {
			return refusal
		}
		g.headers = append(g.headers, Field{Name: name, Value: strings.TrimSpace(f.Value)})
	}
	// Some frameworks read a body that has no type as a form.
	if (len(g.body) > 0 || r.streamed()) && g.contentType() == "" {
		g.headers = slices.DeleteFunc(g.headers, isContentType)
		g.headers = append(g.headers, Field{Name: "content-type", Value: defaultContentType(r)})
	}
	slices.SortFunc(g.headers, func(a, b Field) int { return strings.Compare(a.Name, b.Name) })
	return nil
}

func (g *Grant) checkHeader(f Field) *preset.Refusal {
	name := cleanHeader(f.Name)
	switch {
	case g.rules.ownsHeader(name):
		return preset.InvalidRequest.Refuse("Warden sets header %s itself; leave it out", preset.Loggable(name))
	case g.request.Program == nil && !g.rules.opensHeader(name):
		open := strings.Join(slices.Concat(harmlessHeaders, g.rules.AllowedHeaders), ", ")
		refusal := preset.InvalidRequest.Refuse(
			"header %.60q is not allowed; Warden adds the credential itself, and you may set %s", f.Name, open)
		return refusal.LoggedAs("header %.60q is not allowed", f.Name)
	case !httpguts.ValidHeaderFieldValue(f.Value):
		return preset.InvalidRequest.Refuse("the value of header %s has a control character", preset.Loggable(name))
	case g.hasHeader(name):
		return preset.InvalidRequest.Refuse("header %s is given twice", preset.Loggable(name))
	default:
		return nil
	}
}

func (g *Grant) hasHeader(name string) bool {
	return slices.ContainsFunc(g.headers, func(f Field) bool { return f.Name == name })
}

func isContentType(f Field) bool { return cleanHeader(f.Name) == "content-type" }

// parseContentType returns the media type among headers, and its parameters.
func parseContentType(headers []Field) (string, map[string]string, error) {
	if i := slices.IndexFunc(headers, isContentType); i >= 0 {
		return mime.ParseMediaType(headers[i].Value)
	}
	return "", nil, nil
}

func (g *Grant) contentType() string {
	if i := slices.IndexFunc(g.headers, isContentType); i >= 0 {
		return g.headers[i].Value
	}
	return ""
}

func defaultContentType(r *Request) string {
	if jsontext.Value(r.Body).IsValid(jsontext.AllowDuplicateNames(true)) {
		return "application/json"
	}
	if r.Program != nil || !utf8.Valid(r.Body) {
		return "application/octet-stream"
	}
	return "text/plain; charset=utf-8"
}
