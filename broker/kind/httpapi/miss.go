package httpapi

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/warden/warden/preset"
)

// explainMiss tells the agent what it could have asked for. It names every method that the preset has, so that a
// preset which can write is never taken for one that cannot.
func (p *Rules) explainMiss(g *Grant) *preset.Refusal {
	var paths, methodsHere, otherMethods []string
	for _, r := range p.rules {
		if r.approval == preset.Deny || r.graphQL || r.leftOut {
			continue
		}
		otherMethods = append(otherMethods, r.methods...)
		if slices.Contains(r.methods, g.method) {
			paths = append(paths, r.readablePath())
		}
		if g.fits(r.path) && g.isInScope(&r) {
			methodsHere = append(methodsHere, r.methods...)
		}
	}
	otherMethods = slices.DeleteFunc(otherMethods, func(method string) bool {
		return method == g.method || slices.Contains(methodsHere, method)
	})

	var offers []string
	if len(methodsHere) > 0 {
		offers = append(offers, "on this path it allows "+preset.Brief(methodsHere))
	}
	if len(paths) > 0 {
		offers = append(offers, "for "+g.method+" it allows "+p.closest(paths, g.path))
	}
	if len(otherMethods) > 0 {
		offers = append(offers, "it has rules for "+preset.Brief(otherMethods))
	}
	if p.offersGraphQL() {
		offers = append(offers, p.describeGraphQL())
	}
	if len(offers) == 0 {
		offers = append(offers, "it allows nothing")
	}
	if p.Scope != "" {
		offers = append(offers, "it has the scope "+p.Scope)
	}

	code := PathNotAllowed
	takesGraphQL := p.offersGraphQL() && (g.method == "GET" || g.method == "POST")
	if len(methodsHere) > 0 || len(paths) == 0 && !takesGraphQL {
		code = MethodNotAllowed
	}
	refusal := code.Refuse("preset %s does not allow %s on %s; %s",
		p.name, g.method, g.path, strings.Join(offers, "; "))
	return p.withFix(refusal.LoggedAs("no rule of preset %s allows this method and path", p.name), g)
}

func (p *Rules) describeGraphQL() string {
	if len(p.GraphQLMutations) == 0 {
		return "it takes GraphQL queries at " + p.GraphQLPath
	}
	return "it takes GraphQL queries and some mutations at " + p.GraphQLPath
}

// refuseMutation explains a mutation that is not listed, and says how the agent can go on.
func (p *Rules) refuseMutation(name string) *preset.Refusal {
	refusal := GraphQLNotAllowed.Refuse("preset %s does not allow mutation %.80s; %s; "+
		"if you need it, ask the user to do it, or to add it to the preset's graphql_mutations",
		p.name, name, p.describeMutations())
	return refusal.LoggedAs("preset %s does not allow mutation %.80s", p.name, name)
}

// describeMutations says what the agent can do in place of a mutation that is not listed.
func (p *Rules) describeMutations() string {
	switch {
	case len(p.GraphQLMutations) > 0:
		return "it allows " + p.listSome(slices.Sorted(slices.Values(p.GraphQLMutations)))
	case p.writes():
		return "it allows no mutation, but has rules for writes on other paths (see list_presets)"
	default:
		return "it allows no mutation"
	}
}

// closest lists patterns, first those that share most words with path.
func (p *Rules) closest(patterns []string, path string) string {
	wanted := words(path)
	patterns = slices.Compact(slices.Sorted(slices.Values(patterns)))
	likeness := map[string]int{}
	for _, pattern := range patterns {
		has := words(pattern)
		// The first word counts twice, since it says what a path is about.
		if len(has) > 0 && len(wanted) > 0 && has[0] == wanted[0] {
			likeness[pattern]++
		}
		for _, word := range wanted {
			if slices.Contains(has, word) {
				likeness[pattern]++
			}
		}
	}
	slices.SortStableFunc(patterns, func(a, b string) int { return likeness[b] - likeness[a] })
	return p.listSome(patterns)
}

// listSome lists as many of items as a short answer holds, and says where the rest are. There must be at least one.
func (p *Rules) listSome(items []string) string {
	const mostBytes = 400
	list := items[0]
	for i, item := range items[1:] {
		if len(list)+len(item) > mostBytes {
			return fmt.Sprintf("%s and %d more (see list_presets with name %s)", list, len(items)-1-i, p.name)
		}
		list += ", " + item
	}
	return list
}

// words returns the first runs of letters in text.
func words(text string) []string {
	const most = 64
	all := strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) })
	return all[:min(len(all), most)]
}
