// Package auth turns secrets into a request's credential. It is the one place
// where a value is revealed on its way out.
package auth

import (
	"fmt"
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/warden/warden/broker/internal/scrub"
	"github.com/warden/warden/keychain"
	"github.com/warden/warden/preset"
)

// Credential is added to a request, and scrubbed from its reply.
type Credential struct {
	Apply    func(*http.Request)
	Scrubber *scrub.Scrubber
}

// New reads p's secrets and makes its credential.
func New(p *preset.Preset, read func(name string) (keychain.Secret, error)) (*Credential, error) {
	if p.AuthBearer == "" {
		return &Credential{Apply: func(*http.Request) {}, Scrubber: scrub.New()}, nil
	}
	secret, err := read(p.AuthBearer)
	if err != nil {
		return nil, err
	}
	// HTTP drops the space around a value, so the trimmed form is what could come back.
	token := strings.TrimSpace(secret.Reveal())
	if token == "" || !httpguts.ValidHeaderFieldValue(token) {
		return nil, fmt.Errorf("secret %s has a line break or control character, so it cannot go in a header; the user must enter it again", p.AuthBearer)
	}
	return &Credential{
		Apply:    func(r *http.Request) { r.Header.Set("Authorization", "Bearer "+token) },
		Scrubber: scrub.New(token),
	}, nil
}
