package db

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

// minMaskedBytes is the length from which a password is unlikely to stand in a result by chance.
const minMaskedBytes = 8

// defaultPasswords are those of tutorials and containers that are not short.
var defaultPasswords = []string{
	"postgres", "postgresql", "password", "changeme", "database", "development", "localhost", "12345678", "123456789",
}

// password reads the secret, which is scrubbed from then on. Each run must call it, even one that has a connection.
func (p *Rules) password(ctx context.Context, session kind.Session) (string, error) {
	if p.secretName() == "" {
		return "", nil
	}
	var password string
	var unfit error
	_, err := session.SecretWithin(ctx, p.secretName(), func(value string) []string {
		if password, unfit = p.passwordIn(value); unfit != nil {
			return []string{value}
		}
		return p.maskedForms(password)
	})
	if err != nil {
		return "", err
	}
	if unfit != nil {
		// The reason may name a parameter of the stored URL, so it is for the user's log alone.
		refusal := preset.SecretUnavailable.Refuse("the stored secret no longer fits preset %s, so it was not sent; "+
			"tell the user to look at `warden audit`", p.name)
		return "", refusal.LoggedAs("secret %s does not fit: %v", p.secretName(), unfit)
	}
	return password, nil
}

// passwordIn returns the password in the secret's value. A URL that leads elsewhere holds another server's or
// account's, which must not come here.
func (p *Rules) passwordIn(value string) (string, error) {
	if p.FromURL == "" {
		if p.engine.ownsURL(value) {
			return "", errors.New("it holds a URL and not a password; name it with --from-url")
		}
		return value, nil
	}
	u, err := p.engine.parseURL(value)
	if err != nil {
		return "", err
	}
	if part := u.differenceFrom(p); part != "" {
		return "", fmt.Errorf("its %s is not the preset's; add a preset for it with --from-url", part)
	}
	return u.password, nil
}

// isCommonWord reports whether masking a password wherever it stands would spoil results, and so give it away.
func (p *Rules) isCommonWord(password string) bool {
	word := strings.ToLower(strings.TrimSpace(password))
	return len(word) < minMaskedBytes || slices.Contains(defaultPasswords, word) ||
		strings.Contains(strings.ToLower(p.place()), word)
}

// maskedForms returns the texts that stand for the password in a result.
func (p *Rules) maskedForms(password string) []string {
	switch {
	case password == "":
		return nil
	case p.isCommonWord(password):
		return []string{p.User + ":" + password + "@", "password=" + password}
	default:
		return []string{strings.TrimSpace(password)}
	}
}
