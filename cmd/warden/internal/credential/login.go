package credential

import (
	"net/url"
	"strings"
)

// PasswordOf finds the password and the host of a text that is one URL, with a user and a password, that can be read in
// only one way. It returns false for any other text.
func PasswordOf(text string) (password Span, host string, found bool) {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || strings.ContainsAny(text, spaces) || strings.Count(text, "@") != 1 {
		return Span{}, "", false
	}
	if value, _ := u.User.Password(); value == "" {
		return Span{}, "", false
	}
	user := strings.Index(text, "//")
	password.Start = user + strings.IndexByte(text[user:], ':') + 1
	password.End = strings.IndexByte(text, '@')
	return password, u.Hostname(), true
}
