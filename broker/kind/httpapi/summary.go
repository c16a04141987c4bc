package httpapi

import (
	"cmp"
	"slices"
)

// summary is what an agent is told about a preset, beside its shared keys.
type summary struct {
	BaseURL             string          `json:"base_url"`
	Scope               string          `json:"scope,omitempty"`
	DeniedPaths         []string        `json:"denied_paths,omitempty"`
	PushRefs            []string        `json:"push_refs,omitempty"`
	DeniedQuery         []string        `json:"denied_query,omitempty"`
	Rules               []Rule          `json:"rules,omitempty"`
	RulesWithin         []string        `json:"rules_within,omitempty"`
	Allowed             []Allowed       `json:"also_allowed,omitempty"`
	AllowedMethods      []string        `json:"allowed_methods,omitempty"`
	AllowedPaths        []string        `json:"allowed_paths,omitempty"`
	GraphQLPath         string          `json:"graphql_path,omitempty"`
	GraphQLMutations    []string        `json:"graphql_mutations,omitempty"`
	GraphQLDeniedFields []string        `json:"graphql_denied_fields,omitempty"`
	ResponseFields      []string        `json:"response_fields,omitempty"`
	Always              []alwaysSummary `json:"never_asks,omitempty"`
	AllowedHeaders      []string        `json:"allowed_headers,omitempty"`
}

// alwaysSummary has no place for an entry's digest, against which one agent could test guesses at another's query.
type alwaysSummary struct {
	Method string `json:"method"`
	Path   string `json:"path"`
	Env    string `json:"env,omitempty"`
	Only   string `json:"only"`
}

// Summary implements kind.Rules.
func (p *Rules) Summary() any {
	s := summary{
		BaseURL: p.BaseURL, DeniedPaths: p.DeniedPaths, DeniedQuery: p.DeniedQuery,
		AllowedPaths: p.AllowedPaths, RulesWithin: p.RulesWithin, PushRefs: p.PushRefs,
		GraphQLPath: p.GraphQLPath, GraphQLMutations: p.GraphQLMutations, GraphQLDeniedFields: p.GraphQLDeniedFields,
		ResponseFields: p.ResponseFields, Always: p.summariseAlways(), AllowedHeaders: p.AllowedHeaders,
	}
	if p.isOpen() {
		s.AllowedPaths = []string{everyPath}
	}
	if len(s.AllowedPaths) > 0 || len(p.RulesWithin) > 0 {
		s.AllowedMethods = p.AllowedMethods
	}
	for _, r := range p.Rules {
		r.Approval = cmp.Or(r.Approval, p.approval)
		if !r.Read && !slices.ContainsFunc(r.Methods, isRead) {
			r.Approval = r.Approval.For(false)
		}
		// These are for the person and for the scope, and tell an agent nothing.
		r.Sentence = ""
		r.AnyScope = false
		s.Rules = append(s.Rules, r)
	}
	s.Allowed = p.Allowed
	p.narrow(&s)
	return s
}

func (p *Rules) summariseAlways() []alwaysSummary {
	var all []alwaysSummary
	for _, entry := range p.always {
		s := alwaysSummary{Method: entry.Verb, Path: entry.Object, Env: entry.Env}
		switch {
		case entry.Digest != "":
			s.Only = "exactly as it was approved"
		case entry.Object != p.GraphQLPath:
			s.Only = "with no query or body"
		default: // No GraphQL call is bare, so this entry covers nothing.
			continue
		}
		if !slices.Contains(all, s) {
			all = append(all, s)
		}
	}
	return all
}
