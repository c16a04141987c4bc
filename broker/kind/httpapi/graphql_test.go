package httpapi

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"
)

const graphQL = base + `approval = "auto"
allowed_methods = ["GET", "POST", "PUT"]
allowed_paths = ["/.*"]
graphql_path = "/graphql"
graphql_mutations = ["addComment"]
graphql_denied_fields = ["secret", "on Key"]
graphql_hidden_fields = ["token"]
[[rule]]
methods = ["POST"]
path = "/graphql"
approval = "prompt"
read = true
`

func document(text string) string {
	body, _ := json.Marshal(map[string]string{"query": text})
	return string(body)
}

// The outcomes of a call through the preset graphQL.
const (
	asRead     = "auto"
	asWrite    = "prompt"
	notAllowed = "graphql_not_allowed"
	invalid    = "invalid_request"
)

var graphQLBodies = map[string][]string{
	asRead: {
		document(`{ viewer { login } }`),
		document(`{ a: token Key ... on secret { b } }`),
		document("# mutation\r\nquery A { a(t: \"mutation {x}\") } query B { b }"),
		`[{"query":"{a}"},{"query":"{b}","variables":null,"operationName":null}]`,
	},
	asWrite: {
		document(`mutation M($i: I) { c: addComment(i: $i) { ...F } __typename } fragment F on C { id }`),
	},
	notAllowed: {
		document(`mutation { deleteRepo }`),
		document(`mutation { addComment: deleteRepo }`),
		document(`mutation { addComment deleteRepo }`),
		document(`mutation { ... on Mutation { deleteRepo } }`),
		document(`mutation { ...F } fragment F on Mutation { addComment }`),
		document(`query A { a } mutation B { addComment }`),
		document(`subscription { a }`),
		document(`{ node { ... on Key { id } } }`),
		document(`{ node { ...F } } fragment F on Key { id }`),
		document(`{ ` + strings.Repeat("a", maxHiddenKeyBytes+1) + `: token }`),
		document(`{ a { ...F } } fragment F on A { ... on B { s: secret } }`),
		`[{"query":"{a}"},{"query":"mutation{addComment}"}]`,
	},
	invalid: {
		`{"query":"{a}","query":"mutation{deleteRepo}"}`,
		`{"query":"{a}","Query":"mutation{deleteRepo}"}`,
		`{"query":"{a}","variables":{"a":1,"a":2}}`,
		`{"query":"{a}","extensions":{"persistedQuery":{}}}`,
		`{"query":"query Q{a}","operationName":"M"}`,
		`{"id":"abc"}`,
		`{}`,
		`[]`,
		`{ viewer }`,
		document(`query Q{a(t:["""x"""" "])} mutation M{deleteRepo a(t:[ #"` + "\n])}"),
		document("{a} #\u2028mutation{deleteRepo}"),
		document(strings.Repeat("{a", 1e5) + strings.Repeat("}", 1e5)),
	},
}

func TestARefusedMutationSaysHowToGoOn(t *testing.T) {
	body := []byte(`{"query":"mutation { mergePullRequest { a } }"}`)
	_, refusal := check(parseTemplate(t, "github-write"), Request{Method: "POST", Path: "/graphql", Body: body})
	if refusal == nil || !strings.HasSuffix(refusal.Reason, "add it to the preset's graphql_mutations") {
		t.Error(refusal)
	}
}

func TestGraphQLBodies(t *testing.T) {
	p := parse(t, graphQL)
	for want, bodies := range graphQLBodies {
		for _, body := range bodies {
			request := Request{Method: "POST", Path: "/graphql", Body: []byte(body)}
			if got := outcome(p, request); got != want {
				t.Errorf("%.90s: got %s, want %s", body, got, want)
			}
			if g, _ := check(p, request); g != nil && g.read != (want == asRead) {
				t.Errorf("%s: read is %t", body, g.read)
			}
		}
	}
}

func TestGraphQLPathsAndQueries(t *testing.T) {
	expect(t, parse(t, graphQL), map[string]string{
		"GET /graphql?query={a}":                   asRead,
		"GET /graphql?query=mutation{addComment}":  notAllowed,
		"GET /graphql?query={a}&query={b}":         invalid,
		"POST /graphql?query=mutation{deleteRepo}": invalid,
		"PUT /graphql":                             invalid,
		"POST /GraphQL/":                           "path_not_allowed",
		"POST /graphql.json":                       "path_not_allowed",
		"POST /graphqlish":                         "auto",
	})
	expect(t, parse(t, base+"graphql_path = '/'"), map[string]string{
		"GET /?query={a}": "prompt",
		"GET /other":      "path_not_allowed",
	})
}

func FuzzGraphQL(f *testing.F) {
	f.Add(`mutation { addComment(a: """x""") { id } }`)
	f.Add(`query Q { ...F } fragment F on Q { a }`)
	p := parse(f, graphQL)
	f.Fuzz(func(t *testing.T, text string) {
		g, refusal := check(p, Request{Method: "POST", Path: "/graphql", Body: []byte(document(text))})
		if refusal != nil {
			return
		}
		var sent struct{ Query string }
		_ = json.Unmarshal(g.body, &sent)
		parsed, err := parser.ParseQuery(&ast.Source{Input: sent.Query})
		if err != nil {
			t.Fatal(err)
		}
		for _, operation := range parsed.Operations {
			for _, selection := range operation.SelectionSet {
				field, isField := selection.(*ast.Field)
				isAllowed := isField && (field.Name == "addComment" || field.Name == "__typename")
				if operation.Operation != ast.Query && (g.read || !isAllowed) {
					t.Fatalf("admitted %q", text)
				}
			}
		}
	})
}
