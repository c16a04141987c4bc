package httpapi

import (
	"cmp"
	"slices"
	"strings"

	"github.com/warden/warden/preset"
	"github.com/warden/warden/preset/tomlfile"
)

// limitKeys are what rules_within may name.
var limitKeys = []string{"allowed_methods", "allowed_paths"}

func (p *Rules) loadRulesWithin() error {
	for _, key := range preset.TrimAll(p.RulesWithin) {
		if !slices.Contains(limitKeys, key) {
			return tomlfile.Errorf("rules_within", "may name only %s", strings.Join(limitKeys, " and "))
		}
	}
	if p.limitsPaths() && len(p.AllowedPaths) == 0 {
		return tomlfile.Errorf("rules_within", "names allowed_paths, which the preset does not have")
	}
	return nil
}

func (p *Rules) limitsPaths() bool { return slices.Contains(p.RulesWithin, "allowed_paths") }

// isBeyondMethods reports whether rules_within keeps every rule from admitting method.
func (p *Rules) isBeyondMethods(method string) bool {
	return slices.Contains(p.RulesWithin, "allowed_methods") && !slices.Contains(p.AllowedMethods, method)
}

// isBeyondPaths leaves GraphQL to denied_paths, since its path says nothing of what it reaches.
func (p *Rules) isBeyondPaths(g *Grant) bool {
	if !p.limitsPaths() || g.path == p.GraphQLPath {
		return false
	}
	return !slices.ContainsFunc(p.rules, func(r rule) bool { return r.isAllowedPath() && g.fits(r.path) })
}

// checkRulesWithin returns nil unless rules_within keeps the rules from admitting g.
func (p *Rules) checkRulesWithin(g *Grant) *preset.Refusal {
	switch {
	case p.isBeyondMethods(g.decidedAs):
		return MethodNotAllowed.Refuse("preset %s is limited to %s",
			preset.Loggable(p.name), preset.Loggable(preset.Brief(p.AllowedMethods)))
	case p.isBeyondPaths(g):
		return PathNotAllowed.Refuse("preset %s does not allow %s; it is limited to %s",
			preset.Loggable(p.name), g.path, preset.Loggable(p.closest(readableAll(p.AllowedPaths), g.path)))
	default:
		return nil
	}
}

func (r *rule) isAllowedPath() bool { return r.number == 0 && r.entry == 0 && !r.graphQL }

func (p *Rules) describeRulesWithin() []string {
	if len(p.RulesWithin) == 0 {
		return nil
	}
	const advice = "To let them apply beside that, remove rules_within with `warden preset edit`."
	return []string{"Its rules admit only what is within your " + strings.Join(p.RulesWithin, " and ") + ". " + advice}
}

// admitsCalls reports whether the rule is there for more than a denial.
func (r Rule) admitsCalls() bool { return !cmp.Or(r.Approval, preset.Prompt).Denies() }
