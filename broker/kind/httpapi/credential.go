package httpapi

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

// addCredential reads the preset's secrets and puts them into r. The session learns of all that is derived from them.
func (p *Rules) addCredential(r *http.Request, session kind.Session) error {
	secrets, err := p.readSecrets(r, session)
	if err != nil {
		return err
	}
	switch p.scheme {
	case NoAuth:
	case Bearer:
		r.Header.Set("Authorization", "Bearer "+secrets[p.AuthBearer])
	case Header:
		r.Header.Set(p.AuthHeaderName, p.AuthHeaderPrefix+secrets[p.AuthHeader])
	case Basic:
		pair, halves := basicPair(p.AuthUser, secrets[p.AuthBasic])
		session.Learn(append(halves, pair)...)
		r.Header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(pair)))
	case Query:
		field := EncodeFields([]Field{{Name: p.AuthQueryName, Value: secrets[p.AuthQuery]}})
		r.URL.RawQuery = strings.TrimPrefix(r.URL.RawQuery+"&"+field, "&")
	case OAuth2:
		return p.addAccessToken(r, session, secrets[p.OAuthClientSecret])
	case SigV4:
		signature, err := p.sign(r, secrets, time.Now())
		session.Learn(signature) // With it, the agent could repeat the request for 15 minutes, unasked.
		return err
	default:
		return fmt.Errorf("authentication by %s is not supported", p.scheme)
	}
	return nil
}

// readSecrets returns the values by name, as they can go into a header.
func (p *Rules) readSecrets(r *http.Request, session kind.Session) (map[string]string, error) {
	secrets := make(map[string]string, len(p.secrets))
	for _, name := range p.secrets {
		value, err := session.Secret(r.Context(), name)
		if err != nil {
			return nil, err
		}
		// HTTP drops the space around a value.
		value = strings.TrimSpace(value)
		if value == "" || !httpguts.ValidHeaderFieldValue(value) {
			return nil, preset.SecretUnavailable.Refuse(
				"secret %s has a line break or control character, so it cannot be sent; the user must enter it again",
				preset.Loggable(name))
		}
		secrets[name] = value
	}
	return secrets, nil
}

// basicPair takes the secret as user's password. With no user, the secret is "user:password", or else a user with no
// password. It also returns the halves that must be scrubbed alone, since either can be the key.
func basicPair(user, secret string) (pair string, halves []string) {
	if user != "" {
		return user + ":" + secret, nil
	}
	const shortestKey = 16
	user, password, _ := strings.Cut(secret, ":")
	// An API whose key is the user often takes a filler such as "x" for the password.
	isFiller := len(password) <= len("xx")
	if !isFiller {
		halves = append(halves, password)
	}
	if isFiller || len(user) >= shortestKey {
		halves = append(halves, user)
	}
	return user + ":" + password, halves
}
