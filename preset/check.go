package preset

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"
)

// Field is one query parameter or header.
type Field struct{ Name, Value string }

// Request is a call as the agent wrote it.
type Request struct {
	Method  string // GET when empty
	Path    string // may end in ?query
	Query   []Field
	Headers []Field
	Body    []byte
	// Relayed marks a program's own request, whose body goes as it is. With Streamed, the body is not here.
	Relayed, Streamed bool
}

// Grant is an admitted request in its normal form. The prompt, the log and the
// sender all read this one value, so what was checked is what is sent.
type Grant struct {
	preset   *Preset
	method   string
	path     string // decoded, without the base URL's part
	url      url.URL
	query    []Field
	headers  []Field
	body     []byte
	approval Approval
	read     bool
	unread   bool
	rule     fmt.Stringer
	// byteRange is the part of the reply that a program asked for, or nil.
	byteRange *ByteRange
}

// Check admits r at the time now, or says why not.
func (p *Preset) Check(r Request, now time.Time) (*Grant, *Refusal) {
	if p.Expired(now) {
		return nil, PresetExpired.Refuse("preset %s expired at %s; ask the user if you still need it", p.Name, p.Expires.Format(time.RFC3339))
	}
	if p.Approval != Auto && p.Approval != Prompt {
		return nil, ApprovalDenied.Refuse("the user has turned preset %s off", p.Name)
	}
	g, refusal := p.normalise(r)
	if refusal != nil {
		return nil, refusal
	}
	// A GraphQL query is decided as the read that it is, and a mutation as a POST.
	method, mutation := g.method, false
	if g.path == p.GraphQLPath {
		if mutation, refusal = g.checkGraphQL(); refusal != nil {
			return nil, refusal
		}
		if !mutation {
			method = "GET"
		}
	} else if p.nearGraphQL(g.path) {
		return nil, PathNotAllowed.Refuse("preset %s takes GraphQL at exactly %s, and nothing beneath it", p.Name, p.GraphQLPath)
	}
	matched, approval, refusal := p.decide(g, method)
	if refusal == nil && approval == Prompt && g.isGitProbe() {
		approval, method = p.Approval, "GET" // so that one push asks once
	}
	if refusal != nil {
		return nil, refusal
	}
	if approval != Auto && approval != Prompt {
		return nil, ApprovalDenied.Refuse("a rule of preset %s denies %s %s", p.Name, g.method, g.path)
	}
	g.rule, g.approval, g.read = matched, approval, isRead(method) || matched.read && !mutation
	if g.isAlwaysAllowed() {
		g.approval = Auto
	}
	return g, nil
}

func isRead(method string) bool { return method == "GET" || method == "HEAD" }

func (p *Preset) normalise(r Request) (*Grant, *Refusal) {
	g := &Grant{preset: p, method: cmp.Or(cleanMethod(r.Method), "GET"), url: *p.base, body: r.Body}
	switch {
	case len(r.Path) > MaxPathBytes:
		return nil, TooLarge.Refuse("the path has %d bytes; the limit is 8 KiB", len(r.Path))
	case len(r.Body) > 2*MaxBodyBytes: // an upload shrinks when its base64 is decoded
		return nil, bodyTooLarge(r.Body)
	case !slices.Contains(knownMethods, g.method):
		return nil, MethodNotAllowed.Refuse("%.20q is not a method that Warden sends", g.method)
	case (len(r.Body) > 0 || r.Streamed) && isRead(g.method):
		return nil, InvalidRequest.Refuse("a %s has no body; set method, or use query", g.method)
	}
	rawPath, rawQuery, _ := strings.Cut(r.Path, "?")
	var err error
	if g.path, err = decodePath(rawPath); err != nil {
		return nil, InvalidPath.Refuse("the path %v", err)
	}
	g.url.Path += g.path
	g.url.RawPath += forWire(rawPath, pathChars)
	if refusal := g.setQuery(rawQuery, r.Query); refusal != nil {
		return nil, refusal
	}
	if refusal := g.setHeaders(r); refusal != nil {
		return nil, refusal
	}
	if r.Relayed {
		if refusal := g.checkRelayedBody(r); refusal != nil {
			return nil, refusal
		}
	} else if err := g.encodeBody(); err != nil {
		return nil, InvalidRequest.Refuse("the body cannot be made a form: %v", err)
	}
	if len(g.body) > MaxBodyBytes {
		return nil, bodyTooLarge(g.body)
	}
	return g, g.checkFields()
}

func bodyTooLarge(body []byte) *Refusal {
	return TooLarge.Refuse("the body has %d bytes; the limit is 10 MiB", len(body))
}

const maxQueryBytes = 64 << 10

// setQuery joins the query that came in the path with the one given as fields.
func (g *Grant) setQuery(raw string, fields []Field) *Refusal {
	if strings.Contains(raw, "#") {
		return InvalidPath.Refuse(`the query has a raw "#"; write %%23, or use the query argument`)
	}
	inline, err := ParseFields(raw)
	if err != nil {
		return InvalidPath.Refuse(`the query has a bad percent-escape; write a "%%" as %%25, or use the query argument`)
	}
	g.query = slices.Concat(inline, fields)
	g.url.RawQuery = forWire(raw, queryChars)
	if len(fields) > 0 {
		g.url.RawQuery = strings.TrimPrefix(g.url.RawQuery+"&"+EncodeFields(fields), "&")
	}
	if len(g.url.RawQuery) > maxQueryBytes {
		return TooLarge.Refuse("the query has %d bytes; the limit is 64 KiB", len(g.url.RawQuery))
	}
	return nil
}

// ParseFields reads a query or a form, in order.
func ParseFields(raw string) ([]Field, error) {
	var fields []Field
	for pair := range strings.FieldsFuncSeq(raw, func(r rune) bool { return r == '&' }) {
		rawName, rawValue, _ := strings.Cut(pair, "=")
		name, badName := url.QueryUnescape(rawName)
		value, badValue := url.QueryUnescape(rawValue)
		if err := cmp.Or(badName, badValue); err != nil {
			return nil, err
		}
		fields = append(fields, Field{name, value})
	}
	return fields, nil
}

// EncodeFields writes a query or a form, in order. A space is %20, which every server reads alike.
func EncodeFields(fields []Field) string {
	pairs := make([]string, len(fields))
	for i, f := range fields {
		pairs[i] = url.QueryEscape(f.Name) + "=" + url.QueryEscape(f.Value)
	}
	return strings.ReplaceAll(strings.Join(pairs, "&"), "+", "%20")
}

// Preset returns the preset that made the grant.
func (g *Grant) Preset() *Preset { return g.preset }

// Method returns the method in upper case.
func (g *Grant) Method() string { return g.method }

// Path returns the decoded path that was matched.
func (g *Grant) Path() string { return g.path }

// URL returns a copy of the address to send to.
func (g *Grant) URL() *url.URL { return new(g.url) }

// Query returns the decoded query.
func (g *Grant) Query() []Field { return g.query }

// Headers returns the agent's headers, with lower-case names.
func (g *Grant) Headers() []Field { return g.headers }

// Body returns the bytes to send.
func (g *Grant) Body() []byte { return g.body }

// Auto reports whether the call may go without asking a person.
func (g *Grant) Auto() bool { return g.approval == Auto }

// Read reports whether the call changes nothing.
func (g *Grant) Read() bool { return g.read }

// Range returns the part of the reply that a program asked for, or nil.
func (g *Grant) Range() *ByteRange { return g.byteRange }

// Unread reports whether the call has a body that the check did not look into, or has yet to.
func (g *Grant) Unread() bool { return g.unread }

// Rule names the entry that admitted the call.
func (g *Grant) Rule() string { return g.rule.String() }

// Fingerprint is the same for two grants only if they send the same bytes.
func (g *Grant) Fingerprint() [sha256.Size]byte {
	hash := sha256.New()
	fmt.Fprintf(hash, "%s %q %q\n", g.method, &g.url, g.headers)
	hash.Write(g.body)
	return [sha256.Size]byte(hash.Sum(nil))
}
