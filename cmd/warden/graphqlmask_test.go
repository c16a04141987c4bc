//go:build linux

package main

import (
	"fmt"
	"strings"
	"testing"
)

func TestAHiddenFieldIsMaskedUnderAnyAliasAtEveryDoor(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto", "--graphql-path", "/graphql", "--hidden-fields", "download_url",
		"--graphql-hidden-fields", "token")
	// Some of these start with others, or look like an escape or a part of JSON.
	aliases := []string{"a", "aa", "n", "u0041", "_", "download", "tok", "token", "token2", "e", "x22"}
	var fields, members string
	for i, alias := range aliases {
		fields += fmt.Sprintf("%s: %s ", alias, []string{"token", "download_url"}[i%2])
		members += fmt.Sprintf(`%q:"CANARY",`, alias)
	}
	query := fmt.Sprintf(`{"query":"{ r { ...f } } fragment f on R { ... on R { %s} }"}`, fields)
	node := `{"text":"a line\n\"a\" \\",` + members + `"download_url":"CANARY","kept":true}`
	// The reply is long enough to be masked as it streams.
	w.routes.Handle("/graphql", chunked("application/json", `{"data":{"r":[`+strings.Repeat(node+",", 5000)+`null]}}`))
	w.writeUserFile("project/query", query)
	out := w.sh("", "curl -sS --json @query "+w.api.URL+"/graphql")
	expect(t, out, "!CANARY", `"aa":"\[redacted\]"`, `true},null]}}`)
	expect(t, w.ok("call", "api", "POST", "/graphql", "-d", query), "!CANARY", `"aa":"\[redacted\]"`, `"kept":true`)
}

func TestAGraphQLHiddenFieldLeavesOtherCallsAlone(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto", "--graphql-path", "/graphql", "--graphql-hidden-fields", "token")
	const reply = `{"data":{"body":"set token=1"}}`
	w.routes.Handle("/graphql", typed("application/json", reply))
	w.routes.Handle("/diff", typed("text/plain", "+token := 1"))
	expect(t, w.ok("call", "api", "POST", "/graphql", "-d", `{"query":"{ body }"}`), reply)
	expect(t, w.ok("call", "api", "GET", "/diff"), `\+token := 1`)
}
