package preset

import (
	"cmp"
	"slices"
	"time"
)

// Summary is what an agent is told about a preset. It has no place for a secret's name.
type Summary struct {
	Name                string              `json:"name"`
	Description         string              `json:"description,omitempty"`
	Unavailable         string              `json:"unavailable,omitempty"`
	BaseURL             string              `json:"base_url"`
	DefaultEnv          string              `json:"default_env,omitempty"`
	Envs                map[string]Override `json:"envs,omitempty"`
	DeniedPaths         []string            `json:"denied_paths,omitempty"`
	DeniedQuery         []string            `json:"denied_query,omitempty"`
	Rules               []Rule              `json:"rules,omitempty"`
	AllowedMethods      []string            `json:"allowed_methods,omitempty"`
	AllowedPaths        []string            `json:"allowed_paths,omitempty"`
	GraphQLPath         string              `json:"graphql_path,omitempty"`
	GraphQLMutations    []string            `json:"graphql_mutations,omitempty"`
	GraphQLDeniedFields []string            `json:"graphql_denied_fields,omitempty"`
	ResponseFields      []string            `json:"response_fields,omitempty"`
	Approval            Approval            `json:"approval"`
	Always              []AlwaysSummary     `json:"never_asks,omitempty"`
	AllowedHeaders      []string            `json:"allowed_headers,omitempty"`
	Window              int                 `json:"window_seconds,omitzero"`
	RateLimit           int                 `json:"rate_limit_per_minute,omitzero"`
	Expires             time.Time           `json:"expires,omitzero"`
}

// AlwaysSummary is what an agent is told about an always-allowed read. It has no
// place for the digest, against which one agent could test guesses at another's query.
type AlwaysSummary struct {
	Method string `json:"method"`
	Path   string `json:"path"`
	Env    string `json:"env,omitempty"`
	Only   string `json:"only"`
}

func (p *Preset) summariseAlways() []AlwaysSummary {
	var all []AlwaysSummary
	for _, entry := range p.Always {
		summary := AlwaysSummary{Method: entry.Method, Path: entry.Path, Env: entry.Env}
		switch {
		case entry.Digest != "":
			summary.Only = "exactly as it was approved"
		case entry.Path != p.GraphQLPath:
			summary.Only = "with no query or body"
		default:
			continue // it covers nothing
		}
		if !slices.Contains(all, summary) {
			all = append(all, summary)
		}
	}
	return all
}

// Summary describes the preset with its defaults filled in.
func (p *Preset) Summary() Summary {
	s := Summary{
		Name: p.Name, Description: p.Description, BaseURL: p.BaseURL, Envs: p.Overrides,
		DeniedPaths: p.DeniedPaths, DeniedQuery: p.DeniedQuery, AllowedPaths: p.AllowedPaths, AllowedHeaders: p.AllowedHeaders,
		Approval: p.Approval, Always: p.summariseAlways(), Window: p.Window, RateLimit: p.RateLimit, Expires: p.Expires,
		GraphQLPath: p.GraphQLPath, GraphQLMutations: p.GraphQLMutations, GraphQLDeniedFields: p.GraphQLDeniedFields, ResponseFields: p.ResponseFields,
	}
	if p.Open() {
		s.AllowedPaths = []string{everyPath}
	}
	if len(s.AllowedPaths) > 0 {
		s.AllowedMethods = p.AllowedMethods
	}
	for _, r := range p.Rules {
		r.Approval = cmp.Or(r.Approval, p.Approval)
		s.Rules = append(s.Rules, r)
	}
	return s
}
