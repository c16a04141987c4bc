package httpapi

import (
	"slices"
	"strings"
	"testing"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

func templateWith(t *testing.T, name string, given ...preset.Setting) *kind.Preset {
	t.Helper()
	template, _ := preset.FindTemplate(name)
	data, err := kinds.Compose(template, given)
	if err != nil {
		t.Fatal(err)
	}
	return parse(t, string(data))
}

// Under its own scope, each case that names a repository goes as it does with none. Under another, no case goes that
// names any repository, owner or number.
func TestEachForgeTemplateTakesAScope(t *testing.T) {
	repo := preset.LazyRegexp(`^(/repos|/projects)?/(acme(/|%2F)(app|(team|group|sub)(/|%2F)\w+))(\.git)?([/?]|$)`)
	named := preset.LazyRegexp(`acme|/\d+|graphql|search`)
	for _, name := range httpTemplates() {
		forge, _, _ := strings.Cut(name, "-")
		if !slices.Contains([]string{"github", "gitlab", "gitea"}, forge) {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			scoped := map[string]*kind.Preset{}
			under := func(scope string, c templateCase) string {
				if scoped[scope] == nil {
					scoped[scope] = templateWith(t, name, preset.Setting{Key: "scope", Value: scope})
				}
				return classify(check(scoped[scope], c.request))
			}
			within := 0
			for _, c := range readTemplateCases(t, name) {
				path, _, _ := strings.Cut(c.request.Path, "?")
				for _, scope := range []string{"acm", "acme/ap"} {
					if named().MatchString(path) && under(scope, c) != "refused" {
						t.Errorf("%s goes under %s", c.line, scope)
					}
				}
				match := repo().FindStringSubmatch(path)
				if match == nil {
					continue
				}
				within++
				for _, scope := range []string{"ACME", strings.ReplaceAll(match[2], "%2F", "/")} {
					if got := under(scope, c); got != c.want {
						t.Errorf("%s is %s under %s", c.line, got, scope)
					}
				}
			}
			if within < 2 {
				t.Error("too few cases name a repository of acme's")
			}
		})
	}
}

func TestGraphQLDoesNotGetRoundAFlagsPaths(t *testing.T) {
	const query = "GET /graphql?query={viewer{login}}"
	for _, key := range []string{"allowed_paths", "denied_paths"} {
		limit := preset.Setting{Key: key, Value: []string{"/repos/acme/.*"}}
		expect(t, templateWith(t, "github-read", limit), map[string]string{query: "path_not_allowed"})
		asked := preset.Setting{Key: "graphql_path", Value: "/graphql"}
		expect(t, templateWith(t, "github-read", limit, asked), map[string]string{query: "prompt"})
	}
}

func TestAFlagsPathsAndMethodsLimitATemplatesRules(t *testing.T) {
	list := func(key string, items ...string) preset.Setting { return preset.Setting{Key: key, Value: items} }
	expect(t, templateWith(t, "slack-write", list("allowed_paths", "/conversations.list")), map[string]string{
		"GET /conversations.list": "prompt", "POST /conversations.list": "prompt",
		"GET /conversations.history": "path_not_allowed", "POST /chat.postMessage": "path_not_allowed",
	})
	expect(t, templateWith(t, "github-write", list("allowed_paths", "/repos/acme/.*")), map[string]string{
		"POST /repos/acme/shop/issues": "prompt", "POST /repos/other/shop/issues": "path_not_allowed",
		"PUT /repos/other/shop/contents/.github/workflows/a.yml": "approval_denied",
	})

	reader := templateWith(t, "github-write", list("allowed_methods", "GET"))
	expect(t, reader, map[string]string{
		"GET /repos/acme/shop": "prompt", "POST /repos/acme/shop/issues": "method_not_allowed",
	})
	for document, want := range map[string]string{"{viewer{login}}": "read", "mutation{addComment}": "refused"} {
		request := Request{Method: "POST", Path: "/graphql", Body: []byte(`{"query":"` + document + `"}`)}
		if got := classify(check(reader, request)); got != want {
			t.Errorf("%s is %s", document, got)
		}
	}
	if reader.Rules.About().Writes {
		t.Error("a preset that is limited to GET is said to write")
	}
}

func TestAFlagsDenialsAddToATemplates(t *testing.T) {
	p := templateWith(t, "gitea-read", preset.Setting{Key: "denied_query", Value: []string{"mine"}})
	expect(t, p, map[string]string{"GET /user?mine=1": "query_not_allowed", "GET /user?sudo=a": "query_not_allowed"})
}

func TestALimitingFlagHoldsOrIsRefused(t *testing.T) {
	one := templateWith(t, "github-write", preset.Setting{Key: "graphql_mutations", Value: []string{"addComment"}})
	closing := Request{Method: "POST", Path: "/graphql", Body: []byte(`{"query":"mutation{closeIssue}"}`)}
	if got := classify(check(one, closing)); got != "refused" {
		t.Errorf("a mutation that the flag left out is %s", got)
	}
	elsewhere := templateWith(t, "linear", preset.Setting{Key: "allowed_paths", Value: []string{"/other"}})
	expect(t, elsewhere, map[string]string{"GET /graphql?query={viewer{id}}": "path_not_allowed"})

	refs := []preset.Setting{{Key: "push_refs", Value: []string{"feature/.*"}}}
	for name, takesPushes := range map[string]bool{"github-write": false, "gitea-write": false, "gitlab-git": true} {
		template, _ := preset.FindTemplate(name)
		if _, err := kinds.Compose(template, refs); (err == nil) != takesPushes {
			t.Errorf("%s with push_refs: %v", name, err)
		}
	}
}
