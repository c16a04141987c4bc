package httpapi

import (
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

// checkProgram checks "METHOD PATH" as a program's request, with "Name: value" headers. The caller gets it streamed
// if it is too large to hold.
func checkProgram(t *testing.T, p *kind.Preset, line, body string, headers ...string) (*Grant, *preset.Refusal) {
	t.Helper()
	method, path, _ := strings.Cut(line, " ")
	request := httptest.NewRequest(method, path, strings.NewReader(body))
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	program := NewProgram(httptest.NewRecorder(), request)
	t.Cleanup(program.Close)
	if refusal := program.HoldForCheck(true); refusal != nil {
		t.Fatal(refusal)
	}
	return check(p, *program.Request(path))
}

func TestAPlaceholderForTheCredentialIsDroppedAndNothingElse(t *testing.T) {
	const (
		form      = "application/x-www-form-urlencoded"
		object    = "application/json; charset=utf-8"
		multipart = "multipart/form-data; boundary=b"
		closing   = "--b--\r\n"
		refused   = "refused"
	)
	part := func(name, content string) string {
		return "--b\r\nContent-Disposition: form-data; name=" + name + "\r\n\r\n" + content + "\r\n"
	}
	text := part("text", "a\r\n@")
	p := parseTemplate(t, "slack-write")
	for _, c := range []struct{ contentType, body, want string }{
		{form, "token=@", ""},
		{form, "token=@&text=a+b%20c", "text=a+b%20c"},
		{form, "a=1&token=@-123456&text=@&&", "a=1&text=@&&"},
		{form, "token=own", refused},
		{form, "token=@&token=own", refused},
		{form, "token=@x", refused},
		{form, "token=@;token=own", refused},
		{object, `{"token":"@"}`, `{}`},
		{object, `{ "token": "@" , "n": 1.50, "t": "\u00e9,@" } `, `{ "n": 1.50, "t": "\u00e9,@" } `},
		{object, `{"a":"x,y","token":"@","b":{"token":"@"},"token":"@"}`, `{"a":"x,y","b":{"token":"@"}}`},
		{object, `{"token":"@","token":"own"}`, refused},
		{object, `{"token":["@"]}`, refused},
		{object, `{"token":"@",}`, refused},
		{object, `{"token":"@"`, refused},
		{multipart, part(`"token"`, "@") + text + closing, text + closing},
		{multipart, text + part("token", "@") + closing, text + closing},
		{multipart, part("token", "@") + closing, closing},
		{multipart, part("token", "@") + part("token", "own") + closing, refused},
		{multipart, part("token", "@\r\n--bx") + closing, refused},
		{multipart, part("token; filename=a", "@") + closing, refused},
	} {
		body := strings.ReplaceAll(c.body, "@", preset.Placeholder)
		g, refusal := checkProgram(t, p, "POST /chat.postMessage", body, "Content-Type: "+c.contentType)
		got := refused
		if refusal == nil {
			got = strings.ReplaceAll(string(g.Action().Body), preset.Placeholder, "@")
		}
		if got != c.want {
			t.Errorf("%q became %q (%v), want %q", c.body, got, refusal, c.want)
		}
	}
}

func TestAPlaceholderInAQueryIsNeitherShownNorSent(t *testing.T) {
	const path = "/users.info?user=U%31&token=" + preset.Placeholder
	for _, spelling := range []string{path, strings.ReplaceAll(path, "-", "%2D")} {
		g, refusal := check(parseTemplate(t, "slack-read"), Request{Path: spelling})
		if refusal != nil {
			t.Fatal(refusal)
		}
		if g.Action().Exact != "GET https://slack.com/api/users.info?user=U%31" || len(g.query) != 1 {
			t.Error(g.Action().Exact, g.query)
		}
	}
	// With no credential to stand for, it is a value like any other.
	p := parse(t, "base_url = 'https://example.com'\ndenied_query = ['token']")
	expect(t, p, map[string]string{"GET " + path: "query_not_allowed"})
}

func TestARulesQueryCanAdmitAnySubscript(t *testing.T) {
	p := parse(t, "base_url = 'https://example.com'\n[[rule]]\npath = '/a'\n"+
		`query = { "n[*]" = '\d+', "n[max]" = "9", "list[]" = ".*" }`)
	expect(t, p, map[string]string{
		"GET /a?n[]=1&n[0]=2&n[a][b]=3": "prompt",
		"GET /a?n[0]=x":                 "query_not_allowed",
		"GET /a?n[max]=1":               "query_not_allowed",
		"GET /a?n=1":                    "query_not_allowed",
		"GET /a?n[0]x=1":                "query_not_allowed",
		"GET /a?list[0]=1":              "query_not_allowed",
	})
}
