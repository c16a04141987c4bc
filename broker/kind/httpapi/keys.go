package httpapi

import (
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/gitpush"
	"github.com/warden/warden/broker/kind/reposcope"
	"github.com/warden/warden/preset"
)

func secretKey(name string, scheme Scheme, help string) preset.Key {
	return preset.Key{Name: name, Type: preset.SecretName, Choice: string(scheme), Help: help}
}

func schemeKey(name string, scheme Scheme, help string) preset.Key {
	return preset.Key{Name: name, Choice: string(scheme), Help: help}
}

func listKey(name, help string) preset.Key {
	return preset.Key{Name: name, Type: preset.List, Help: help}
}

var keys = []preset.Key{
	{
		Name: "base_url", Role: preset.Address, Help: "where calls go: https, or http on loopback",
		EnvHelp: "another base URL for one environment, as `env=URL`",
	},
	{Name: "service_origins", Type: preset.List},
	reposcope.Key,

	secretKey("auth_bearer", Bearer, "send this `secret` as a bearer token"),
	secretKey("auth_header", Header, "send this `secret` in the header --auth-header-name"),
	schemeKey("auth_header_name", Header, "such as X-Api-Key"),
	schemeKey("auth_header_prefix", Header, "what goes before the secret, such as token"),
	secretKey("auth_basic", Basic, "send this `secret` by Basic: as --auth-user's password, else as it is"),
	schemeKey("auth_user", Basic, "the user for --auth-basic"),
	secretKey("auth_query", Query, "send this `secret` as the query parameter --auth-query-name"),
	schemeKey("auth_query_name", Query, "such as api_key"),
	schemeKey("oauth_token_url", OAuth2, "get an OAuth2 access token here"),
	schemeKey("oauth_client_id", OAuth2, "the OAuth2 client's id"),
	secretKey("oauth_client_secret", OAuth2, "the `secret` that is the OAuth2 client's"),
	secretKey("oauth_refresh_token", OAuth2, "the `secret` that is a refresh token (default: use client credentials)"),
	{
		Name: "oauth_scopes", Type: preset.List, Choice: string(OAuth2),
		Help: "scopes to ask for with client credentials",
	},
	secretKey("aws_access_key_id", SigV4, "sign by SigV4; the `secret` that is the access key's id"),
	secretKey("aws_secret_access_key", SigV4, "the `secret` that is the secret access key"),
	secretKey("aws_session_token", SigV4, "the `secret` that is the session token, if any"),
	schemeKey("aws_region", SigV4, "such as eu-west-1"),
	schemeKey("aws_service", SigV4, "such as s3"),
	{
		Name: "token_env", Type: preset.List, Role: preset.Personal,
		Help: "variables that get a placeholder under warden run, such as GH_TOKEN",
	},
	listKey("server_env", "variables that get the server's address in the sandbox, such as GITLAB_HOST"),

	{Name: "headers", Type: preset.Table, Flag: "header", Shorthand: "H", Help: "a fixed header, as `'Name: value'`"},
	{
		Name: "default_headers", Type: preset.Table, Flag: "default-header",
		Help: "a header that is sent unless the caller gives it, as `'Name: value'`",
	},

	listKey("allowed_methods", "methods that the agent may use (default GET)"),
	{
		Name: "allowed_paths", Type: preset.List, Role: preset.AllowList,
		Help: "exact paths or anchored regexes (default: all, and each call asks)",
	},
	{Name: "rules_within", Type: preset.List},
	listKey("denied_paths", "paths that are refused whatever else allows them"),
	listKey("public_paths", "paths that a program may read with no credential and no question"),
	gitpush.RefsKey,
	{
		Name: "auto_before_push", Type: preset.Switch,
		Help: "let git list refs and LFS locks unasked, so that a push is one question",
	},
	listKey("allowed_headers", "further headers that the agent may set"),
	listKey("denied_query", "parameters that are refused, in a query or a body"),
	listKey("hidden_fields", "fields whose values are masked in any reply"),
	listKey("download_hosts", "hosts to which a redirect is followed, with no credential"),
	listKey("response_fields", "the only fields of a JSON body that the agent sees"),
	{
		Name: "graphql_path", Role: preset.AllowList,
		Help: "parse what goes to this path as GraphQL; queries count as reads",
	},
	listKey("graphql_mutations", "the mutations that are allowed"),
	listKey("graphql_denied_fields", "fields that are refused anywhere in a document"),
	listKey("graphql_hidden_fields", "fields whose values are masked when a document selects them"),
	listKey("graphql_no_window", "mutations that ask each time"),
	{Name: "max_download_bytes", Type: preset.Number, Help: "the largest decoded response (default 10485760)"},
	{Name: "graphql_sentences"},
	{Name: "hide"},
	{Name: "rule"},
	{Name: kind.AllowTable},
}
