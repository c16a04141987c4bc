package httpapi

import (
	"errors"
	"slices"
	"strings"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

// fitTemplate implements kind.Kind.FitTemplate. It sees to it that a flag which reads as a limit is one.
func fitTemplate(template kind.Rules, given []preset.Setting) ([]preset.Setting, error) {
	p, _ := template.(*Rules) // A kind is given only its own rules.
	if hasSetting(given, "push_refs") && !hasSetting(given, "allowed_methods") && !p.mayTakePushes() {
		return nil, errors.New("--push-refs limits only git pushes, and this template has no rule for one; " +
			"use it with a -git template")
	}
	given = p.keepGuards(slices.Clone(given))
	given = p.limitRules(given)
	given = p.denyGraphQL(given)
	given = p.dropUnusedNoWindow(given)
	return p.moveService(given), nil
}

func (p *Rules) mayTakePushes() bool {
	return slices.ContainsFunc(p.rules, func(r rule) bool {
		return slices.Contains(r.methods, "POST") && (r.isForGit() || r.path.Matches("/owner/name.git"+pushPath))
	})
}

// listIn returns the list that given has for key, or else fallback.
func listIn(given []preset.Setting, key string, fallback []string) []string {
	for _, setting := range slices.Backward(given) {
		if setting.Key == key {
			list, _ := setting.Value.([]string)
			return list
		}
	}
	return fallback
}

// dropUnusedNoWindow takes the template's entries for mutations that the user has left out off graphql_no_window,
// where they would be a fault.
func (p *Rules) dropUnusedNoWindow(given []preset.Setting) []preset.Setting {
	mutations := listIn(given, "graphql_mutations", p.GraphQLMutations)
	all := listIn(given, "graphql_no_window", p.GraphQLNoWindow)
	used := slices.DeleteFunc(slices.Clone(all), func(name string) bool {
		return slices.Contains(p.GraphQLNoWindow, name) && !slices.Contains(mutations, name)
	})
	if len(used) == len(all) {
		return given
	}
	return append(given, preset.Setting{Key: "graphql_no_window", Value: used})
}

func hasSetting(given []preset.Setting, key string) bool {
	return slices.ContainsFunc(given, func(s preset.Setting) bool { return s.Key == key })
}

// keepGuards adds the template's denials and masks to the user's, since to name one more must not lift the others.
func (p *Rules) keepGuards(given []preset.Setting) []preset.Setting {
	guards := map[string][]string{
		"denied_paths":          p.DeniedPaths,
		"denied_query":          p.DeniedQuery,
		"hidden_fields":         p.HiddenFields,
		"graphql_denied_fields": p.GraphQLDeniedFields,
		"graphql_hidden_fields": p.GraphQLHiddenFields,
		"graphql_no_window":     p.GraphQLNoWindow,
	}
	for i, setting := range given {
		own, _ := setting.Value.([]string)
		if len(own) == 0 || len(guards[setting.Key]) == 0 {
			continue
		}
		all := slices.Clone(guards[setting.Key])
		for _, item := range own {
			if !slices.Contains(all, item) {
				all = append(all, item)
			}
		}
		given[i].Value = all
	}
	return given
}

// limitRules holds the template's rules and mutations to the methods and paths that the user gave.
func (p *Rules) limitRules(given []preset.Setting) []preset.Setting {
	hasRules := len(p.GraphQLMutations) > 0 || slices.ContainsFunc(p.Rules, Rule.admitsCalls)
	var limits []string
	for _, key := range limitKeys {
		if hasSetting(given, key) || slices.Contains(p.RulesWithin, key) {
			limits = append(limits, key)
		}
	}
	if !hasRules || len(limits) == 0 {
		return given
	}
	return append(given, preset.Setting{Key: "rules_within", Value: limits})
}

// denyGraphQL adds a template's GraphQL path to denied_paths, if the user has limited its other paths and has not asked
// for GraphQL. A query reaches all that those paths do, and so would get round the limit.
func (p *Rules) denyGraphQL(given []preset.Setting) []preset.Setting {
	hasOtherPaths := len(p.AllowedPaths) > 0
	limitsPaths := hasSetting(given, "allowed_paths") || hasOtherPaths && hasSetting(given, "denied_paths")
	asksForGraphQL := hasSetting(given, "graphql_path") ||
		slices.Contains(listIn(given, "allowed_paths", nil), p.GraphQLPath)
	if p.GraphQLPath == "" || !limitsPaths || asksForGraphQL {
		return given
	}
	denied := listIn(given, "denied_paths", p.DeniedPaths)
	if slices.Contains(denied, p.GraphQLPath) {
		return given
	}
	return append(given, preset.Setting{Key: "denied_paths", Value: slices.Concat(denied, []string{p.GraphQLPath})})
}

func (p *Rules) describeDeniedGraphQL() []string {
	if p.GraphQLPath == "" || !slices.Contains(p.DeniedPaths, p.GraphQLPath) {
		return nil
	}
	return []string{"GraphQL would get round its paths, so denied_paths has " + p.GraphQLPath + "."}
}

// moveService moves a template to a self-hosted copy of its service, which shares no origin with the public one, but
// has its API under the same path. It also lets a fixed header take the place of the template's default.
func (p *Rules) moveService(given []preset.Setting) []preset.Setting {
	apiPath := p.base.Path
	var removed []preset.Setting
	for i, setting := range given {
		if name, isFixed := strings.CutPrefix(setting.Key, "headers."); isFixed {
			removed = append(removed, preset.Setting{Key: "default_headers." + name})
		}
		isBaseURL := setting.Key == "base_url"
		isEnvBaseURL := strings.HasPrefix(setting.Key, "env.") && strings.HasSuffix(setting.Key, ".base_url")
		if !isBaseURL && !isEnvBaseURL {
			continue
		}
		address, _ := setting.Value.(string)
		address = strings.TrimRight(strings.TrimSpace(address), "/")
		address = strings.TrimSuffix(address, apiPath) + apiPath
		given[i].Value = address
		if isBaseURL && address != p.BaseURL {
			removed = append(removed, preset.Setting{Key: "service_origins"})
		}
	}
	return append(removed, given...)
}
