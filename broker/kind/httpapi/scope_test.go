package httpapi

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
)

const forge = base + `approval = "auto"
graphql_path = "/graphql"
allowed_paths = [
  '/search/issues',
  '/orgs/(?P<owner>[^/]+)/repos',
  '/(repos/(?P<repo>[^/]+/[^/]+)|repositories/\d+)(/.*)?',
  '/projects/(?P<segment>(?P<repo>[^/]+(/[^/]+)+))/issues',
]
[[rule]]
path = '/user'
any_scope = true
[[rule]]
path = '/repos/[^/]+/[^/]+/hooks'
approval = "deny"
[[rule]]
path = '/repos/[^/]+/[^/]+/keys'
approval = "prompt"
[[allow]]
method = "GET"
path = "/repos/other/lib/readme"
`

func TestAScopeNarrows(t *testing.T) {
	const refused = "path_not_allowed"
	expect(t, parse(t, "scope = 'acme/kit'\n"+forge), map[string]string{
		"GET /repos/acme/kit/issues": "auto", "GET /repos/ACME/Kit": "auto", "GET /user": "auto",
		"GET /repos/acme/kitchen": refused, "GET /repos/acme/web": refused, "GET /repos/acme/%E2%84%AAit": refused,
		"GET /repositories/42/issues": refused, "GET /search/issues": refused, "GET /orgs/acme/repos": refused,
		"GET /projects/acme%2Fkit/issues": "auto", "GET /projects/acme%2Fkit2/issues": refused,
		"GET /graphql?query={a}": refused, "GET /repos/other/lib/readme": "prompt",
		// Leaving a strict rule out hands none of its calls to a lenient one.
		"GET /repos/acme/kit/hooks": "approval_denied", "GET /repos/acme/kit/keys": refused,
		"GET /repos/acme/kit/Keys/": "prompt",
	})
	expect(t, parse(t, "scope = 'acme'\n"+forge), map[string]string{
		"GET /repos/acme/web": "auto", "GET /orgs/Acme/repos": "auto", "GET /projects/acme%2Fa%2Fb/issues": "auto",
		"GET /repos/acme2/web": refused, "GET /repos/other/acme": refused, "GET /orgs/acme-x/repos": refused,
	})
}

func TestAScopeIsSaidToBeWhy(t *testing.T) {
	p := parse(t, "scope = 'acme/kit'\n"+forge)
	for _, path := range []string{"/repos/acme/web", "/search/issues", "/graphql?query={a}", "/nothing"} {
		_, refusal := check(p, Request{Path: path})
		if refusal == nil || !strings.Contains(refusal.Reason, "scope acme/kit") {
			t.Errorf("%s: %v", path, refusal)
		}
	}
	summary, err := json.Marshal(p.Rules.Summary())
	if err != nil {
		t.Fatal(err)
	}
	notes := strings.Join(p.Rules.About().Notes, "\n")
	for _, leftOut := range []string{"search", "orgs", "keys", "graphql"} {
		if strings.Contains(string(summary), leftOut) || !strings.Contains(strings.ToLower(notes), leftOut) {
			t.Errorf("%s must be in the notes alone:\n%s\n%s", leftOut, summary, notes)
		}
	}
}

func TestAScopeAsPeopleTypeIt(t *testing.T) {
	for _, typed := range []string{
		" Acme/Kit/ ", "/acme/kit.git", "https://example.com/acme/kit.git/", "example.com/acme/kit",
		"git@example.com:acme/kit.git", "ssh://git@example.com:2222/acme/kit", "https://example.com/acme/kit/-/issues",
	} {
		rules, _ := parse(t, "scope = '"+typed+"'\n"+forge).Rules.(*Rules)
		if rules.Scope != "acme/kit" {
			t.Errorf("%q became %q", typed, rules.Scope)
		}
	}
	for text, want := range map[string]string{
		"scope = '/'\n" + forge:                                                   "one owner",
		"scope = 'acme/*'\n" + forge:                                              "one owner",
		"scope = 'acme/..'\n" + forge:                                             "one owner",
		"scope = 'a,b'\n" + forge:                                                 "one owner",
		"scope = 'https://other.example/acme'\n" + forge:                          "not on api.example.com",
		"scope = 'https://canary@example.com/acme'\n" + forge:                     "login",
		"scope = 'acme'\n" + base + "allowed_paths = ['/a/.+']":                   "nothing to narrow",
		"scope = 'a/b/c'\n" + base + "allowed_paths = ['/(?P<repo>[^/]+/[^/]+)']": "no owner or repository",
	} {
		_, err := kinds.Parse("p", []byte(text))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "canary") {
			t.Errorf("%.40q: %v", text, err)
		}
	}
}

func TestPagingLinksKeepTheScopesName(t *testing.T) {
	g, refusal := check(parse(t, "scope = 'acme'\n"+forge), Request{Path: "/repos/acme/kit/issues"})
	if refusal != nil {
		t.Fatal(refusal)
	}
	const others = `<https://api.example.com/repositories/7/pulls>; rel="a", <https://b.example/repositories/7/issues>`
	header := http.Header{"Link": {`<https://api.example.com/repositories/7/issues?page=2>; rel="next", ` + others}}
	g.nameScopeInLinks(header)
	want := `<https://api.example.com/repos/acme/kit/issues?page=2>; rel="next", ` + others
	if header.Get("Link") != want {
		t.Errorf("got %s", header.Get("Link"))
	}
}
