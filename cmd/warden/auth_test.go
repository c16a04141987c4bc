//go:build linux

package main

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/mccutchen/go-httpbin/v2/httpbin"
)

// withHTTPBin puts go-httpbin under /bin, and returns flags for a preset that may call all of it.
func (w *world) withHTTPBin() []string {
	w.routes.Handle("/bin/", httpbin.New(httpbin.WithPrefix("/bin")))
	return []string{
		"--base-url", w.api.URL + "/bin", "--allowed-paths", "/.*", "--allowed-methods", "GET,POST",
		"--approval", "auto", "--confirm-auto",
	}
}

func presetAddArgs(name string, common []string, flags string) []string {
	return slices.Concat([]string{"preset", "add", name}, common, strings.Fields(flags))
}

func (w *world) addPreset(name string, common []string, flags string) {
	w.Helper()
	w.ok(presetAddArgs(name, common, flags)...)
}

func TestAuthSchemes(t *testing.T) {
	w := newWorld(t)
	common := w.withHTTPBin()
	w.pipe("AKIDEXAMPLE", "secret", "add", "id")
	w.pipe("me:long-password", "secret", "add", "pair")
	basic := func(pair string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(pair)) }
	s := w.serve()
	// shadow is an argument by which an agent tries to send a credential or a fixed header of its own.
	for name, c := range map[string]struct{ flags, sent, shadow string }{
		"bearer": {
			flags:  "--auth-bearer key -H anthropic-version:1",
			sent:   "Anthropic-Version:[1] Authorization:[Bearer " + token,
			shadow: `"headers":{"Anthropic-Version":"2"}`,
		},
		"header": {
			flags:  "--auth-header key --auth-header-name X-Key --auth-header-prefix token",
			sent:   "X-Key:[token " + token,
			shadow: `"headers":{"x_key":"mine"}`,
		},
		"basic": {
			flags:  "--auth-basic key --auth-user me",
			sent:   basic("me:" + token),
			shadow: `"query":{"access_token":"mine"}`,
		},
		"user": {
			flags:  "--auth-basic key",
			sent:   basic(token + ":"),
			shadow: `"headers":{"Authorization":"mine"}`,
		},
		"pair": {
			flags:  "--auth-basic pair",
			sent:   basic("me:long-password"),
			shadow: `"headers":{"Cookie":"mine"}`,
		},
		"query": {
			flags:  "--auth-query key --auth-query-name api_key",
			sent:   "?a=1&api_key=canary%2F9f8e7d%2BToken",
			shadow: `"query":{"API.key[]":"mine"}`,
		},
		"aws": {
			flags: "--aws-access-key-id id --aws-secret-access-key pair --aws-session-token key " +
				"--aws-region eu-west-1 --aws-service s3",
			sent: "/anything/a%2Bb?a=1 map[Accept-Encoding:[gzip] " +
				"Authorization:[AWS4-HMAC-SHA256 Credential=AKIDEXAMPLE/",
			shadow: `"query":{"X-Amz-Signature":"mine"}`,
		},
	} {
		w.addPreset(name, common, c.flags)
		echo := s.call(name + " GET /anything/a+b?a=1")
		expect(t, fmt.Sprint(w.last().RequestURI, " ", w.last().Header), regexp.QuoteMeta(c.sent))
		expect(t, echo, "^HTTP 200", `\[redacted\]`, "!canary", `!Basic \w`, `!Signature=\w`)
		expect(t, s.call(name+" GET /get", c.shadow), "^ERROR warden: invalid_request")
	}
	expect(t, s.call("pair GET /basic-auth/me/long-password"), "^HTTP 200", "!long-password")
	for pair, want := range map[string]string{
		"admin:hunter2":                 "admin [redacted]",
		"KEY0123456789abcdef:api_token": "[redacted] [redacted]",
	} {
		w.pipe(pair, "secret", "rotate", "pair")
		echo := base64.URLEncoding.EncodeToString([]byte(strings.Replace(pair, ":", " ", 1)))
		expect(t, s.call("pair GET /base64/"+echo), regexp.QuoteMeta(want)+"$")
	}
	twoWays := presetAddArgs("two", common, "--auth-bearer key --auth-basic key")
	expect(t, w.fails(twoWays...), "one way to authenticate")
	pasted := append(presetAddArgs("fixed", common, ""), "-H", "Authorization: Bearer pasted")
	expect(t, w.fails(pasted...), "belongs in a secret", "!pasted")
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
		refreshes := r.FormValue("grant_type") == "refresh_token"
		isStale := refreshes && r.FormValue("refresh_token") != fmt.Sprint("refresh-", i.minted)
		if secret != url.QueryEscape(token) || isStale {
			rw.WriteHeader(http.StatusBadRequest)
			const refusal = `{"error":"invalid_grant %s","error_description":"unsafe"}`
			fmt.Fprintf(rw, refusal, r.FormValue("refresh_token"))
			return
		}
		i.minted++
		const grant = `{"access_token":"access-%d","refresh_token":"refresh-%[1]d","expires_in":%d}`
		fmt.Fprintf(rw, grant, i.minted, i.life)
	}))
	w.Cleanup(i.Close)
	return i
}

func TestOAuthClientCredentials(t *testing.T) {
	w := newWorld(t)
	common := w.withHTTPBin()
	tokens := w.withIssuer(3600)
	w.addPreset("api", common, "--oauth-client-id app --oauth-client-secret key --oauth-token-url "+tokens.URL)
	s := w.serve()
	bearer := func(want string) {
		t.Helper()
		expect(t, w.last().Header.Get("Authorization"), "^Bearer "+want+"$")
	}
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
	elsewhere := presetAddArgs("thief", common,
		"--oauth-client-id a --oauth-client-secret key --oauth-token-url https://thief.invalid")
	expect(t, w.fails(elsewhere...), "not to https://thief.invalid")
}

func TestARotatedRefreshTokenIsSharedByServers(t *testing.T) {
	w := newWorld(t)
	common := w.withHTTPBin()
	tokens := w.withIssuer(1) // A token lives so briefly that each call needs a new one.
	w.pipe("refresh-0", "secret", "add", "refresh")
	w.addPreset("api", common,
		"--oauth-client-id app --oauth-client-secret key --oauth-refresh-token refresh --oauth-token-url "+tokens.URL)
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
