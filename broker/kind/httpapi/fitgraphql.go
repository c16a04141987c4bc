package httpapi

import (
	"slices"
	"strings"

	"github.com/warden/warden/preset"
)

// withoutGraphQL returns the settings that take GraphQL out of a template, if the user has limited its paths and said
// nothing of GraphQL. A query reaches all that the paths do, and so would get round their limit.
func (p *Rules) withoutGraphQL(given []preset.Setting) []preset.Setting {
	limitsPaths := slices.ContainsFunc(given, func(s preset.Setting) bool {
		return s.Key == "allowed_paths" || s.Key == "denied_paths"
	})
	wantsGraphQL := slices.ContainsFunc(given, func(s preset.Setting) bool { return strings.HasPrefix(s.Key, "graphql_") })
	if !limitsPaths || wantsGraphQL || p.GraphQLPath == "" || len(p.AllowedPaths) == 0 {
		return nil
	}
	removed := []preset.Setting{{Key: "graphql_sentences"}}
	for _, key := range keys {
		if strings.HasPrefix(key.Name, "graphql_") {
			removed = append(removed, preset.Setting{Key: key.Name})
		}
	}
	return removed
}
