package httpapi

import (
	"slices"
	"strings"
)

// windowScope says, in words for a person, which calls a window that is opened on this one covers.
// Two calls on one preset share a window only if their scopes are equal, so the label is the rule.
// It is empty if no window may cover the call.
func (g *Grant) windowScope() string {
	if g.barsWindows() {
		return ""
	}
	// A window on reads may have been open before this entry was added.
	if g.rule.entry > 0 {
		return g.method + " to " + g.path
	}
	if g.read {
		return "reads"
	}
	if g.path == g.rules.GraphQLPath {
		return g.mutationScope()
	}
	if g.rules.isOpen() || g.resemblesEarlierRule(g.rule) {
		// The user wrote no pattern with this path in mind.
		return g.method + " to " + g.path
	}
	return g.ruleScope()
}

// ruleScope is that of all the calls with this method that the rule admits.
func (g *Grant) ruleScope() string {
	matched := g.rule
	verb := g.method
	if matched.query != nil {
		verb += " (" + matched.describeQuery() + ")"
	}
	switch {
	case matched.path.IsExact():
		return verb + " to " + g.path
	case matched.path.String() == everyPath:
		return verb + " to any path"
	default:
		return verb + " to paths that match " + matched.path.String()
	}
}

// barsWindows reports whether the call is under a no_window rule, or only just misses an earlier one.
func (g *Grant) barsWindows() bool {
	for i := range g.rules.rules {
		r := &g.rules.rules[i]
		if r == g.rule {
			return r.noWindow
		}
		if r.noWindow && r.resembles(g.decidedAs, g.path) {
			return true
		}
	}
	return false
}

// resemblesEarlierRule finds a call such as POST /Payouts/, which an upstream may
// take for that of a narrow rule, and which must not use a wide rule's window.
func (g *Grant) resemblesEarlierRule(matched *rule) bool {
	for i := range g.rules.rules {
		earlier := &g.rules.rules[i]
		if earlier == matched {
			break
		}
		if earlier.entry > 0 || !slices.Contains(earlier.methods, g.method) {
			continue
		}
		if resembles(earlier.path, g.path) && !g.fits(earlier.path) {
			return true
		}
	}
	return false
}

func (g *Grant) mutationScope() string {
	names := g.mutationNames()
	if slices.ContainsFunc(names, func(name string) bool { return slices.Contains(g.rules.GraphQLNoWindow, name) }) {
		return ""
	}
	if len(names) == 1 {
		return "GraphQL mutation " + names[0]
	}
	return "GraphQL mutations " + strings.Join(names, " + ")
}
