package httpapi

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
	"github.com/warden/warden/preset/tomlfile"
)

const guarded = base + `approval = "auto"
allowed_paths = ["/open/.*"]
denied_paths = ["/admin(/.*)?"]
denied_query = ["sudo"]
graphql_path = "/graphql"
[[rule]]
methods = ["GET", "PUT"]
path = "/keys/[a-z]+"
approval = "deny"
[[rule]]
methods = ["POST"]
path = "/payouts"
approval = "prompt"
no_window = true
[[rule]]
path = "/search"
query = { q = ".*" }
`

// allowIn returns a preset's text once it grants call, which is a method and a path.
func allowIn(t *testing.T, text, call string, approval preset.Approval) (string, error) {
	t.Helper()
	method, path, _ := strings.Cut(call, " ")
	wish := kind.Wish{Verb: method, Object: path, Approval: approval}
	allowance, err := parse(t, text).PlanAllowance(wish, time.Now())
	if err != nil || allowance.Entry == nil {
		return text, err
	}
	file, err := tomlfile.Open("p.toml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	err = allowance.Write(file)
	return string(file.Bytes()), err
}

func mustAllow(t *testing.T, text, call string, approval preset.Approval) string {
	t.Helper()
	text, err := allowIn(t, text, call, approval)
	if err != nil {
		t.Fatalf("%s: %v", call, err)
	}
	return text
}

func TestAnAllowedPathIsLiteralAndAsks(t *testing.T) {
	for given, sent := range map[string]string{
		"/a/.*":                               "/a/.*",
		"/a/{id}/$batch(1)":                   "/a/%7Bid%7D/$batch(1)",
		"/a/group%2Fname?page=2":              "/a/group%2Fname?other=1",
		"/a/C%23%20%22x'%3F/100%25":           "/a/C%23%20%22x'%3F/100%25",
		"https://API.example.com:443/a/é?b=c": "/a/%C3%A9",
	} {
		text := mustAllow(t, guarded, "post "+given, preset.Prompt)
		expect(t, parse(t, text), map[string]string{
			"POST " + sent: "prompt", "POST /a/b": "path_not_allowed", "DELETE " + sent: "method_not_allowed",
		})
		if again := mustAllow(t, text, "POST "+sent, preset.Prompt); again != text {
			t.Errorf("%s was added twice:\n%s", given, again)
		}
	}
}

func TestNoDenialIsOverriddenOrOfferedAFix(t *testing.T) {
	for call, want := range map[string]string{
		"GET /Admin/":        "denied_paths",
		"PUT /keys/a":        "rule 1 .* denies",
		"PUT /KEYS/a/":       "rule 1 .* denies",
		"HEAD /keys/a":       "rule 1 .* denies",
		"POST /new?sudo=1":   "denies the parameter",
		"GET /search?all=1":  "only this query",
		"PUT /graphql":       "GraphQL",
		"POST /GraphQL/":     "GraphQL",
		"GET /open/../admin": "segment",
		"TRACE /new":         "method",
	} {
		_, err := allowIn(t, guarded, call, preset.Prompt)
		if err == nil || !regexp.MustCompile(want).MatchString(err.Error()) {
			t.Errorf("%s: got %v, want %s", call, err, want)
		}
		method, path, _ := strings.Cut(call, " ")
		_, refusal := check(parse(t, guarded), Request{Method: method, Path: path})
		if refusal.Fix != "" || strings.Contains(refusal.Reason, "warden ") {
			t.Errorf("%s is offered a fix: %s", call, refusal.Reason)
		}
	}
	for _, call := range []string{"POST /payouts", "POST /Payouts/", "GET https://other.example.com/new"} {
		if _, err := allowIn(t, guarded, call, preset.Auto); err == nil {
			t.Errorf("%s was made free", call)
		}
	}
	if _, err := allowIn(t, base+`approval = "deny"`, "POST /new", preset.Prompt); err == nil {
		t.Error("a preset that is off took a rule")
	}
	byHand := guarded + "[[allow]]\nmethod = 'PUT'\npath = '/Keys/a'\napproval = 'auto'\n"
	expect(t, parse(t, byHand), map[string]string{"PUT /Keys/a": "approval_denied"})
}

func TestAnAllowedCallChangesNoOther(t *testing.T) {
	open := parse(t, mustAllow(t, base, "POST /a", preset.Auto))
	expect(t, open, map[string]string{"POST /a": "auto", "GET /b": "prompt", "POST /b": "method_not_allowed"})

	text := mustAllow(t, guarded, "GET /OPEN/a", preset.Prompt)
	p := parse(t, mustAllow(t, text, "POST /Payouts/", preset.Prompt))
	expect(t, p, map[string]string{"GET /OPEN/a": "prompt", "GET /open/a": "auto"})
	for call, want := range map[string]string{"GET /OPEN/a": "GET to /OPEN/a", "POST /Payouts/": ""} {
		method, path, _ := strings.Cut(call, " ")
		if g, _ := check(p, Request{Method: method, Path: path}); g.windowScope() != want {
			t.Errorf("%s has the window %q, want %q", call, g.windowScope(), want)
		}
	}
	if mustAllow(t, guarded, "GET /open/a", preset.Prompt) != guarded {
		t.Error("a call that was free was made to ask")
	}
}

func TestAnEntryIsChangedInPlace(t *testing.T) {
	const before = "base_url = 'https://api.example.com'\r\n[[allow]] # head\r\nmethod = 'POST'\r\n" +
		"path = '/a' # why\r\n\r\n# next\r\n[[allow]]\r\nmethod = 'POST'\r\npath = '/b'\r\n"
	after := mustAllow(t, before, "POST /a", preset.Auto)
	expect(t, parse(t, after), map[string]string{"POST /a": "auto", "POST /b": "prompt"})
	keepsAll := regexp.MustCompile(`(?s)# head.*# why.*# next`).MatchString(after)
	keepsCRLF := strings.Count(after, "\n") == strings.Count(after, "\r\n")
	if !keepsAll || !keepsCRLF || strings.Count(after, "[[allow]]") != 2 {
		t.Errorf("%q", after)
	}
}

func TestAFixIsSafeInAShellAndAdmitsItsCall(t *testing.T) {
	const path = "/a/$(id)%60x%60%20'%22%3B&|>~!*%25,@%E2%80%AE"
	_, refusal := check(parse(t, guarded), Request{Method: "POST", Path: path + "?token=private"})
	call := regexp.MustCompile(`^warden preset allow p (POST /[\w%/.-]+)$`).FindStringSubmatch(refusal.Fix)
	if call == nil {
		t.Fatal(refusal.Fix)
	}
	expect(t, parse(t, mustAllow(t, guarded, call[1], preset.Prompt)), map[string]string{"POST " + path: "prompt"})
}

func TestARefusalNamesThePresetsWrites(t *testing.T) {
	p := parse(t, guarded)
	for _, r := range []Request{
		{Method: "DELETE", Path: "/open/a"}, {Method: "DELETE", Path: "/new"}, {Path: "/new"},
		{Method: "POST", Path: "/open/a"},
	} {
		_, refusal := check(p, r)
		if !regexp.MustCompile(`rules for .*POST|POST it allows`).MatchString(refusal.Reason) {
			t.Error(refusal.Reason)
		}
	}
	mutation := Request{Method: "POST", Path: "/graphql", Body: []byte(`{"query":"mutation{a}"}`)}
	if _, refusal := check(p, mutation); !strings.Contains(refusal.Reason, "has rules for writes") {
		t.Error(refusal.Reason)
	}
}

func TestAnAgentSeesPatternsWithoutTheirGroups(t *testing.T) {
	for source, want := range map[string]string{
		`/repos/(?P<repo>[^/]+/[^/]+)/issues/(?P<number>\d+)`: "/repos/{owner}/{repo}/issues/{number}",
		`/(?P<what>issues|pulls)/(?<rest>[^)]+(/\(.*)?)/x`:    "/(issues|pulls)/{rest}/x",
		`/a(/.*)?`: "/a(/.*)?",
	} {
		if got := readable(source); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAPathThatCarriesOtherCallsIsNotAllowedAsOne(t *testing.T) {
	const narrow = base + `allowed_paths = ["/open"]` + "\n"
	for call, want := range map[string]string{
		"POST /graphql":                         "graphql_path",
		"GET /api/v4/GraphQL/":                  "graphql_path",
		"POST /admin/api/2024-01/graphql.json":  "graphql_path",
		"POST /v1.0/$batch":                     "any other call",
		"POST /batch/drive/v3":                  "any other call",
		"POST /api/jsonrpc":                     "any other call",
		"GET /repos/acme/graphql":               "",
		"PUT /contents/graphql/schema.graphql":  "",
		"POST /a/b.git/info/lfs/objects/batch":  "",
		"POST /crm/objects/contacts/batch/read": "",
	} {
		_, err := allowIn(t, narrow, call, preset.Prompt)
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", call, err, want)
		}
		method, path, _ := strings.Cut(call, " ")
		_, refusal := check(parse(t, narrow), Request{Method: method, Path: path})
		if (refusal.Fix != "") != (want == "") || strings.Contains(refusal.Reason, "warden ") {
			t.Errorf("%s: %s / %s", call, refusal.Reason, refusal.Fix)
		}
	}
}
