package preset

import (
	"slices"
	"strings"
)

// WindowScope says, in words for a person, which calls a window that is opened on this one covers.
// Two calls on one preset share a window only if their scopes are equal, so the label is the rule.
func (g *Grant) WindowScope() string {
	if g.read {
		return "reads"
	}
	if g.path == g.preset.GraphQLPath {
		return g.mutationScope()
	}
	matched, ok := g.rule.(*rule)
	if !ok || g.preset.Open() || g.resemblesEarlierRule(matched) {
		// The user wrote no pattern with this path in mind.
		return g.method + " to " + g.path
	}
	verb := g.method
	if matched.query != nil {
		verb += " (" + matched.describeQuery() + ")"
	}
	switch {
	case matched.path.regex == nil:
		return verb + " to " + g.path
	case matched.path.source == everyPath:
		return verb + " to any path"
	default:
		return verb + " to paths that match " + matched.path.source
	}
}

// resemblesEarlierRule finds a call such as POST /Payouts/, which an upstream may
// take for that of a narrow rule, and which must not use a wide rule's window.
func (g *Grant) resemblesEarlierRule(matched *rule) bool {
	for i := range g.preset.rules {
		earlier := &g.preset.rules[i]
		if earlier == matched {
			break
		}
		nearMiss := earlier.path.resembles(g.path) && !earlier.path.matches(g.path)
		if nearMiss && slices.Contains(earlier.methods, g.method) {
			return true
		}
	}
	return false
}

func (g *Grant) mutationScope() string {
	names := g.mutationNames()
	if len(names) == 1 {
		return "GraphQL mutation " + names[0]
	}
	return "GraphQL mutations " + strings.Join(names, " + ")
}
