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
		offers = append(offers, "on this path it allows "+brief(methodsHere))
	}
	if len(paths) > 0 {
		offers = append(offers, "for "+g.method+" it allows "+p.closest(paths, g.path))
	}
	if len(otherMethods) > 0 {
		offers = append(offers, "it has rules for "+brief(otherMethods))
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
	refusal := code.Refuse("preset %s does not allow %s on %s; %s", p.name, g.method, g.path, strings.Join(offers, "; "))
	return p.withFix(refusal.LoggedAs("no rule of preset %s allows this method and path", p.name), g)
}

func (p *Rules) describeGraphQL() string {
	if len(p.GraphQLMutations) == 0 {
		return "it takes GraphQL queries at " + p.GraphQLPath
	}
	return "it takes GraphQL queries and some mutations at " + p.GraphQLPath
}

// describeMutations says what the agent can do in place of a mutation that is not listed.
func (p *Rules) describeMutations() string {
	switch {
	case len(p.GraphQLMutations) > 0:
		return "it allows " + brief(p.GraphQLMutations)
	case p.writes():
		return "it allows no mutation, but has rules for writes on other paths (see list_presets)"
	default:
		return "it allows no mutation"
	}
}

// closest lists as many patterns as a short answer holds, first those that share most words with path.
func (p *Rules) closest(patterns []string, path string) string {
	const mostBytes = 400
	wanted := words(path)
	likeness := map[string]int{}
	for _, pattern := range patterns {
		has := words(pattern)
		for _, word := range wanted {
			if slices.Contains(has, word) {
				likeness[pattern]++
			}
		}
	}
	patterns = slices.Compact(slices.Sorted(slices.Values(patterns)))
	slices.SortStableFunc(patterns, func(a, b string) int { return likeness[b] - likeness[a] })

	list := patterns[0]
	for i, pattern := range patterns[1:] {
		if len(list)+len(pattern) > mostBytes {
			return fmt.Sprintf("%s and %d more (see list_presets with name %s)", list, len(patterns)-1-i, p.name)
		}
		list += ", " + pattern
	}
	return list
}

// words returns the first runs of letters in text.
func words(text string) []string {
	const most = 64
	all := strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) })
	return all[:min(len(all), most)]
}

// brief lists names for an agent: sorted, each once, and not too many.
func brief(items []string) string {
	const most = 20
	items = slices.Compact(slices.Sorted(slices.Values(items)))
	if len(items) > most {
		return fmt.Sprintf("%s and %d more (see list_presets)", strings.Join(items[:most], ", "), len(items)-most)
	}
	return strings.Join(items, ", ")
}
