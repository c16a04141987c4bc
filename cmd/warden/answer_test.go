//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warden/warden/approval"
)

// An answerer answers waiting questions as the page does.
type answerer struct {
	*served
	header string
}

func (w *world) answerer() answerer {
	return answerer{w.daemon(), "X-Api-Key: " + w.key("me", "--admin")}
}

// newest returns the id of the question that came last.
func (a answerer) newest() string {
	lines := strings.Split(strings.TrimSpace(a.w.ok("pending", "--json")), "\n")
	var question struct{ ID string }
	must(a.w, json.Unmarshal([]byte(lines[len(lines)-1]), &question))
	return question.ID
}

// say answers the newest question, and returns the response.
func (a answerer) say(answer string) string {
	return a.do("POST /api/approvals/"+a.newest()+" answer="+answer, a.header)
}

// card returns the markup of the newest question.
func (a answerer) card() string { return a.do("GET /api/view/request?id="+a.newest(), a.header) }

// presetWith confirms a preset called api that asks, with the keys in text.
func (w *world) presetWith(text string) {
	common := fmt.Sprintf("base_url = %q\nauth_bearer = 'key'\nwindow = 600\n", w.api.URL)
	w.write("presets/api.toml", common+text)
	w.onTerminal("confirm").reply("[y/N]", "y\r").ends(0)
}

func graphQL(document string) string { return fmt.Sprintf(`"body":{"query":%q}`, document) }

const (
	isAsked = "approval_pending"
	isSent  = "^HTTP 200"
)

func TestAlwaysAllowCoversTheExactRequest(t *testing.T) {
	w := newWorld(t)
	w.presetWith(`allowed_paths = ["/items/.*"]
allowed_headers = ["x-team"]
graphql_path = "/graphql"
[[rule]]
methods = ["POST"]
path = "/search"
read = true`)
	a := w.answerer()
	first := w.serve("--approval-wait", "1ms")
	other := w.serve("--approval-wait", "1ms")
	allowed := [][]string{
		{"api GET /items/1?fields=private-name"},
		{"api POST /graphql", graphQL("{viewer{login}}")},
		{"api POST /search", `"body":"private-words"`},
	}
	for _, call := range allowed {
		expect(t, first.call(call[0], call[1:]...), isAsked)
		expect(t, a.card(), "this exact request, for all agents")
		expect(t, a.say("always"), "^20")
		expect(t, other.call(call[0], call[1:]...), isSent)
	}
	expect(t, other.call("api GET /items/1?fields=private-name", `"headers":{"If-None-Match":"x"}`), isSent)

	different := [][]string{
		{"api GET /items/1"},
		{"api GET /items/1?fields=ssn"},
		{"api GET /items/1?fields=private-name&fields=ssn"},
		{"api GET /items/1?fields=private-name", `"headers":{"X-Team":"other"}`},
		{"api GET /items/1?fields=private-name", `"headers":{"Accept":"text/csv"}`},
		{"api POST /graphql", graphQL("{viewer{email}}")},
		{"api POST /graphql", `"body":{"query":"{viewer{login}}","variables":{"a":1}}`},
		{"api POST /search", `"body":"other"`},
		{"api POST /search", `"body":"` + strings.Repeat("x", approval.MaxShownBody+1) + `"`},
	}
	for _, call := range different {
		expect(t, other.call(call[0], call[1:]...), isAsked)
	}
	expect(t, a.card(), "Only the first 256 KiB", "!Always allow")
	expect(t, a.say("always"), "only a read that is shown whole")
	w.expectSent(4)
	expect(t, w.read("presets/api.toml")+w.read("audit.jsonl"), "digest", "!private-|viewer")
	expect(t, other.tool("list_presets", "{}"), `"path":"/search","only":"exactly`, "![0-9a-f]{64}")
}

func TestAnAlwaysEntryWithNoDigestCoversOnlyABareRead(t *testing.T) {
	w := newWorld(t)
	w.presetWith(`allowed_paths = ["/a"]
allowed_headers = ["x-team"]
graphql_path = "/graphql"
always = [{method = "GET", path = "/a"}, {method = "GET", path = "/graphql"}, {method = "POST", path = "/graphql"}]`)
	s := w.serve()
	expect(t, s.call("api GET /a", `"headers":{"Accept":"*/*"}`), isSent)
	expect(t, s.call("api GET /a?all=1"), isAsked)
	expect(t, s.call("api GET /a", `"headers":{"X-Team":"other"}`), isAsked)
	expect(t, s.call("api GET /graphql?query={a}"), isAsked)
	expect(t, s.call("api POST /graphql", graphQL("{a}")), isAsked)
	expect(t, s.tool("list_presets", "{}"), `"never_asks":\[\{"method":"GET","path":"/a","only":"[^"]*"\}\]`)
}

func TestAWriteWindowCoversOneRule(t *testing.T) {
	w := newWorld(t)
	w.presetWith(`allowed_methods = ["GET", "POST", "DELETE"]
allowed_paths = ["/payouts", '/comments/\d+', "/.*"]
graphql_path = "/graphql"
graphql_mutations = ["addComment", "deleteRepo"]`)
	a := w.answerer()
	s := w.serve()
	expect(t, s.call("api POST /payouts"), isAsked)
	expect(t, s.call("api POST /comments/1"), isAsked)
	expect(t, s.call("api POST /comments/2"), isAsked)
	expect(t, a.card(), `Allow for 600 s <small>this client&#39;s later POST to paths that match /comments/\\d&#43;<`)
	expect(t, a.say("window"), "^20")
	expect(t, s.call("api POST /comments/2"), isSent)
	expect(t, s.call("api POST /comments/3"), isSent)
	uncovered := []string{"POST /payouts", "POST /comments/1", "DELETE /comments/3", "GET /comments/3", "POST /a"}
	for _, call := range uncovered {
		expect(t, s.call("api "+call), isAsked)
	}

	expect(t, a.say("window"), "^20")
	expect(t, s.call("api POST /b"), isSent)
	expect(t, s.call("api POST /payouts?new=1"), isAsked)
	expect(t, s.call("api POST /Payouts/"), isAsked)

	expect(t, s.call("api POST /graphql", graphQL("mutation{addComment(id:1)}")), isAsked)
	expect(t, a.say("window"), "^20")
	expect(t, s.call("api POST /graphql", graphQL("mutation{addComment(id:2)}")), isSent)
	expect(t, s.call("api POST /graphql", graphQL("mutation{addComment:deleteRepo}")), isAsked)
	expect(t, s.call("api POST /graphql", graphQL("mutation{addComment deleteRepo}")), isAsked)
	expect(t, a.do("GET /api/view/approvals", a.header), "GraphQL mutation addComment</bdi> by agent")
	w.expectSent(4)
}

func TestAWriteWindowWithNoAllowListCoversOnePath(t *testing.T) {
	w := newWorld(t)
	w.presetWith(`allowed_methods = ["POST"]`)
	s := w.serve()
	expect(t, s.call("api POST /comments"), isAsked)
	expect(t, w.answerer().say("window"), "^20")
	expect(t, s.call("api POST /comments", `"body":"another"`), isSent)
	expect(t, s.call("api POST /payouts"), isAsked)
}

func TestApprovalCommandGetsALargeBodyWholeAfterItsCallHasReturned(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "prompt")
	w.approveBy("until rm go; do sleep 0.05; done; cat >asked")
	s := w.serve("--approval-wait", "1ms")
	body := strings.Repeat("é日", 1<<18)
	expect(t, s.call("api POST /a", `"body":"`+body+`"`), isAsked)
	w.write("go", "")
	w.awaitPending(0)
	var asked struct{ Body string }
	must(t, json.Unmarshal([]byte(w.read("asked")), &asked))
	if asked.Body != body {
		t.Errorf("the program got %d bytes of %d", len(asked.Body), len(body))
	}
	left, err := filepath.Glob(filepath.Join(approval.SocketDir(w.home), "request-*"))
	must(t, err)
	if len(left) > 0 {
		t.Errorf("%s is left behind", left)
	}
}

func TestNoWindowCoversARuleThatBarsIt(t *testing.T) {
	w := newWorld(t)
	w.presetWith(`allowed_paths = ["/.*"]
allowed_methods = ["GET", "HEAD", "POST"]
rule = [{methods = ["GET", "POST"], path = "/notes", no_window = true}]`)
	w.approveBy("cat >>asked")
	s := w.serve()
	for _, call := range []string{"api GET /a", "api GET /b", "api POST /a", "api POST /b"} {
		expect(t, s.call(call), isSent)
	}
	expect(t, w.read("asked"), `^(.*"window_seconds":600.*\n){2}$`)

	w.write("asked", "")
	for _, call := range []string{"api POST /notes", "api POST /Notes/", "api GET /notes", "api HEAD /notes"} {
		expect(t, s.call(call), isSent)
		expect(t, s.call(call), isSent)
	}
	expect(t, w.read("asked"), `^(.*"window_seconds":0.*\n){8}$`, "!window_covers")
	expect(t, w.ok("preset", "test", "api", "POST", "/notes"), "a person is asked\n")
}
