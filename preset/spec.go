package preset

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Version is the preset format that this release reads and writes.
const Version = 1

// Spec is a preset as its file states it. Its JSON form is what a person
// confirms, so a new field must be omitted when unset, and none may move.
type Spec struct {
	Version        int      `toml:"version" json:"version"`
	Type           string   `toml:"type" json:"type"`
	Description    string   `toml:"description,omitempty" json:"description,omitempty"`
	BaseURL        string   `toml:"base_url" json:"base_url"`
	ServiceOrigins []string `toml:"service_origins,omitempty" json:"service_origins,omitempty"`

	Auth
	TokenEnv []string `toml:"token_env,omitempty" json:"token_env,omitempty"`

	AllowedMethods []string `toml:"allowed_methods" json:"allowed_methods"`
	AllowedPaths   []string `toml:"allowed_paths,omitempty" json:"allowed_paths,omitempty"`
	DeniedPaths    []string `toml:"denied_paths,omitempty" json:"denied_paths,omitempty"`
	AllowedHeaders []string `toml:"allowed_headers,omitempty" json:"allowed_headers,omitempty"`
	DeniedQuery    []string `toml:"denied_query,omitempty" json:"denied_query,omitempty"`
	HiddenFields   []string `toml:"hidden_fields,omitempty" json:"hidden_fields,omitempty"`
	DownloadHosts  []string `toml:"download_hosts,omitempty" json:"download_hosts,omitempty"`
	ResponseFields []string `toml:"response_fields,omitempty" json:"response_fields,omitempty"`

	GraphQLPath         string   `toml:"graphql_path,omitempty" json:"graphql_path,omitempty"`
	GraphQLMutations    []string `toml:"graphql_mutations,omitempty" json:"graphql_mutations,omitempty"`
	GraphQLDeniedFields []string `toml:"graphql_denied_fields,omitempty" json:"graphql_denied_fields,omitempty"`

	Approval  Approval  `toml:"approval" json:"approval"`
	Window    int       `toml:"window,omitzero" json:"window,omitzero"`
	RateLimit int       `toml:"rate_limit,omitzero" json:"rate_limit,omitzero"`
	Expires   time.Time `toml:"expires,omitempty" json:"expires,omitzero"`

	MaxResponseBytes int `toml:"max_response_bytes,omitzero" json:"max_response_bytes,omitzero"`
	MaxDownloadBytes int `toml:"max_download_bytes,omitzero" json:"max_download_bytes,omitzero"`
	Timeout          int `toml:"timeout,omitzero" json:"timeout,omitzero"`

	Headers map[string]string `toml:"headers,omitempty" json:"headers,omitempty"`
	// DefaultHeaders are sent unless the caller gives a value of its own.
	DefaultHeaders map[string]string `toml:"default_headers,omitempty" json:"default_headers,omitempty"`

	Overrides map[string]Override `toml:"env,omitempty" json:"env,omitempty"`
	Rules     []Rule              `toml:"rule,omitempty" json:"rules,omitempty"`
	Always    []Always            `toml:"always,omitempty" json:"always,omitempty"`
}

// Rule admits some calls under an approval of its own.
type Rule struct {
	Methods []string `toml:"methods" json:"methods"`
	Path    string   `toml:"path" json:"path"`
	// Approval is the preset's when unset.
	Approval Approval `toml:"approval,omitempty" json:"approval,omitempty"`
	// Read marks calls that change nothing, whatever their method.
	Read bool `toml:"read,omitempty" json:"read,omitzero"`
	// Query maps each allowed key to a pattern for its values. Nil allows any query.
	Query map[string]string `toml:"query" json:"query,omitzero"`
}

// Approval says what an admitted call needs before it is sent.
type Approval string

// The approvals, from the most lenient. Any other value denies.
const (
	Auto   Approval = "auto"
	Prompt Approval = "prompt"
	Deny   Approval = "deny"
)

// ParseApproval reads an approval in any letter case.
func ParseApproval(text string) (Approval, error) {
	switch a := Approval(strings.ToLower(strings.TrimSpace(text))); a {
	case Auto, Prompt, Deny:
		return a, nil
	default:
		return "", fmt.Errorf("%q is not an approval; use auto, prompt or deny", text)
	}
}

func stricter(a, b Approval) Approval {
	switch {
	case a == Auto:
		return b
	case b == Auto || a == b:
		return a
	default:
		return Deny
	}
}

// TRACE would reflect the credential, and CONNECT would leave the origin.
var knownMethods = []string{
	"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "QUERY", "PURGE", "PROPFIND", "PROPPATCH", "REPORT", "MKCOL",
}

func cleanMethod(method string) string { return strings.ToUpper(strings.TrimSpace(method)) }

func cleanMethods(methods []string) ([]string, error) {
	if methods == nil {
		return []string{"GET"}, nil
	}
	if len(methods) == 0 {
		return nil, errors.New("the list is empty; name a method, or leave the key out for GET")
	}
	for i := range methods {
		if methods[i] = cleanMethod(methods[i]); !slices.Contains(knownMethods, methods[i]) {
			return nil, fmt.Errorf("%q is not one of %s", methods[i], strings.Join(knownMethods, ", "))
		}
	}
	return methods, nil
}

var (
	validName = regexp.MustCompile(`^\w[\w.-]*$`)
	longWord  = regexp.MustCompile(`[A-Za-z0-9]{20,}`)
)

// CheckName says whether name can name a preset or a secret. Names are logged
// and shown to agents, so the error does not repeat what may be a pasted token.
func CheckName(name string) error {
	if slices.ContainsFunc(longWord.FindAllString(name, -1), func(word string) bool { return strings.ContainsAny(word, "0123456789") }) {
		return errors.New("that looks like a token, not a name; give a short name, and enter the value with `warden secret add NAME`")
	}
	if len(name) > 64 || !validName.MatchString(name) {
		return errors.New(`a name is 1 to 64 letters, digits, "_", "-" or ".", and does not start with "-" or "."`)
	}
	return nil
}
