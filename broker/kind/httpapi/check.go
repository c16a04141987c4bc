package httpapi

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/warden/warden/broker/budget"
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/httpapi/internal/relay"
	"github.com/warden/warden/preset"
)

// Grant is an admitted request in its normal form. The person, the log and the upstream all get this one value.
type Grant struct {
	rules   *Rules
	request *Request

	method string
	// path is decoded, and does not have the base URL's part.
	path string
	// sent is path, with which of its slashes came unencoded.
	sent    preset.SentPath
	url     url.URL
	query   []Field
	headers []Field
	body    []byte
	// byteRange is the part of the reply that a program asked for, or nil.
	byteRange *relay.ByteRange
	// unread is set for a body that the check did not look into, or has yet to.
	unread bool
	// declaredPayload is what a program's own AWS signature said of its body, or "".
	declaredPayload string
	// hiddenNames are the fields that are hidden in any reply from this path.
	hiddenNames []string
	// hiddenKeys are the keys that a GraphQL reply gives to the hidden fields that were asked for.
	hiddenKeys []string

	// decidedAs is the method that the rules see. For a GraphQL query it is GET, however the query is sent.
	decidedAs string
	rule      *rule
	approval  preset.Approval
	read      bool
	// public is set for a read of one of public_paths.
	public bool
	git    gitGrant
}

// Check implements kind.Rules.
func (p *Rules) Check(request kind.Request) (kind.Grant, *preset.Refusal) {
	switch r := request.(type) {
	case *Request:
		g, refusal := p.check(r)
		if refusal != nil {
			return nil, refusal
		}
		return g, nil
	case *download:
		return p.checkDownload(r)
	default:
		return nil, preset.InvalidRequest.Refuse("preset %s takes HTTP requests", preset.Loggable(p.name))
	}
}

func (p *Rules) check(r *Request) (*Grant, *preset.Refusal) {
	g, refusal := p.normalise(r)
	if refusal != nil {
		return nil, refusal
	}
	g.decidedAs = g.method
	if r.hasTicket() {
		return g, g.checkTicket()
	}
	if g.admitPublic() {
		return g, nil
	}
	if g.path == p.GraphQLPath {
		if !p.offersGraphQL() {
			return nil, p.refuseForScope(g, nil)
		}
		isMutation, refusal := g.checkGraphQL()
		if refusal != nil {
			return nil, refusal
		}
		if !isMutation {
			g.decidedAs = "GET"
		}
	} else if p.nearGraphQL(g.path) {
		return nil, PathNotAllowed.Refuse("preset %s takes GraphQL at exactly %s, and nothing beneath it",
			preset.Loggable(p.name), preset.Loggable(p.GraphQLPath))
	}
	g.rule, g.approval, refusal = p.decide(g)
	if refusal != nil {
		return nil, g.explainClosedPublicPath(refusal)
	}
	if refusal := g.checkS3(); refusal != nil {
		return nil, refusal
	}
	g.read = g.isReadUnder(g.rule)
	if refusal := g.checkGit(); refusal != nil {
		return nil, refusal
	}
	return g, nil
}

func (g *Grant) isMutation() bool { return g.path == g.rules.GraphQLPath && !isRead(g.decidedAs) }

func (g *Grant) isReadUnder(r *rule) bool { return isRead(g.decidedAs) || r.read && !g.isMutation() }

func isRead(method string) bool { return method == "GET" || method == "HEAD" }

// normalise reads r in the one way in which it will be sent, and refuses what an upstream could read in another.
func (p *Rules) normalise(r *Request) (*Grant, *preset.Refusal) {
	g := &Grant{rules: p, request: r, method: cmp.Or(cleanMethod(r.Method), "GET"), url: *p.base, body: r.Body}
	switch {
	case len(r.Path) > MaxPathBytes:
		return nil, preset.TooLarge.Refuse("the path has %d bytes; the limit is 8 KiB", len(r.Path))
	case len(r.Body) > 2*MaxBodyBytes: // An upload shrinks when its base64 is decoded.
		return nil, bodyTooLarge(r.Body)
	case !slices.Contains(knownMethods, g.method):
		return nil, MethodNotAllowed.Refuse("%.20q is not a method that Warden sends", g.method).
			LoggedAs("the method is not one that Warden sends")
	case (len(r.Body) > 0 || r.streamed()) && isRead(g.method):
		return nil, preset.InvalidRequest.Refuse("a %s has no body; set method, or use query",
			preset.Loggable(g.method))
	}
	rawPath, rawQuery, _ := strings.Cut(r.Path, "?")
	path, err := decodePath(rawPath)
	if err != nil {
		return nil, InvalidPath.Refuse("the path %v", preset.Loggable(err))
	}
	g.path = path
	g.hiddenNames = p.hiddenAt(path)
	g.sent = sentPath(rawPath)
	g.url.Path += g.path
	g.url.RawPath += forWire(rawPath, pathChars)
	if refusal := g.setQuery(rawQuery, r.Query); refusal != nil {
		return nil, refusal
	}
	if refusal := g.setHeaders(r); refusal != nil {
		return nil, refusal
	}
	// A large body can take many times its size to parse, so only one is parsed at a time.
	defer budget.Parsing(len(r.Body))()
	if refusal := g.setBody(r); refusal != nil {
		return nil, refusal
	}
	if len(g.body) > MaxBodyBytes {
		return nil, bodyTooLarge(g.body)
	}
	g.dropPlaceholders()
	return g, g.checkFields()
}

// setBody leaves a program's body as it is, and encodes an agent's as its Content-Type asks.
func (g *Grant) setBody(r *Request) *preset.Refusal {
	if r.Program != nil {
		return g.checkRelayedBody(r)
	}
	if err := g.encodeBody(); err != nil {
		// These errors name a field, and never its value.
		return preset.InvalidRequest.Refuse("the body cannot be made a form: %v", preset.Loggable(err))
	}
	return nil
}

func bodyTooLarge(body []byte) *preset.Refusal {
	return preset.TooLarge.Refuse("the body has %d bytes; the limit is 10 MiB", len(body))
}

const maxQueryBytes = 64 << 10

// setQuery joins the query that came in the path with the one given as fields.
func (g *Grant) setQuery(raw string, fields []Field) *preset.Refusal {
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
		return preset.TooLarge.Refuse("the query has %d bytes; the limit is 64 KiB", len(g.url.RawQuery))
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
		fields = append(fields, Field{Name: name, Value: value})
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

// Action implements kind.Grant.
func (g *Grant) Action() kind.Action {
	action := kind.Action{
		Target: g.target(), Verb: g.method, Object: g.path, Exact: g.method + " " + g.url.String(),
		Details: details(g.query, g.headers), Body: g.body,
		Approval: g.approval, Rule: g.rule.String(), Read: g.read,
		Note: g.request.note, NeedsCaller: g.unread, Streams: g.request.Program != nil,
	}
	if g.request.streamed() {
		action.Effect = "Its body is streamed, and not shown."
	}
	if g.approval == preset.Prompt {
		action.Sentence = g.sentence()
		action.Readable = g.readableBody
		action.Scope = g.windowScope()
		action.PlainScope = g.plainScope(action.Scope)
		action.AlwaysDigests = g.alwaysDigests()
	}
	return g.describePublic(g.describeGit(action))
}
