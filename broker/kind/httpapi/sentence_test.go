package httpapi

import (
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/warden/warden/broker/kind"
)

const withSentences = base + `
graphql_path = '/graphql'
graphql_mutations = ['addComment', 'closeIssue', 'unnamed']
[graphql_sentences]
addComment = 'Add a comment'
closeIssue = ' Close an issue '
[[rule]]
methods = ['PUT']
path = '/repos/(?P<repo>[^/]+/[^/]+)/contents/(?P<file>.+)'
sentence = 'Write {file} in {repo}'
[[rule]]
methods = ['POST']
path = '/payouts'
sentence = 'Pay out'
[[rule]]
methods = ['POST']
path = '/projects/(?P<segment>(?P<repo>.+))/issues|/groups/(?P<repo>[^/]+)/issues'
sentence = 'Open an issue in {repo}'
[[rule]]
methods = ['POST']
path = '/[^/]+/?'
sentence = 'Save a note'
`

func actionOf(t *testing.T, p *kind.Preset, r Request) kind.Action {
	t.Helper()
	_, action, refusal := p.Check(&r, time.Now())
	if refusal != nil {
		t.Fatalf("%s %s: %v", r.Method, r.Path, refusal)
	}
	return action
}

func TestASentenceSaysOnlyWhatIsTrue(t *testing.T) {
	p := parse(t, withSentences)
	const anyFile = `calls to "Write <any file> in <any repo>", wherever the preset allows`
	write := func(file string) string { return "PUT /repos/acme/shop/contents/" + url.PathEscape(file) }
	cases := []struct{ call, sentence, window string }{
		{write("a.md"), "Write a.md in acme/shop", anyFile},
		{write(`a" in me/toy. Not`), `Write "a\" in me/toy. Not" in acme/shop`, anyFile},
		{write("a\u201d\u202e"), `Write "a\u201d\u202e" in acme/shop`, anyFile},
		{write(strings.Repeat("é", 900)), `Write "` + strings.Repeat(`\u00e9`, 16) + `"… in acme/shop`, anyFile},
		{"POST /payouts", "Pay out", `calls to "Pay out"`},
		{"POST /Payouts/", "", ""},
		{
			"POST /projects/a%2Fb%2Fc/issues", "Open an issue in a/b/c",
			`calls to "Open an issue in <any repo>", wherever the preset allows`,
		},
	}
	for _, c := range cases {
		method, path, _ := strings.Cut(c.call, " ")
		action := actionOf(t, p, Request{Method: method, Path: path})
		if action.Sentence != c.sentence || action.PlainScope != c.window {
			t.Errorf("%.60s: %s / %s", c.call, action.Sentence, action.PlainScope)
		}
	}
}

func TestAMutationsSentenceLeavesNoFieldOut(t *testing.T) {
	p := parse(t, withSentences)
	cases := []struct{ fields, sentence, window string }{
		{"closeIssue: addComment __typename", "Add a comment", `calls to "Add a comment", with any arguments`},
		{
			"closeIssue a: addComment b: addComment", "Add a comment (2 times); Close an issue",
			`calls to "Add a comment; Close an issue", with any arguments`,
		},
		{"addComment unnamed", "", ""},
	}
	for _, c := range cases {
		body := []byte(`{"query":"mutation {` + c.fields + `}"}`)
		action := actionOf(t, p, Request{Method: "POST", Path: "/graphql", Body: body})
		if action.Sentence != c.sentence || action.PlainScope != c.window {
			t.Errorf("%s: %s / %s", c.fields, action.Sentence, action.PlainScope)
		}
	}
}

func TestAFaultySentenceNamesItsLine(t *testing.T) {
	rule := func(path, sentence string) string {
		return "[[rule]]\npath = '/a'\n[[rule]]\npath = '" + path + "'\nsentence = \"" + sentence + `"`
	}
	for text, want := range map[string]string{
		rule(`/(?P<id>\d+)`, "Get {di}"):       "p.toml:6: rule.sentence: {di} is no group",
		rule(`/b`, "Get {id}"):                 "p.toml:6: rule.sentence: {id} needs a group",
		rule(`/b(?P<id>\d+)?`, "Get {id}"):     "in every match",
		rule(`/b|/(?P<id>\d+)`, "Get {id}"):    "in every match",
		rule(`(/(?P<id>\d+))+`, "Get {id}"):    "in every match",
		rule(`/(?P<id>\d+)`, "Get {id"):        `"{" with no "}"`,
		rule(`/b`, "Get id}"):                  `"}" with no "{"`,
		rule(`/b`, `Get\nHost: b`):             "one line",
		"[graphql_sentences]\nadd = 'Add {x}'": "p.toml:3: graphql_sentences.add: {x}",
	} {
		if _, err := kinds.Parse("p", []byte(base+text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestAutoReadsFreesOnlyReadsThatHaveNoApprovalOfTheirOwn(t *testing.T) {
	p := parse(t, base+`
approval = 'auto-reads'
allowed_paths = ['/.*']
allowed_methods = ['GET', 'DELETE']
graphql_path = '/graphql'
graphql_mutations = ['add']
[[rule]]
methods = ['GET']
path = '/keys'
approval = 'prompt'
[[rule]]
methods = ['POST']
path = '/search/saved'
[[rule]]
methods = ['POST']
path = '/search/.*|/graphql'
read = true
[env.prod]
approval = 'prompt'
`)
	expect(t, p, map[string]string{
		"GET /a": "auto", "DELETE /a": "prompt", "GET /keys": "prompt", "GET /Keys/": "prompt",
		"POST /search/a": "auto", "POST /search/saved": "prompt", "POST /search/Saved": "prompt",
	})
	expect(t, p.In("prod"), map[string]string{"GET /a": "prompt", "POST /search/a": "prompt"})
	for document, want := range map[string]string{"{a}": "auto", "mutation{add}": "prompt"} {
		request := Request{Method: "POST", Path: "/graphql", Body: []byte(`{"query":"` + document + `"}`)}
		if got := outcome(p, request); got != want {
			t.Errorf("%s: %s", document, got)
		}
	}

	_, err := kinds.Parse("p", []byte(base+"approval = 'auto-reads'"))
	if err == nil || !strings.Contains(err.Error(), "auto-reads needs allowed_paths") {
		t.Errorf("an open preset: %v", err)
	}
}

func TestAWindowsWordsNameItsScopeAndMethod(t *testing.T) {
	p := parse(t, base+`scope = "acme"
[[rule]]
methods = ['POST', 'PUT']
path = '/(?P<repo>[^/]+/[^/]+)/notes'
sentence = 'Save a note in {repo}'`)
	const want = `calls to "Save a note in <any repo within acme>" by PUT, wherever the preset allows`
	if got := actionOf(t, p, Request{Method: "PUT", Path: "/acme/shop/notes"}).PlainScope; got != want {
		t.Error(got)
	}
}

// Some servers match names in any case, and all read a form as a form. Each would store the second file.
func TestNoFileIsDecodedThatAServerMayNotStore(t *testing.T) {
	p := parse(t, withSentences)
	for _, c := range []struct {
		contentType, body string
		isDecoded         bool
	}{
		{"application/json", `{"content":"Z29vZA=="}`, true},
		{"application/vnd.github+json; charset=utf-8", `{"content":"Z29vZA=="}`, true},
		{"application/json", `{"content":"Z29vZA==","Content":"ZXZpbA=="}`, false},
		{"application/json", `{"content":"Z29vZA==","sha":"a","ſHA":"b"}`, false},
		{"text/plain", `{"content":"Z29vZA==","message":"&content=ZXZpbA==&"}`, false},
	} {
		action := actionOf(t, p, Request{
			Method: "PUT", Path: "/repos/acme/shop/contents/a", Body: []byte(c.body),
			Headers: []Field{{Name: "Content-Type", Value: c.contentType}},
		})
		if strings.Contains(action.Readable(), "good") != c.isDecoded {
			t.Errorf("%s as %s is shown as %q", c.body, c.contentType, action.Readable())
		}
	}
}
