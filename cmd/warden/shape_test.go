//go:build linux

package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/warden/warden/keychain/keychaintest"
)

// hint returns the arguments that a result offers after prefix.
func hint(t *testing.T, result, prefix string) string {
	t.Helper()
	match := regexp.MustCompile(prefix + `[^{]*(\{.*?\})(\]|;|\n)`).FindStringSubmatch(result)
	if match == nil {
		t.Fatalf("no %q in %.2000s", prefix, result)
	}
	return match[1]
}

func bodyOf(result string) string {
	_, body, _ := strings.Cut(result, "\n\n")
	body, _, _ = strings.Cut(body, "\n[warden: ")
	return body
}

func TestBodiesAndEncodings(t *testing.T) {
	w := newWorld(t)
	w.addPreset("api", w.withHTTPBin(), "--auth-bearer key")
	s := w.serve()
	const (
		form      = `"headers":{"Content-Type":"application/x-www-form-urlencoded"}`
		multipart = `"headers":{"Content-Type":"multipart/form-data"}`
		nested    = `"body":{"amount":9007199254740993,"metadata":{"a b":"c&d"},"items":[{"price":"p"}],` +
			`"expand[]":["x","y"],"no":null}`
		upload = `"body":{"title":"t","a":{"filename":"a.txt","text":"words"},` +
			`"b":{"filename":"b\".bin","base64":"Ynl0ZXM="}}`
	)
	s.call("api POST /post", form, nested)
	sent, _ := url.PathUnescape(w.last().body)
	if sent != "amount=9007199254740993&metadata[a b]=c&d&items[0][price]=p&expand[]=x&expand[]=y" {
		t.Errorf("the form was sent as %s", sent)
	}
	expect(t, s.call("api POST /post", multipart, upload, `"fields":["files","form"]`),
		regexp.QuoteMeta(`{"files":{"a":["words"],"b":["bytes"]},"form":{"title":["t"]}}`))
	first := w.last().body
	s.call("api POST /post", multipart, upload)
	if w.last().body != first {
		t.Error("a repeated upload is not byte-identical, so a late approval would not fit it")
	}
	s.call("api POST /post", `"body_base64":"AP8="`)
	expect(t, fmt.Sprintf("%q %s", w.last().body, w.last().Header.Get("Content-Type")),
		`^"\\x00\\xff" application/octet-stream$`)
	expect(t, s.call("api POST /post", multipart, `"body":{"f":{"path":"/etc/passwd"}}`), "reads no local file")
	expect(t, s.call("api POST /post", form, `"body":{"_method":"DELETE"}`), "overrides the method")

	expect(t, s.call("api GET /gzip"), `"gzipped": ?true`, `Bearer \[redacted\]`)
	expect(t, s.call("api GET /deflate"), "an encoding that Warden did not ask for")
	expect(t, s.call("api GET /encoding/utf8"), "∮ E⋅da")
	expect(t, s.await(s.start("api GET /image/png")), `"type":"image","mimeType":"image/png","data":"iVBORw0KGgo`)
	expect(t, w.ok("call", "api", "GET", "/image/png"), "PNG\r\n")
	expect(t, s.call("api GET /image/svg"), "<svg")
}

func TestReadingOnAndSelecting(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto", "--max-response-bytes", "500")
	w.preset("narrow", "auto", "--max-response-bytes", "100", "--response-fields", "id,owner.login")
	var items []string
	for i := range 30 {
		const format = `{"id":%d,"name":"é日%s","owner":{"login":"dev","email":"private"}}`
		items = append(items, fmt.Sprintf(format, i, token))
	}
	whole := "[" + strings.Join(items, ",") + "]"
	w.routes.Handle("/list", typed("application/json", whole))
	s := w.serve()

	first := s.call("api GET /list")
	expect(t, first, "the body's fields are id, name, owner, owner.login, owner.email")
	text := bodyOf(first)
	for result := first; strings.Contains(result, "to read on"); {
		result = s.tool("proxy_http", hint(t, result, "to read on"))
		text += bodyOf(result)
	}
	if text != strings.ReplaceAll(whole, token, "[redacted]") {
		t.Errorf("the parts make %s", text)
	}
	kept := hint(t, first, "to select instead")
	selecting := func(kept, fields string) string { return s.tool("proxy_http", `{"fields":`+fields+`,`+kept[1:]) }
	expect(t, selecting(kept, `["id"]`), `\n\n\[\{"id":0\},.*\{"id":29\}\]$`)
	expect(t, selecting(kept, `"[\"login\"]"`), "no value for login; the body's fields are")
	w.expectSent(1)
	expect(t, w.serve().tool("proxy_http", kept), "not kept")

	narrow := s.call("narrow GET /list")
	reselected := selecting(hint(t, narrow, "to select instead"), `["owner","name"]`)
	expect(t, narrow+reselected, `"login":"dev"`, "!private", "!email")
	expect(t, s.call("narrow GET /text"), "the body is withheld", "!ok /text")
	expect(t, s.call("api GET /text", `"fields":["id"]`), `ok /text\n\[warden: fields were not applied`)

	w.ok("lock")
	expect(t, s.tool("proxy_http", kept), "warden: locked")
	w.onTerminal("unlock").ends(0)
	expect(t, s.tool("proxy_http", kept), "not kept")
}

func TestNextPageStaysOnTheAllowedPath(t *testing.T) {
	w := newWorld(t)
	w.ok("preset", "add", "api", "--base-url", w.api.URL+"/v1", "--auth-query", "key", "--auth-query-name", "k",
		"--allowed-paths", `/user/repos(/after/x)?,/pages/\d`, "--approval", "auto", "--confirm-auto")
	s := w.serve()
	respelt := w.api.URL + "/user/7/repos?page=2&k=" + url.QueryEscape(token)
	for link, want := range map[string]string{
		`<x?page=0>; rel="prev", <` + respelt + `>; rel="next"`: `"path":"/user/repos\?page=2","fields":\["id"\]`,
		`</v1/pages/2>; rel=next`:                               `"path":"/pages/2"`,
		`</v1/user/repos/after/x?limit=9>; rel=next`:            `"path":"/user/repos/after/x\?limit=9"`,
		`</v1/admin>; rel=next`:                                 "!next-page",
		`<?cursor=1>; rel="next"; results="false"`:              "!next-page",
		`<https://elsewhere.invalid/pages/2>; rel=next`:         "!next-page",
	} {
		w.routes = http.NewServeMux()
		w.routes.HandleFunc("/", func(rw http.ResponseWriter, _ *http.Request) { rw.Header().Set("Link", link) })
		expect(t, s.call("api GET /user/repos", `"fields":["id"]`), want, "!canary")
	}
}

func TestRedirects(t *testing.T) {
	w := newWorld(t)
	storage := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(rw, "the log; authorization %q; asked for %s", r.Header.Get("Authorization"), r.URL)
	}))
	defer storage.Close()
	common := w.withHTTPBin()
	w.addPreset("api", common, "--auth-bearer key --denied-paths /headers --download-hosts "+storage.URL)
	w.addPreset("plain", common, "--auth-bearer key")
	w.addPreset("asks", common, "--auth-bearer key --approval prompt")
	w.addPreset("windowed", common, "--auth-bearer key --approval prompt --window 60")
	w.approveBy("true")
	s := w.serve()
	to := func(target string) string { return "/redirect-to?url=" + url.QueryEscape(target) }
	signed := storage.URL + "/log?sig=0123456789abcdef"
	for _, c := range []struct {
		call string
		sent int
		want []string
	}{
		{"api GET /redirect/5", 6, []string{"^HTTP 200", `Bearer \[redacted\]`}},
		{"api GET /redirect/6", 6, []string{"^HTTP 302"}},
		{"api GET " + to(w.api.URL+"/bin/headers"), 1, []string{"^HTTP 302", "location: .*/bin/headers"}},
		{"api GET " + to(w.api.URL+"/bin/../outside"), 1, []string{"^HTTP 302"}},
		{"api GET " + to(w.api.URL+"/bin/anything/"+token), 1, []string{"^HTTP 302"}},
		{"api POST " + to(w.api.URL+"/bin/get"), 1, []string{"^HTTP 302"}},
		{"asks GET /redirect/1", 1, []string{"^HTTP 302"}},
		{"windowed GET /redirect/1", 2, []string{"^HTTP 200"}},
		{"api GET " + to(signed), 1, []string{`the log; authorization ""`, "!0123456789"}},
		{"api POST " + to(signed), 1, []string{"^HTTP 302", "!0123456789"}},
		{"api GET " + to(signed+"&t="+url.QueryEscape(token)), 1, []string{"^HTTP 302"}},
		{"plain GET " + to(signed), 1, []string{"^HTTP 302"}},
	} {
		before := len(w.requests())
		expect(t, s.call(c.call), c.want...)
		w.expectSent(before + c.sent)
	}
	expect(t, w.ok("audit", "--json"), `"detail":"redirected"`, `"host":"`+storage.URL+`"`, "!0123456789")
}

// createRepository makes a private repository on a test's Gitea.
func createRepository(t *testing.T, baseURL, giteaToken, name string, withReadme bool) {
	t.Helper()
	body := fmt.Sprintf(`{"name":%q,"private":true,"auto_init":%t}`, name, withReadme)
	request, err := http.NewRequest(http.MethodPost, baseURL+"/api/v1/user/repos", strings.NewReader(body))
	must(t, err)
	request.Header = http.Header{"Authorization": {"token " + giteaToken}, "Content-Type": {"application/json"}}
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	must(t, response.Body.Close())
}

func TestAnAgentFinishesTasksOnGitea(t *testing.T) {
	keychaintest.Stress(t)
	w := newWorld(t)
	baseURL, giteaToken := startGitea(w)
	for i := range 60 {
		createRepository(t, baseURL, giteaToken, fmt.Sprint("r", i), i == 0)
	}
	adding := w.onTerminal("preset", "add", "read", "--template", "gitea-read", "--base-url", baseURL)
	adding.reply("(hidden)", giteaToken+"\r").reply("[y/N]", "\r")
	expect(t, adding.ends(0), "Token: ", "bound to "+baseURL+`\.`)
	w.ok("preset", "add", "write", "--template", "gitea-write", "--base-url", baseURL+"/api/v1/")
	w.approveBy("cat >>asked")
	s := w.serve()

	names := map[string]bool{}
	pages := 0
	next := `{"preset":"read","path":"/user/repos","query":{"limit":25},"fields":["name"]}`
	for {
		page := s.tool("proxy_http", next)
		pages++
		for _, name := range regexp.MustCompile(`\{"name":"r\d+"\}`).FindAllString(page, -1) {
			names[name] = true
		}
		if !strings.Contains(page, "warden-next-page") {
			break
		}
		next = hint(t, page, "warden-next-page")
	}
	if len(names) != 60 || pages != 3 {
		t.Errorf("%d repositories on %d pages", len(names), pages)
	}
	expect(t, s.call("read GET /repos/dev/r0/raw/README.md"), "\n\n# r0")
	issue := s.call("write POST /repos/dev/r0/issues", `"body":{"title":"Found a bug"}`, `"fields":["number","title"]`)
	expect(t, issue, "^HTTP 201", `"number":1,"title":"Found a bug"`)
	expect(t, w.read("asked"), `^.*"path":"/user/repos".*\n.*Found a bug.*\n$`)
	expect(t, s.call("write DELETE /repos/dev/r0"), "warden: (method|path)_not_allowed")
	expect(t, s.call("read GET /repos/dev/r0"), "^HTTP 200")
}
