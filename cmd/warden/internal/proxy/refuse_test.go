package proxy

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/warden/warden/preset"
)

func TestARefusalTakesTheFormThatItsProgramReads(t *testing.T) {
	const (
		inJSON = `"warden: too_large: <\"a\">"`
		inXML  = `<Error><Code>too_large</Code><Message>warden: too_large: &lt;&#34;a&#34;&gt;</Message></Error>`
		common = `{"error":{"code":"too_large","message":` + inJSON + `},"message":` + inJSON + `}`
		signed = "Authorization: AWS4-HMAC-SHA256 Credential=id/20260101/us-east-1/"

		fromSlack = "User-Agent: @slack:web-api/8.0.0"
		notOK     = `{"error":` + inJSON + `,"ok":false}`
	)
	for _, c := range []struct {
		path, headers, contentType, body string
		status                           int
	}{
		{"/a", "Accept: */*", "text/plain", `warden: too_large: <"a">`, 403},
		{"/graphql", "Accept: */*", "text/plain", `warden: too_large: <"a">`, 403},
		{"/a", "Accept: application/vnd.github+JSON", "application/json", common, 403},
		{"/a", "Content-Type: application/json", "application/json", common, 403},
		{"/a", "User-Agent: Stripe/v1 GoBindings/84.4.1", "application/json", common, 403},
		{"/a", "User-Agent: git-lfs/3.7.0", "application/json", common, 403},
		{
			"/api/graphql", "Content-Type: application/json", "application/json",
			`{"errors":[{"extensions":{"code":"too_large"},"message":` + inJSON + `}]}`, 403,
		},
		{
			"/a", "Notion-Version: 2025-09-03", "application/json",
			`{"code":"restricted_resource","message":` + inJSON + `,"object":"error"}`, 403,
		},
		{"/api/chat.update", fromSlack, "application/json", notOK, 200},
		{"/api/chat.update", fromSlack + "\n" + signed + "s3/aws4_request", "application/json", notOK, 200},
		{"/upload/v1/Cw.AB", fromSlack, "application/json", notOK, 429},
		{"/api/chat.update", "Accept: application/json", "application/json", common, 403},
		{"/a", signed + "s3/aws4_request\nContent-Type: application/json", "application/xml", "\n" + inXML, 403},
		{
			"/", signed + "sts/aws4_request\nContent-Type: application/x-www-form-urlencoded", "application/xml",
			"<ErrorResponse>" + inXML + "</ErrorResponse>", 403,
		},
		{"/", signed + "logs/aws4_request", "application/json", `{"__type":"too_large","message":` + inJSON + `}`, 403},
	} {
		r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, c.path, nil)
		for line := range strings.SplitSeq(c.headers, "\n") {
			name, value, _ := strings.Cut(line, ": ")
			r.Header.Set(name, value)
		}
		w := httptest.NewRecorder()
		refuse(w, r, preset.TooLarge.Refuse(`<"a">`))
		hasHead := w.Code == c.status && w.Header().Get("Warden-Code") == "too_large" &&
			strings.HasPrefix(w.Header().Get("Content-Type"), c.contentType)
		if !hasHead || !strings.HasSuffix(strings.TrimSpace(w.Body.String()), c.body) {
			t.Errorf("%s with %s: got %d %v %s", c.path, c.headers, w.Code, w.Header(), w.Body)
		}
	}
}
