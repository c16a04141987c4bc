package httpapi

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"

	"github.com/warden/warden/preset"
	"github.com/warden/warden/preset/tomlfile"
)

// Auth says how the credential is sent. Fields that name a secret come first in each scheme.
type Auth struct {
	AuthBearer string `toml:"auth_bearer,omitempty" json:"auth_bearer,omitempty"`

	AuthHeader       string `toml:"auth_header,omitempty" json:"auth_header,omitempty"`
	AuthHeaderName   string `toml:"auth_header_name,omitempty" json:"auth_header_name,omitempty"`
	AuthHeaderPrefix string `toml:"auth_header_prefix,omitempty" json:"auth_header_prefix,omitempty"`

	AuthBasic string `toml:"auth_basic,omitempty" json:"auth_basic,omitempty"`
	AuthUser  string `toml:"auth_user,omitempty" json:"auth_user,omitempty"`

	AuthQuery     string `toml:"auth_query,omitempty" json:"auth_query,omitempty"`
	AuthQueryName string `toml:"auth_query_name,omitempty" json:"auth_query_name,omitempty"`

	OAuthClientSecret string   `toml:"oauth_client_secret,omitempty" json:"oauth_client_secret,omitempty"`
	OAuthRefreshToken string   `toml:"oauth_refresh_token,omitempty" json:"oauth_refresh_token,omitempty"`
	OAuthClientID     string   `toml:"oauth_client_id,omitempty" json:"oauth_client_id,omitempty"`
	OAuthTokenURL     string   `toml:"oauth_token_url,omitempty" json:"oauth_token_url,omitempty"`
	OAuthScopes       []string `toml:"oauth_scopes,omitempty" json:"oauth_scopes,omitempty"`

	AWSAccessKeyID     string `toml:"aws_access_key_id,omitempty" json:"aws_access_key_id,omitempty"`
	AWSSecretAccessKey string `toml:"aws_secret_access_key,omitempty" json:"aws_secret_access_key,omitempty"`
	AWSSessionToken    string `toml:"aws_session_token,omitempty" json:"aws_session_token,omitempty"`
	AWSRegion          string `toml:"aws_region,omitempty" json:"aws_region,omitempty"`
	AWSService         string `toml:"aws_service,omitempty" json:"aws_service,omitempty"`
}

// Scheme is a way to send a credential.
type Scheme string

// The schemes.
const (
	NoAuth Scheme = ""
	Bearer Scheme = "bearer"
	Header Scheme = "header"
	Basic  Scheme = "basic"
	Query  Scheme = "query"
	OAuth2 Scheme = "oauth2"
	SigV4  Scheme = "sigv4"
)

// An authKey is one key of a scheme.
type authKey struct {
	name   string
	scheme Scheme
	value  *string
	// secret is set if the value is a secret's name.
	secret, required bool
}

func (a *Auth) keys() []authKey {
	const (
		secret   = true
		plain    = false
		required = true
		optional = false
	)
	scopes := strings.Join(a.OAuthScopes, " ")
	return []authKey{
		{"auth_bearer", Bearer, &a.AuthBearer, secret, required},
		{"auth_header", Header, &a.AuthHeader, secret, required},
		{"auth_header_name", Header, &a.AuthHeaderName, plain, required},
		{"auth_header_prefix", Header, &a.AuthHeaderPrefix, plain, optional},
		{"auth_basic", Basic, &a.AuthBasic, secret, required},
		{"auth_user", Basic, &a.AuthUser, plain, optional},
		{"auth_query", Query, &a.AuthQuery, secret, required},
		{"auth_query_name", Query, &a.AuthQueryName, plain, required},
		{"oauth_client_secret", OAuth2, &a.OAuthClientSecret, secret, a.OAuthRefreshToken == ""},
		{"oauth_refresh_token", OAuth2, &a.OAuthRefreshToken, secret, optional},
		{"oauth_client_id", OAuth2, &a.OAuthClientID, plain, required},
		{"oauth_token_url", OAuth2, &a.OAuthTokenURL, plain, required},
		{"oauth_scopes", OAuth2, &scopes, plain, optional},
		{"aws_access_key_id", SigV4, &a.AWSAccessKeyID, secret, required},
		{"aws_secret_access_key", SigV4, &a.AWSSecretAccessKey, secret, required},
		{"aws_session_token", SigV4, &a.AWSSessionToken, secret, optional},
		{"aws_region", SigV4, &a.AWSRegion, plain, required},
		{"aws_service", SigV4, &a.AWSService, plain, required},
	}
}

// loadAuth finds the preset's scheme from the keys that are set, and checks them.
func (p *Rules) loadAuth() error {
	prefix := cleanPrefix(p.AuthHeaderPrefix) // It is read first, since loadAuthKey trims each value.
	for _, key := range p.keys() {
		if err := p.loadAuthKey(key); err != nil {
			return preset.AtKey(key.name, err)
		}
	}
	for _, key := range p.keys() {
		if key.scheme == p.scheme && key.required && *key.value == "" {
			return tomlfile.Errorf(key.name, "is needed for %s authentication", p.scheme)
		}
	}
	p.AuthHeaderPrefix = prefix
	p.AuthHeaderName = cleanHeader(p.AuthHeaderName)
	switch {
	case p.scheme == Header && (!httpguts.ValidHeaderFieldName(p.AuthHeaderName) || isFraming(p.AuthHeaderName)):
		return tomlfile.Errorf("auth_header_name", "is not a header that can carry a credential")
	case strings.Contains(p.AuthUser, ":"):
		return tomlfile.Errorf("auth_user", `cannot have a ":"; the password goes in the secret`)
	case p.scheme == OAuth2:
		tokenURL, err := parseBase(p.OAuthTokenURL)
		if err != nil {
			return preset.AtKey("oauth_token_url", err)
		}
		p.tokenURL = tokenURL
	}
	return nil
}

func (p *Rules) loadAuthKey(key authKey) error {
	value := strings.TrimSpace(*key.value)
	*key.value = value
	if value == "" {
		return nil
	}
	if p.scheme != NoAuth && p.scheme != key.scheme {
		return fmt.Errorf("a preset has one way to authenticate, and this one already uses %s", p.scheme)
	}
	p.scheme = key.scheme
	if strings.ContainsFunc(value, unicode.IsControl) {
		return errors.New("has a control character")
	}
	if key.secret {
		if err := preset.CheckName(value); err != nil {
			return err
		}
		p.secrets = append(p.secrets, value)
	}
	return nil
}

// cleanPrefix gives a prefix that ends in a letter a space: "token" means "token ", and "key=" means just that.
func cleanPrefix(prefix string) string {
	prefix = strings.TrimLeft(prefix, " ")
	last, _ := utf8.DecodeLastRuneInString(prefix)
	if unicode.IsLetter(last) {
		return prefix + " "
	}
	return prefix
}

func (p *Rules) loadFixedHeaders() (err error) {
	if p.Headers, err = p.cleanHeaderTable(p.Headers); err != nil {
		return preset.AtKey("headers", err)
	}
	if p.DefaultHeaders, err = p.cleanHeaderTable(p.DefaultHeaders); err != nil {
		return preset.AtKey("default_headers", err)
	}
	for name := range p.DefaultHeaders {
		if p.ownsHeader(name) || isListed(routingHeaders, name) {
			return tomlfile.Errorf("default_headers", "%s is fixed, or is not one that a caller may set", name)
		}
	}
	return nil
}

// cleanHeaderTable returns a table of headers with lower-case names. It refuses those that no preset may give a value.
func (p *Rules) cleanHeaderTable(written map[string]string) (map[string]string, error) {
	table := map[string]string{}
	for _, spelling := range slices.Sorted(maps.Keys(written)) {
		name := cleanHeader(spelling)
		value := strings.TrimSpace(written[spelling])
		_, twice := table[name]
		switch {
		case !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value):
			return nil, errors.New("an entry is not a header's name and value")
		case twice:
			return nil, fmt.Errorf("%s is given twice", name)
		case isFraming(name) || name == "content-type":
			return nil, fmt.Errorf("%s cannot be fixed; it belongs to each request", name)
		case name == p.AuthHeaderName || isListed(credentialHeaders, name):
			return nil, fmt.Errorf("%s carries a credential, which belongs in a secret; use auth_header", name)
		}
		table[name] = value
	}
	return table, nil
}

// ownsHeader reports whether Warden sets this header, so that an agent may not.
func (p *Rules) ownsHeader(name string) bool {
	for fixed := range p.Headers {
		if isSameHeader(fixed, name) {
			return true
		}
	}
	return p.AuthHeaderName != "" && isSameHeader(p.AuthHeaderName, name)
}

// ownsField reports whether a query or form field of this name could stand in for the credential, or under SigV4
// for a header that the preset does not list.
func (p *Rules) ownsField(name string) bool {
	return p.isCredentialField(name) || p.scheme == SigV4 && strings.HasPrefix(fieldName(name), "x_amz_")
}

// presigningFields make up a signature in an address, and mean nothing else.
var presigningFields = []string{
	"awsaccesskeyid", "x_amz_algorithm", "x_amz_content_sha256", "x_amz_credential", "x_amz_date", "x_amz_expires",
	"x_amz_security_token", "x_amz_signature", "x_amz_signedheaders",
}

// isCredentialField reports whether a query field holds what Warden sends anew.
func (p *Rules) isCredentialField(name string) bool {
	name = fieldName(name)
	return p.scheme == Query && name == fieldName(p.AuthQueryName) ||
		p.scheme == SigV4 && slices.Contains(presigningFields, name)
}
