// Package auth turns secrets into a request's credential. It is the one place
// where a value is revealed on its way out.
package auth

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/warden/warden/broker/internal/scrub"
	"github.com/warden/warden/keychain"
	"github.com/warden/warden/preset"
)

// Credential adds itself to a request. It returns a scrubber for all that it
// sent or derived, with an error too, since the error could quote an upstream.
type Credential func(*http.Request) (*scrub.Scrubber, error)

// Source is where a credential's parts come from.
type Source struct {
	Read func(name string) (keychain.Secret, error)
	OAuth
}

// New reads p's secrets and makes its credential.
func New(p *preset.Preset, source Source) (Credential, error) {
	values := map[string]string{}
	var known []string
	for _, name := range p.Secrets() {
		secret, err := source.Read(name)
		if err != nil {
			return nil, err
		}
		// HTTP drops the space around a value, so the trimmed form is what could come back.
		values[name] = strings.TrimSpace(secret.Reveal())
		if values[name] == "" || !httpguts.ValidHeaderFieldValue(values[name]) {
			return nil, fmt.Errorf("secret %s has a line break or control character, so it cannot be sent; the user must enter it again", name)
		}
		known = append(known, values[name])
	}
	fixed := func(apply func(*http.Request), derived ...string) (Credential, error) {
		scrubber := scrub.New(append(known, derived...)...)
		return func(r *http.Request) (*scrub.Scrubber, error) { apply(r); return scrubber, nil }, nil
	}
	switch p.Scheme() {
	case preset.NoAuth:
		return fixed(func(*http.Request) {})
	case preset.Bearer:
		return fixed(setHeader("Authorization", "Bearer "+values[p.AuthBearer]))
	case preset.Header:
		return fixed(setHeader(p.AuthHeaderName, p.AuthHeaderPrefix+values[p.AuthHeader]))
	case preset.Basic:
		pair, halves := basicPair(p.AuthUser, values[p.AuthBasic])
		return fixed(setHeader("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(pair))), append(halves, pair)...)
	case preset.Query:
		field := preset.EncodeFields([]preset.Field{{Name: p.AuthQueryName, Value: values[p.AuthQuery]}})
		return fixed(func(r *http.Request) { r.URL.RawQuery = strings.TrimPrefix(r.URL.RawQuery+"&"+field, "&") })
	case preset.OAuth2:
		return newOAuth(p, values[p.OAuthClientSecret], known, source.OAuth).apply, nil
	case preset.SigV4:
		return newSigner(p, values, known).apply, nil
	default:
		return nil, fmt.Errorf("authentication by %s is not supported", p.Scheme())
	}
}

func setHeader(name, value string) func(*http.Request) {
	return func(r *http.Request) { r.Header.Set(name, value) }
}

// basicPair takes the secret as user's password. With no user it is "user:password", or else a user with
// no password. It returns the halves that must be scrubbed alone too: either can be the key.
func basicPair(user, secret string) (pair string, halves []string) {
	if user != "" {
		return user + ":" + secret, nil
	}
	user, password, _ := strings.Cut(secret, ":")
	filler := len(password) <= len("xx")
	if !filler {
		halves = append(halves, password)
	}
	if filler || len(user) >= 16 {
		halves = append(halves, user)
	}
	return user + ":" + password, halves
}

// Disclose returns a value for get_secret, the one tool that hands one to an agent.
func Disclose(secret keychain.Secret) []byte { return []byte(secret.Reveal()) }
