package preset

import (
	"cmp"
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
	Always              []Always            `json:"never_asks,omitempty"`
	AllowedHeaders      []string            `json:"allowed_headers,omitempty"`
	Window              int                 `json:"window_seconds,omitzero"`
	RateLimit           int                 `json:"rate_limit_per_minute,omitzero"`
	Expires             time.Time           `json:"expires,omitzero"`
}

// Summary describes the preset with its defaults filled in.
func (p *Preset) Summary() Summary {
	s := Summary{
		Name: p.Name, Description: p.Description, BaseURL: p.BaseURL, Envs: p.Overrides,
		DeniedPaths: p.DeniedPaths, DeniedQuery: p.DeniedQuery, AllowedPaths: p.AllowedPaths, AllowedHeaders: p.AllowedHeaders,
		Approval: p.Approval, Always: p.Always, Window: p.Window, RateLimit: p.RateLimit, Expires: p.Expires,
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
