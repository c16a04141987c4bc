package db

import (
	"context"
	"net/url"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

// password reads the secret, which is scrubbed from then on. Each run must call it, even one that has a connection.
func (p *Rules) password(ctx context.Context, session kind.Session) (string, error) {
	value, err := session.Secret(ctx, p.secretName())
	if err != nil || p.FromURL == "" {
		return value, err
	}
	u, err := url.Parse(value)
	if err != nil { // The parser's own words would quote the value.
		return "", preset.SecretUnavailable.Refuse("the secret is not a URL; tell the user")
	}
	password, _ := u.User.Password()
	session.Learn(password)
	return password, nil
}
