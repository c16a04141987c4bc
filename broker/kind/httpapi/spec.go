package httpapi

import "github.com/warden/warden/preset"

// spec is the kind's keys, as a file states them. Its JSON is part of what a person confirms, so a new field must be
// left out when it is unset.
type spec struct {
	BaseURL        string   `toml:"base_url" json:"base_url"`
	ServiceOrigins []string `toml:"service_origins,omitempty" json:"service_origins,omitempty"`
	// Scope is the owner or repository that the rules are narrowed to.
	Scope string `toml:"scope,omitempty" json:"scope,omitempty"`

	Auth
	TokenEnv  []string `toml:"token_env,omitempty" json:"token_env,omitempty"`
	ServerEnv []string `toml:"server_env,omitempty" json:"server_env,omitempty"`

	AllowedMethods []string `toml:"allowed_methods" json:"allowed_methods"`
	AllowedPaths   []string `toml:"allowed_paths,omitempty" json:"allowed_paths,omitempty"`
	// RulesWithin names those of the two keys above that limit the rules too.
	RulesWithin    []string `toml:"rules_within,omitempty" json:"rules_within,omitempty"`
	DeniedPaths    []string `toml:"denied_paths,omitempty" json:"denied_paths,omitempty"`
	PublicPaths    []string `toml:"public_paths,omitempty" json:"public_paths,omitempty"`
	PushRefs       []string `toml:"push_refs,omitempty" json:"push_refs,omitempty"`
	AllowedHeaders []string `toml:"allowed_headers,omitempty" json:"allowed_headers,omitempty"`
	DeniedQuery    []string `toml:"denied_query,omitempty" json:"denied_query,omitempty"`
	HiddenFields   []string `toml:"hidden_fields,omitempty" json:"hidden_fields,omitempty"`
	DownloadHosts  []string `toml:"download_hosts,omitempty" json:"download_hosts,omitempty"`
	ResponseFields []string `toml:"response_fields,omitempty" json:"response_fields,omitempty"`

	// AutoBeforePush lets a program make unasked the reads that git needs before it can say what it pushes.
	AutoBeforePush bool `toml:"auto_before_push,omitempty" json:"auto_before_push,omitzero"`

	GraphQLPath         string   `toml:"graphql_path,omitempty" json:"graphql_path,omitempty"`
	GraphQLMutations    []string `toml:"graphql_mutations,omitempty" json:"graphql_mutations,omitempty"`
	GraphQLDeniedFields []string `toml:"graphql_denied_fields,omitempty" json:"graphql_denied_fields,omitempty"`
	GraphQLHiddenFields []string `toml:"graphql_hidden_fields,omitempty" json:"graphql_hidden_fields,omitempty"`
	GraphQLNoWindow     []string `toml:"graphql_no_window,omitempty" json:"graphql_no_window,omitempty"`

	MaxDownloadBytes int `toml:"max_download_bytes,omitzero" json:"max_download_bytes,omitzero"`

	Headers map[string]string `toml:"headers,omitempty" json:"headers,omitempty"`
	// DefaultHeaders are sent unless the caller gives a value of its own.
	DefaultHeaders map[string]string `toml:"default_headers,omitempty" json:"default_headers,omitempty"`
	// GraphQLSentences say in plain words what each mutation does.
	GraphQLSentences map[string]string `toml:"graphql_sentences,omitempty" json:"graphql_sentences,omitempty"`

	Hide []Hide `toml:"hide,omitempty" json:"hide,omitempty"`

	Rules []Rule `toml:"rule,omitempty" json:"rules,omitempty"`
	// Allowed are the calls that the user has added one by one.
	Allowed []Allowed `toml:"allow,omitempty" json:"allow,omitempty"`
}

// Rule admits some calls under an approval of its own.
type Rule struct {
	Methods []string `toml:"methods" json:"methods"`
	Path    string   `toml:"path" json:"path"`
	// Approval is the preset's when unset.
	Approval preset.Approval `toml:"approval,omitempty" json:"approval,omitempty"`
	// Read marks calls that change nothing, whatever their method.
	Read bool `toml:"read,omitempty" json:"read,omitzero"`
	// NoWindow marks calls that open no window, and that none covers.
	NoWindow bool `toml:"no_window,omitempty" json:"no_window,omitzero"`
	// Sentence says in plain words what such a call does. "{name}" stands for the path's group of that name.
	Sentence string `toml:"sentence,omitempty" json:"sentence,omitempty"`
	// AnyScope marks calls that reach no repository, and so stay admitted when the preset has a scope.
	AnyScope bool `toml:"any_scope,omitempty" json:"any_scope,omitzero"`
	// Query maps each allowed key to a pattern for its values. Nil allows any query.
	Query map[string]string `toml:"query" json:"query,omitzero"`
}

// confirmedOrder is the order of the JSON that a preset's digest is taken over. Users' homes hold such digests, so no
// key may ever move.
var confirmedOrder = []string{
	"version", "type", "description", "base_url", "service_origins",
	"auth_bearer", "auth_header", "auth_header_name", "auth_header_prefix", "auth_basic", "auth_user",
	"auth_query", "auth_query_name",
	"oauth_client_secret", "oauth_refresh_token", "oauth_client_id", "oauth_token_url", "oauth_scopes",
	"aws_access_key_id", "aws_secret_access_key", "aws_session_token", "aws_region", "aws_service", "token_env",
	"allowed_methods", "allowed_paths", "denied_paths", "allowed_headers", "denied_query", "hidden_fields",
	"download_hosts", "response_fields", "graphql_path", "graphql_mutations", "graphql_denied_fields",
	"approval", "window", "rate_limit", "expires", "max_response_bytes", "max_download_bytes", "timeout",
	"headers", "default_headers", "env", "rules", "always",
}
