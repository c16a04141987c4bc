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
		"authorization", "cookie", "cookie2", "x-api-key", "api-key", "private-token", "x-auth-token", "x-amz-security-token",
	}
	// Where the request goes, and what it does there.
	routingHeaders = []string{
		"x-host", "forwarded", "x-forwarded-", "x-original-", "x-rewrite-url", "destination", "x-amz-date", "x-amz-content-sha256",
		"x-http-method", "x-http-method-override", "x-method-override",
	}
	// How the bytes travel. A bare slice or an unknown encoding of a reply would get past the scrubber.
	framingHeaders = []string{
		"host", "proxy-", "connection", "content-encoding", "content-length", "expect", "keep-alive", "te", "trailer", "transfer-encoding",
		"upgrade", "range", "if-range", "x-range", "x-ms-range", "request-range", "accept-encoding", "accept-charset",
	}
)

func cleanHeader(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

func isListed(list []string, name string) bool {
	name = strings.ReplaceAll(name, "_", "-") // CGI servers do not tell the two apart
	return slices.ContainsFunc(list, func(entry string) bool {
		return name == entry || strings.HasSuffix(entry, "-") && strings.HasPrefix(name, entry)
	})
}

func isFraming(name string) bool { return isListed(framingHeaders, name) }

func (p *Rules) loadHeaders() error {
	for i, name := range p.AllowedHeaders {
		p.AllowedHeaders[i] = cleanHeader(name)
		if !httpguts.ValidHeaderFieldName(p.AllowedHeaders[i]) {
			return tomlfile.Errorf("allowed_headers", "entry %d is not a header's name", i+1)
		}
		if clean := p.AllowedHeaders[i]; isListed(slices.Concat(credentialHeaders, routingHeaders, framingHeaders), clean) || p.ownsHeader(clean) {
			return tomlfile.Errorf("allowed_headers", "an agent may never set %s", name)
		}
	}
	return nil
}

// opensHeader reports whether an agent may set a header in a tool's call.
func (p *Rules) opensHeader(name string) bool {
	_, hasDefault := p.DefaultHeaders[name]
	return hasDefault || slices.Contains(harmlessHeaders, name) || slices.Contains(p.AllowedHeaders, name)
}

func (g *Grant) setHeaders(r *Request) *preset.Refusal {
	size := 0
	for _, f := range r.Headers {
		name := cleanHeader(f.Name)
		if r.Program != nil {
			if pass, refusal := g.relayable(name, f.Value); refusal != nil {
				return refusal
			} else if !pass {
				continue
			}
		}
		switch size += len(name) + len(f.Value); {
		case size > maxHeaderBytes:
			return preset.TooLarge.Refuse("the headers are past the limit of 16 KiB")
		case g.rules.ownsHeader(name) && name != "":
			return preset.InvalidRequest.Refuse("Warden sets header %s itself; leave it out", preset.Loggable(name))
		case r.Program == nil && !g.rules.opensHeader(name):
			return preset.InvalidRequest.Refuse("header %.60q is not allowed; Warden adds the credential itself, and you may set %s",
				f.Name, strings.Join(slices.Concat(harmlessHeaders, g.rules.AllowedHeaders), ", ")).
				LoggedAs("header %.60q is not allowed", f.Name)
		case !httpguts.ValidHeaderFieldValue(f.Value):
			return preset.InvalidRequest.Refuse("the value of header %s has a control character", preset.Loggable(name))
		case slices.ContainsFunc(g.headers, func(set Field) bool { return set.Name == name }):
			return preset.InvalidRequest.Refuse("header %s is given twice", preset.Loggable(name))
		}
		g.headers = append(g.headers, Field{Name: name, Value: strings.TrimSpace(f.Value)})
	}
	if (len(g.body) > 0 || r.streamed()) && g.contentType() == "" {
		// With none, some frameworks read a body as a form.
		g.headers = append(slices.DeleteFunc(g.headers, isContentType), Field{Name: "content-type", Value: defaultContentType(r)})
	}
	slices.SortFunc(g.headers, func(a, b Field) int { return strings.Compare(a.Name, b.Name) })
	return nil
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
