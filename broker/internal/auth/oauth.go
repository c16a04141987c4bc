package auth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/warden/warden/broker/internal/scrub"
	"github.com/warden/warden/keychain"
	"github.com/warden/warden/preset"
)

const mintPatience = 20 * time.Second

// OAuth is what getting an access token needs.
type OAuth struct {
	Transport http.RoundTripper
	Token     *Token
	// Refresh gives exchange the stored refresh token while no other process
	// uses it, and stores the new one if it has changed.
	Refresh func(exchange func(keychain.Secret) (next keychain.Secret, changed bool, err error)) error
}

// Token keeps an access token for longer than the secrets that it was made from.
type Token struct {
	mu      sync.Mutex
	current *oauth2.Token
	minting *minting
}

type minting struct {
	done   chan struct{}
	access string
	err    error
}

// Forget drops a token that the upstream no longer takes.
func (t *Token) Forget() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.current = nil
}

// Settle waits for a mint that is under way, so that a rotated refresh token is saved before the process exits.
func (t *Token) Settle() {
	t.mu.Lock()
	m := t.minting
	t.mu.Unlock()
	if m != nil {
		<-m.done
	}
}

// get shares one mint among all the calls that need it. The mint outlives a
// cancelled call, whose reply could hold the only copy of a new refresh token.
func (t *Token) get(ctx context.Context, mint func() (*oauth2.Token, error)) (string, error) {
	t.mu.Lock()
	if t.current.Valid() {
		defer t.mu.Unlock()
		return t.current.AccessToken, nil
	}
	if t.minting == nil {
		t.minting = &minting{done: make(chan struct{})}
		go func(m *minting) {
			defer close(m.done)
			token, err := mint()
			t.mu.Lock()
			defer t.mu.Unlock()
			if t.minting, m.err = nil, err; err == nil {
				t.current, m.access = &oauth2.Token{AccessToken: token.AccessToken, Expiry: token.Expiry}, token.AccessToken
			}
		}(t.minting)
	}
	m := t.minting
	t.mu.Unlock()
	select {
	case <-m.done:
		return m.access, m.err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

type oauthClient struct {
	OAuth
	preset *preset.Preset
	secret string

	mu       sync.Mutex
	known    []string
	scrubber *scrub.Scrubber // for known
}

func newOAuth(p *preset.Preset, secret string, known []string, source OAuth) *oauthClient {
	if secret != "" {
		known = append(known, url.QueryEscape(p.OAuthClientID)+":"+url.QueryEscape(secret)) // the Basic pair
	}
	return &oauthClient{OAuth: source, preset: p, secret: secret, known: known, scrubber: scrub.New(known...)}
}

func (c *oauthClient) learn(value string) *scrub.Scrubber {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.Contains(c.known, value) {
		c.known, c.scrubber = append(c.known, value), c.scrubber.With(value)
	}
	return c.scrubber
}

func (c *oauthClient) apply(r *http.Request) (*scrub.Scrubber, error) {
	access, err := c.Token.get(r.Context(), c.mint)
	if err == nil && !httpguts.ValidHeaderFieldValue(access) {
		err = errors.New("the token URL gave a token that cannot go in a header")
	}
	r.Header.Set("Authorization", "Bearer "+access)
	return c.learn(strings.TrimSpace(access)), err
}

func (c *oauthClient) mint() (token *oauth2.Token, err error) {
	p := c.preset
	within := func(fetch func(context.Context) (*oauth2.Token, error)) error {
		// A redirect would carry the secret to an origin that it is not bound to.
		client := &http.Client{Transport: c.Transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
		ctx, cancel := context.WithTimeout(context.WithValue(context.Background(), oauth2.HTTPClient, client), mintPatience)
		defer cancel()
		token, err = fetch(ctx)
		if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok { // its text would be the whole body
			return fmt.Errorf("the token URL answered %d %s; the user must check the preset's secrets", refused.Response.StatusCode, refused.ErrorCode)
		}
		return err
	}
	if p.OAuthRefreshToken == "" {
		config := clientcredentials.Config{ClientID: p.OAuthClientID, ClientSecret: c.secret, TokenURL: p.OAuthTokenURL, Scopes: p.OAuthScopes}
		err = within(config.Token)
		return token, err
	}
	config := oauth2.Config{ClientID: p.OAuthClientID, ClientSecret: c.secret, Endpoint: oauth2.Endpoint{TokenURL: p.OAuthTokenURL}}
	if c.secret == "" {
		config.Endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	err = c.Refresh(func(stored keychain.Secret) (keychain.Secret, bool, error) {
		old := strings.TrimSpace(stored.Reveal())
		c.learn(old)
		err := within(func(ctx context.Context) (*oauth2.Token, error) {
			return config.TokenSource(ctx, &oauth2.Token{RefreshToken: old}).Token()
		})
		if err != nil {
			return stored, false, err
		}
		c.learn(token.RefreshToken)
		return keychain.NewSecret(token.RefreshToken), token.RefreshToken != old && token.RefreshToken != "", nil
	})
	return token, err
}
