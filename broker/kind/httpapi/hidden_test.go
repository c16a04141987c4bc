package httpapi

import (
	"slices"
	"strings"
	"testing"
)

func TestAHideEntryAppliesToEachSpellingOfItsPathsAlone(t *testing.T) {
	p := parse(t, `base_url = "https://api.example.com"
		allowed_paths = ['/.+']
		hidden_fields = ["secret"]
		graphql_path = "/graphql"
		hide = [{ path = ' /(files/\d+|graphql) ', fields = [" url "] }]
		allow = [{ method = "POST", path = "/files/1" }]`)
	for call, want := range map[string]string{
		"GET /files/1":                   "secret url",
		"GET /FILES%2F1/":                "secret url",
		"POST /files/1":                  "secret url",
		"GET /graphql?query=%7Ba:url%7D": "secret url a",
		"GET /files":                     "secret",
	} {
		method, path, _ := strings.Cut(call, " ")
		g, refusal := check(p, Request{Method: method, Path: path})
		if refusal != nil {
			t.Fatal(refusal)
		}
		if got := strings.Join(g.hiddenFields().Names, " "); got != want {
			t.Errorf("%s hides %q, want %q", call, got, want)
		}
	}
}

func TestWhereTemplatesHideACommonName(t *testing.T) {
	for _, c := range []struct {
		template, name  string
		hidden, visible string
	}{
		{
			"github-read", "download_url",
			"/repos/o/r/contents /repos/o/r/contents/a/b /repositories/1/readme/docs /repos/o/r/license",
			"/repos/o/r/pulls/1 /repos/o/r/compare/a...b /repos/o/r/git/blobs/a /repos/o/r/actions/jobs/1/logs",
		},
		{"github-write", "download_url", "/repos/o/r/contents/a /repos/o/r/readme", "/repos/o/r/pulls/1/files"},
		{
			"stripe-read", "url",
			"/v1/events /v1/events/evt_1 /v1/checkout/sessions /v1/checkout%2Fsessions/cs_1",
			"/v1/payment_links /v1/credit_notes",
		},
		{"stripe-read", "pdf", "/v1/events/evt_1 /v1/credit_notes /v1/credit_notes/cn_1", "/v1/invoices"},
	} {
		p := parseTemplate(t, c.template)
		hidden := strings.Fields(c.hidden)
		for _, path := range slices.Concat(hidden, strings.Fields(c.visible)) {
			g, refusal := check(p, Request{Path: path})
			if refusal != nil {
				t.Fatal(refusal)
			}
			if slices.Contains(g.hiddenFields().Names, c.name) != slices.Contains(hidden, path) {
				t.Errorf("%s: %s hides %v", c.template, path, g.hiddenFields().Names)
			}
		}
	}
}
