package httpapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
	"golang.org/x/sync/singleflight"

	"github.com/warden/warden/broker/kind"
)

const tokenPatience = 20 * time.Second

// A token is what came of asking the token URL.
type token struct {
	access *oauth2.Token
	// refreshTokens are those that were sent and received. They are set after a failure too, which may quote one.
	refreshTokens []string
}

// A tokenSource keeps a preset's access token.
type tokenSource struct {
	fetching singleflight.Group

	mu      sync.Mutex
	current token
}

const fetchKey = "token"

// get returns the current token, or shares one fetch among all the calls that need a new one. The fetch outlives a
// cancelled call, since its reply could hold the only copy of a new refresh token.
func (s *tokenSource) get(ctx context.Context, fetch func() (token, error)) (token, error) {
	if current, ok := s.valid(); ok {
		return current, nil
	}
	done := s.fetching.DoChan(fetchKey, func() (any, error) {
		if current, ok := s.valid(); ok {
			return current, nil
		}
		fetched, err := fetch()
		if err == nil {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.current = fetched
		}
		return fetched, err
	})
	select {
	case result := <-done:
		fetched, ok := result.Val.(token)
		if !ok {
			return token{}, errors.New("the preset changed while its token was being fetched")
		}
		return fetched, result.Err
	case <-ctx.Done():
		return token{}, context.Cause(ctx)
	}
}

func (s *tokenSource) valid() (token, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.current, s.current.access.Valid()
}

// forget drops the token that the upstream has turned down, unless another call has replaced it already.
func (s *tokenSource) forget(authorization string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current.access != nil && "Bearer "+s.current.access.AccessToken == authorization {
		s.current = token{}
	}
}

// wait returns once no fetch is under way.
func (s *tokenSource) wait() {
	_, _, _ = s.fetching.Do(fetchKey, func() (any, error) { return nil, nil })
}

func (p *Rules) addAccessToken(r *http.Request, session kind.Session, clientSecret string) error {
	if clientSecret != "" {
		basicPair := url.QueryEscape(p.OAuthClientID) + ":" + url.QueryEscape(clientSecret)
		session.Learn(basicPair)
	}
	lease := session.Lease()
	fetch := func() (token, error) { return p.fetchToken(lease, clientSecret) }
	got, err := keptBy(lease).tokens.get(r.Context(), fetch)
	session.Learn(got.refreshTokens...)
	if err != nil {
		return err
	}
	session.Learn(strings.TrimSpace(got.access.AccessToken))
	if !httpguts.ValidHeaderFieldValue(got.access.AccessToken) {
		return errors.New("the token URL gave a token that cannot go in a header")
	}
	r.Header.Set("Authorization", "Bearer "+got.access.AccessToken)
	return nil
}

func (p *Rules) fetchToken(lease kind.Lease, clientSecret string) (got token, err error) {
	if p.OAuthRefreshToken == "" {
		config := clientcredentials.Config{
			ClientID: p.OAuthClientID, ClientSecret: clientSecret, TokenURL: p.OAuthTokenURL, Scopes: p.OAuthScopes,
		}
		got.access, err = askTokenURL(lease, config.Token)
		return got, err
	}
	config := oauth2.Config{
		ClientID: p.OAuthClientID, ClientSecret: clientSecret, Endpoint: oauth2.Endpoint{TokenURL: p.OAuthTokenURL},
	}
	if clientSecret == "" {
		config.Endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	err = lease.Renew(p.OAuthRefreshToken, func(current string) (next string, err error) {
		current = strings.TrimSpace(current)
		got.refreshTokens = []string{current}
		got.access, err = askTokenURL(lease, func(ctx context.Context) (*oauth2.Token, error) {
			return config.TokenSource(ctx, &oauth2.Token{RefreshToken: current}).Token()
		})
		if err != nil {
			return "", err
		}
		got.refreshTokens = append(got.refreshTokens, got.access.RefreshToken)
		return got.access.RefreshToken, nil
	})
	return got, err
}

func askTokenURL(lease kind.Lease, ask func(context.Context) (*oauth2.Token, error)) (*oauth2.Token, error) {
	client := &http.Client{
		Transport: keptBy(lease).transport,
		// A redirect would carry the secret to an origin that it is not bound to.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	ctx, cancel := context.WithTimeout(context.Background(), tokenPatience)
	defer cancel()
	access, err := ask(context.WithValue(ctx, oauth2.HTTPClient, client))
	// This error's own text would be the reply's whole body.
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return nil, fmt.Errorf("the token URL answered %d %s; the user must check the preset's secrets",
			refused.Response.StatusCode, refused.ErrorCode)
	}
	return access, err
}
