package httpapi

import (
	"slices"

	"github.com/warden/warden/preset"
)

// denyGraphQL adds a template's GraphQL path to denied_paths, if the user has limited its other paths and has not asked
// for GraphQL. A query reaches all that those paths do, and so would get round the limit.
func (p *Rules) denyGraphQL(given []preset.Setting) []preset.Setting {
	gives := func(key string) bool {
		return slices.ContainsFunc(given, func(s preset.Setting) bool { return s.Key == key })
	}
	hasBoth := p.GraphQLPath != "" && len(p.AllowedPaths) > 0
	limitsPaths := gives("allowed_paths") || gives("denied_paths")
	if !hasBoth || !limitsPaths || gives("graphql_path") {
		return given
	}
	denied := p.DeniedPaths
	for _, setting := range given {
		if setting.Key == "denied_paths" {
			denied, _ = setting.Value.([]string)
		}
	}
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
