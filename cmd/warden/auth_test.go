//go:build linux

package main

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/mccutchen/go-httpbin/v2/httpbin"
)

// withHTTPBin puts go-httpbin under /bin, and returns flags for a preset that may call all of it.
func (w *world) withHTTPBin() []string {
	w.routes.Handle("/bin/", httpbin.New(httpbin.WithPrefix("/bin")))
	return []string{"--base-url", w.api.URL + "/bin", "--allowed-paths", "/.*", "--allowed-methods", "GET,POST", "--approval", "auto", "--confirm-auto"}
}

func (w *world) addPreset(name string, common []string, flags string) {
	w.Helper()
	w.ok(append(append([]string{"preset", "add", name}, common...), strings.Fields(flags)...)...)
}

func TestAuthSchemes(t *testing.T) {
	w := newWorld(t)
	common := w.withHTTPBin()
	w.pipe("AKIDEXAMPLE", "secret", "add", "id")
	w.pipe("me:long-password", "secret", "add", "pair")
	basic := func(pair string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(pair)) }
	s := w.serve()
	for name, c := range map[string]struct{ flags, sent, shadow string }{
		"bearer": {"--auth-bearer key -H anthropic-version:1", "Anthropic-Version:[1] Authorization:[Bearer " + token, `"headers":{"Anthropic-Version":"2"}`},
		"header": {"--auth-header key --auth-header-name X-Key --auth-header-prefix token", "X-Key:[token " + token, `"headers":{"x_key":"mine"}`},
		"basic":  {"--auth-basic key --auth-user me", basic("me:" + token), `"query":{"access_token":"mine"}`},
		"user":   {"--auth-basic key", basic(token + ":"), `"headers":{"Authorization":"mine"}`},
		"pair":   {"--auth-basic pair", basic("me:long-password"), `"headers":{"Cookie":"mine"}`},
		"query":  {"--auth-query key --auth-query-name api_key", "?a=1&api_key=canary%2F9f8e7d%2BToken", `"query":{"API.key[]":"mine"}`},
		"aws": {
			"--aws-access-key-id id --aws-secret-access-key pair --aws-session-token key --aws-region eu-west-1 --aws-service s3",
			"/anything/a%2Bb?a=1 map[Accept-Encoding:[gzip] Authorization:[AWS4-HMAC-SHA256 Credential=AKIDEXAMPLE/", `"query":{"X-Amz-Signature":"mine"}`,
		},
	} {
		w.addPreset(name, common, c.flags)
		echo := s.call(name + " GET /anything/a+b?a=1")
		expect(t, fmt.Sprint(w.last().RequestURI, " ", w.last().Header), regexp.QuoteMeta(c.sent))
		expect(t, echo, "^HTTP 200", `\[redacted\]`, "!canary", `!Basic \w`, `!Signature=\w`)
		expect(t, s.call(name+" GET /get", c.shadow), "^ERROR warden: invalid_request")
	}
	expect(t, s.call("pair GET /basic-auth/me/long-password"), "^HTTP 200", "!long-password")
	for pair, want := range map[string]string{"admin:hunter2": "admin [redacted]", "KEY0123456789abcdef:api_token": "[redacted] [redacted]"} {
		w.pipe(pair, "secret", "rotate", "pair")
		echo := base64.URLEncoding.EncodeToString([]byte(strings.Replace(pair, ":", " ", 1)))
		expect(t, s.call("pair GET /base64/"+echo), regexp.QuoteMeta(want)+"$")
	}
	expect(t, w.fails(append([]string{"preset", "add", "two", "--auth-bearer", "key", "--auth-basic", "key"}, common...)...), "one way to authenticate")
	expect(t, w.fails(append([]string{"preset", "add", "fixed", "-H", "Authorization: Bearer pasted"}, common...)...), "belongs in a secret", "!pasted")
}

// issuer is an OAuth2 server whose refresh tokens work once.
type issuer struct {
	*httptest.Server
	mu     sync.Mutex
	minted int
	life   int
}

func (w *world) withIssuer(life int) *issuer {
	i := &issuer{life: life}
	i.Server = httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		i.mu.Lock()
		defer i.mu.Unlock()
		rw.Header().Set("Content-Type", "application/json")
		_, secret, _ := r.BasicAuth()
		if secret != "canary%2F9f8e7d%2BToken" || r.FormValue("grant_type") == "refresh_token" && r.FormValue("refresh_token") != fmt.Sprint("refresh-", i.minted) {
			rw.WriteHeader(http.StatusBadRequest)
			fmt.Fprintf(rw, `{"error":"invalid_grant %s","error_description":"unsafe"}`, r.FormValue("refresh_token"))
			return
		}
		i.minted++
		fmt.Fprintf(rw, `{"access_token":"access-%d","refresh_token":"refresh-%[1]d","expires_in":%d}`, i.minted, i.life)
	}))
	w.Cleanup(i.Close)
	return i
}

func TestOAuthClientCredentials(t *testing.T) {
	w := newWorld(t)
	common, tokens := w.withHTTPBin(), w.withIssuer(3600)
	w.addPreset("api", common, "--oauth-client-id app --oauth-client-secret key --oauth-token-url "+tokens.URL)
	s := w.serve()
	bearer := func(want string) { t.Helper(); expect(t, w.last().Header.Get("Authorization"), "^Bearer "+want+"$") }
	expect(t, s.call("api GET /bearer"), `"token": "\[redacted\]"`)
	w.pipe("unrelated", "secret", "add", "other")
	s.call("api GET /get")
	bearer("access-1")

	s.call("api GET /status/401")
	bearer("access-2")
	w.expectSent(4)
	s.call("api POST /status/401")
	w.expectSent(5)

	w.pipe("wrong", "secret", "rotate", "key")
	expect(t, s.call("api GET /get"), "secret_unavailable: .*answered 400 invalid_grant", "!unsafe")
	w.expectSent(5)
	elsewhere := append([]string{"preset", "add", "thief", "--oauth-client-id", "a", "--oauth-client-secret", "key", "--oauth-token-url", "https://thief.invalid"}, common...)
	expect(t, w.fails(elsewhere...), "not to https://thief.invalid")
}

func TestARotatedRefreshTokenIsSharedByServers(t *testing.T) {
	w := newWorld(t)
	common, tokens := w.withHTTPBin(), w.withIssuer(1) // so short that each call needs a new one
	w.pipe("refresh-0", "secret", "add", "refresh")
	w.addPreset("api", common, "--oauth-client-id app --oauth-client-secret key --oauth-refresh-token refresh --oauth-token-url "+tokens.URL)
	servers := []*server{w.serve(), w.serve(), w.serve()}
	for range 4 {
		var replies []chan string
		for _, s := range servers {
			replies = append(replies, s.start("api GET /bearer"))
		}
		for i, s := range servers {
			expect(t, s.text(replies[i]), "^HTTP 200", "!access-")
		}
	}
	w.ok("call", "api", "GET", "/get")
	expect(t, w.last().Header.Get("Authorization"), "access-13")
	w.pipe("refresh-stale", "secret", "rotate", "refresh")
	expect(t, servers[0].call("api GET /get"), `invalid_grant \[redacted\]`)
	expect(t, w.ok("audit", "--json"), "secret.refresh", "!refresh-")
}
