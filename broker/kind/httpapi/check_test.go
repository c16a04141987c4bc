package httpapi

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "3000")
	m.Run()
}

const base = "base_url = 'https://api.example.com'\n"

func parse(t testing.TB, text string) *kind.Preset {
	t.Helper()
	p, err := kinds.Parse("p", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

var kinds = kind.Set{Kind}

func check(p *kind.Preset, r Request) (*Grant, *preset.Refusal) {
	grant, _, refusal := p.Check(&r, time.Now())
	g, _ := grant.(*Grant)
	return g, refusal
}

// outcome is "auto", "prompt" or a refusal's code.
func outcome(p *kind.Preset, r Request) string {
	_, action, refusal := p.Check(&r, time.Now())
	if refusal != nil {
		return string(refusal.Code)
	}
	return string(action.Approval)
}

func expect(t *testing.T, p *kind.Preset, calls map[string]string) {
	t.Helper()
	for call, want := range calls {
		method, target, _ := strings.Cut(call, " ")
		if got := outcome(p, Request{Method: method, Path: target}); got != want {
			t.Errorf("%s: got %s, want %s", call, got, want)
		}
	}
}

func TestPathCases(t *testing.T) {
	data, err := os.ReadFile("testdata/paths.json")
	if err != nil {
		t.Fatal(err)
	}
	var file struct {
		Cases []struct {
			Allowed []string `json:"allowed_paths"`
			Sent    map[string]string
			Refused []string
		}
	}
	if err := json.Unmarshal(data, &file); err != nil || len(file.Cases) == 0 {
		t.Fatal("no cases: ", err)
	}
	for _, c := range file.Cases {
		p := parse(t, base+fmt.Sprintf("allowed_paths = ['%s']", strings.Join(c.Allowed, "','")))
		for given, want := range c.Sent {
			g, refusal := check(p, Request{Path: given})
			if refusal != nil {
				t.Errorf("%q: %v", given, refusal)
				continue
			}
			if got := g.url.RequestURI(); got != want {
				t.Errorf("%q is sent as %q, want %q", given, got, want)
			}
		}
		for _, given := range c.Refused {
			if got := outcome(p, Request{Path: given}); got == "prompt" {
				t.Errorf("%v admits %q", c.Allowed, given)
			}
		}
	}
}

func checkSentIsMatched(t interface{ Fatalf(string, ...any) }, p *kind.Preset, given string) {
	g, refusal := check(p, Request{Path: given})
	if refusal != nil {
		return
	}
	wire := g.url.RequestURI()
	seen, err := url.ParseRequestURI(wire)
	if err != nil || seen.Path != "/v 1"+g.path || g.url.Host != "api.example.com" {
		t.Fatalf("%q was matched as %q, but sent as %q (%v)", given, g.path, wire, err)
	}
	if strings.ContainsAny(wire, " #;\\\r\n") || path.Clean(seen.Path) != strings.TrimSuffix(seen.Path, "/") {
		t.Fatalf("%q is sent as %q, which a server could read another way", given, wire)
	}
	if twice, err := url.PathUnescape(seen.Path); err == nil && twice != seen.Path {
		t.Fatalf("%q decodes a second time", wire)
	}
	if query, err := ParseFields(seen.RawQuery); err != nil || !slices.Equal(query, g.query) {
		t.Fatalf("the query of %q was checked as %v, but sent as %v", given, g.query, query)
	}
}

const openWithPrefix = "base_url = 'https://api.example.com/v%201/'"

func TestWhatIsSentDecodesToWhatWasMatched(t *testing.T) {
	p := parse(t, openWithPrefix)
	pieces := rapid.SampledFrom([]string{
		"/", "/", "/", "a", "b", "é", ".", "..", "%2e", "%2F", "%2f", "%25", "%", "2F", "%3B", ";", "%23", "%3F",
		"?", "&", "=", "+", " ", "[", "|", "\"", "\\", "%5C", "%00", "／", "．", "％",
		"%EF%BC%8F", "%C3", "%A9", "*", "@", ":",
	})
	rapid.Check(t, func(t *rapid.T) {
		checkSentIsMatched(t, p, "/"+strings.Join(rapid.SliceOfN(pieces, 0, 7).Draw(t, "path"), ""))
	})
}

func FuzzCheck(f *testing.F) {
	for _, seed := range []string{"/a/b?x=1;y", "/a%2F..%2Fb", "/caf%C3%A9/%25", "/．．/x"} {
		f.Add(seed)
	}
	p := parse(f, openWithPrefix)
	f.Fuzz(func(t *testing.T, given string) { checkSentIsMatched(t, p, given) })
}

func TestOrdinaryNamesPass(t *testing.T) {
	p := parse(t, base+"allowed_paths = ['/f/[^/]+']")
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.StringMatching(`[a-zé日][a-z0-9é日… .#?;+@&=-]{0,12}`).Draw(t, "name")
		g, refusal := check(p, Request{Path: "/f/" + url.PathEscape(name)})
		if refusal != nil || g.path != "/f/"+name {
			t.Fatalf("%q: %v", name, refusal)
		}
	})
}

func TestDefaults(t *testing.T) {
	expect(t, parse(t, base), map[string]string{
		"GET /any/thing": "prompt",
		" /no/method":    "prompt",
		"get /":          "prompt",
		"POST /x":        "method_not_allowed",
		"HEAD /x":        "method_not_allowed",
		"TRACE /x":       "method_not_allowed",

		"GET /" + strings.Repeat("a", MaxPathBytes): "too_large",
	})
	expect(t, &kind.Preset{Preset: &preset.Preset{}}, map[string]string{"GET /": "approval_denied"})
}

func TestRules(t *testing.T) {
	expect(t, parse(t, base+`
allowed_paths = ["/repos/.*", "/search"]
denied_paths = ["/repos/secret", "/repos/[^/]+/keys/", "/repos/x/[^a-z].*"]
approval = "auto"

[[rule]]
path = "/repos/private"
approval = "prompt"

[[rule]]
path = "/repos/gone"
approval = "deny"

[[rule]]
methods = ["POST"]
path = "/repos/[^/]+/issues"
approval = "prompt"

[[rule]]
path = "/repos/find"
query = {}

[[rule]]
path = "/search"
query = { q = ".*", page = '\d+' }

[[rule]]
path = "/refs"
query = { service = "push" }
approval = "prompt"

[[rule]]
path = "/refs"
query = { service = ".*", x = "1" }
`), map[string]string{
		"GET /repos/a":            "auto",
		"GET /repos/secret":       "path_not_allowed",
		"GET /repos/SECRET/":      "path_not_allowed",
		"GET /repos/ｓecret":       "path_not_allowed",
		"GET /repos/a/Keys":       "path_not_allowed",
		"GET /repos/private":      "prompt",
		"GET /repos/Private/":     "prompt",
		"GET /repos/gone":         "approval_denied",
		"GET /repos/GONE":         "approval_denied",
		"POST /repos/a/issues":    "prompt",
		"POST /repos/a":           "method_not_allowed",
		"POST /other":             "path_not_allowed",
		"DELETE /repos/a/issues":  "method_not_allowed",
		"GET /search?q=a&page=2":  "auto",
		"GET /search?page=2x":     "query_not_allowed",
		"GET /search?q=a&sudo=me": "query_not_allowed",

		"GET /refs?service=push&x=1": "prompt",
		"GET /repos/FIND/?sudo=me":   "query_not_allowed",
		"GET /repos/x/Upper":         "path_not_allowed",
	})
}

func TestRulesAloneAreTheAllowList(t *testing.T) {
	const rule = "[[rule]]\npath = '/a'\napproval = 'auto'"
	expect(t, parse(t, base+rule), map[string]string{"GET /a": "auto", "GET /b": "path_not_allowed"})
	expect(t, parse(t, base+"approval = 'deny'\n"+rule), map[string]string{"GET /a": "approval_denied"})
}

func TestAlwaysIsLiteralAndOnlyForReads(t *testing.T) {
	expect(t, parse(t, base+`allowed_methods = ["GET", "POST"]
denied_paths = ["/no"]
always = [{method = "GET", path = "/a/.*"}, {method = "POST", path = "/w"}, {method = "GET", path = "/no"}]`),
		map[string]string{
			"GET /a/.*": "auto",
			"GET /a/b":  "prompt",
			"POST /w":   "prompt",
			"GET /no":   "path_not_allowed",
		})
}

func TestExpiry(t *testing.T) {
	p := parse(t, base+"expires = 2030-01-01T00:00:00Z")
	if _, _, refusal := p.Check(&Request{Path: "/"}, p.Expires.Add(-time.Second)); refusal != nil {
		t.Error(refusal)
	}
	_, _, refusal := p.Check(&Request{Path: "/"}, p.Expires)
	if refusal == nil || refusal.Code != preset.PresetExpired {
		t.Errorf("at its expiry: %v", refusal)
	}
}

func TestHeadersAndOverrides(t *testing.T) {
	p := parse(t, base+"allowed_methods = ['POST']\nallowed_headers = ['X-Team']")
	header := func(name, value string) []Field { return []Field{{Name: name, Value: value}} }
	typed := func(contentType, body string) Request {
		return Request{Headers: header("Content-Type", contentType), Body: []byte(body)}
	}
	const form = "application/x-www-form-urlencoded"
	const multipart = "multipart/form-data; boundary=b"
	part := func(disposition string) Request {
		return typed(multipart, "--b\r\nContent-Disposition: "+disposition+"\r\n\r\nDELETE\r\n--b--\r\n")
	}
	refused := []Request{
		{Headers: header("Accept", "a\r\nHost: b")},
		{Headers: append(header("accept", "a"), header("Accept", "b")...)},
		{Query: header("_METHOD", "DELETE")},
		{Query: header(".method[]", "DELETE")},
		{Query: header("$httpMethod", "DELETE")},
		{Query: header("X-HTTP-Method-Override", "DELETE")},
		{Body: []byte(`{"a":[1],"\u005fmethod":"DELETE"}`)},
		typed(form, "a=1&%5Fmethod=DELETE"),
		typed(form, "a=1;_method=DELETE"),
		typed(form+"; charset=ibm037", "a=1"),
		typed(form+", text/plain", "_method=DELETE"),
		part(`form-data; name="_method"`),
		part(`form-data; name="_method"; name*=utf-8''x`),
		typed(multipart, "--b--\r\n--b\r\nContent-Disposition: form-data; name=\"_method\"\r\n\r\nDELETE\r\n--b--"),
		typed("application/json", "\uFEFF{\"_method\":\"DELETE\"}"),
		part(`attachment; name="_method"`),
	}
	for _, name := range []string{
		"Host", "Authorization", "Cookie", "Range", "X-HTTP-Method-Override", "Accept-Encoding", "X-Other",
	} {
		refused = append(refused, Request{Headers: header(name, "x")})
	}
	admitted := []Request{
		{Headers: header("x-team", "a")},
		{Headers: header("Idempotency-Key", "a")},
		{Query: header("method", "card")},
		{Body: []byte(`{"note":{"_method":1}}`)},
		{Body: []byte("about &_method=DELETE")},
		typed(form, "payment_method=card"),
		part(`form-data; name="file"`),
	}
	for want, requests := range map[string][]Request{"invalid_request": refused, "prompt": admitted} {
		for _, r := range requests {
			r.Method = "POST"
			r.Path = "/"
			if got := outcome(p, r); got != want {
				t.Errorf("%v %v %s: got %s, want %s", r.Headers, r.Query, r.Body, got, want)
			}
		}
	}
}
