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
graphql_denied_fields = ["secret"]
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

func TestGraphQL(t *testing.T) {
	p := parse(t, graphQL)
	const read, write, refused, invalid = "auto", "prompt", "graphql_not_allowed", "invalid_request"
	for body, want := range map[string]string{
		document(`{ viewer { login } }`):                                                                  read,
		document("# mutation\r\nquery A { a(t: \"mutation {x}\") } query B { b }"):                        read,
		`[{"query":"{a}"},{"query":"{b}","variables":null,"operationName":null}]`:                         read,
		document(`mutation M($i: I) { c: addComment(i: $i) { ...F } __typename } fragment F on C { id }`): write,

		document(`mutation { deleteRepo }`):                                   refused,
		document(`mutation { addComment: deleteRepo }`):                       refused,
		document(`mutation { addComment deleteRepo }`):                        refused,
		document(`mutation { ... on Mutation { deleteRepo } }`):               refused,
		document(`mutation { ...F } fragment F on Mutation { addComment }`):   refused,
		document(`query A { a } mutation B { addComment }`):                   refused,
		document(`subscription { a }`):                                        refused,
		document(`{ a { ...F } } fragment F on A { ... on B { s: secret } }`): refused,
		`[{"query":"{a}"},{"query":"mutation{addComment}"}]`:                  refused,

		`{"query":"{a}","query":"mutation{deleteRepo}"}`:                                invalid,
		`{"query":"{a}","Query":"mutation{deleteRepo}"}`:                                invalid,
		`{"query":"{a}","variables":{"a":1,"a":2}}`:                                     invalid,
		`{"query":"{a}","extensions":{"persistedQuery":{}}}`:                            invalid,
		document(`query Q{a(t:["""x"""" "])} mutation M{deleteRepo a(t:[ #"` + "\n])}"): invalid,
		`{"query":"query Q{a}","operationName":"M"}`:                                    invalid,
		`{"id":"abc"}`: invalid,
		`{}`:           invalid,
		`[]`:           invalid,
		`{ viewer }`:   invalid,
		document("{a} #\u2028mutation{deleteRepo}"):                    invalid,
		document(strings.Repeat("{a", 1e5) + strings.Repeat("}", 1e5)): invalid,
	} {
		request := Request{Method: "POST", Path: "/graphql", Body: []byte(body)}
		if got := outcome(p, request); got != want {
			t.Errorf("%.90s: got %s, want %s", body, got, want)
		}
		if g, _ := check(p, request); g != nil && g.read != (want == read) {
			t.Errorf("%s: Read is %t", body, g.read)
		}
	}
	expect(t, p, map[string]string{
		"GET /graphql?query={a}": read, "GET /graphql?query=mutation{addComment}": refused, "GET /graphql?query={a}&query={b}": invalid,
		"POST /graphql?query=mutation{deleteRepo}": invalid, "PUT /graphql": invalid,
		"POST /GraphQL/": "path_not_allowed", "POST /graphql.json": "path_not_allowed", "POST /graphqlish": "auto",
	})
	expect(t, parse(t, base+"graphql_path = '/'"), map[string]string{"GET /?query={a}": "prompt", "GET /other": "path_not_allowed"})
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
				field, _ := selection.(*ast.Field)
				if operation.Operation != ast.Query && (g.read || field == nil || field.Name != "addComment" && field.Name != "__typename") {
					t.Fatalf("admitted %q", text)
				}
			}
		}
	})
}
