package httpapi

import (
	"fmt"
	"slices"
	"strings"

	"github.com/warden/warden/preset"
)

// explainMiss tells the agent what it could have asked for.
func (p *Rules) explainMiss(g *Grant) *preset.Refusal {
	var paths, methodsHere, methodsAnywhere []string
	for _, r := range p.rules {
		if r.approval == preset.Deny {
			continue
		}
		methodsAnywhere = append(methodsAnywhere, r.methods...)
		if slices.Contains(r.methods, g.method) {
			paths = append(paths, r.path.String())
		}
		if r.path.Matches(g.path) {
			methodsHere = append(methodsHere, r.methods...)
		}
	}
	var refusal *preset.Refusal
	switch {
	case len(methodsHere) > 0:
		refusal = MethodNotAllowed.Refuse("preset %s does not allow %s on %s; it allows %s",
			p.name, g.method, g.path, brief(methodsHere))
	case len(paths) == 0:
		refusal = MethodNotAllowed.Refuse("preset %s does not allow %s; it allows %s",
			p.name, g.method, brief(methodsAnywhere))
	default:
		refusal = PathNotAllowed.Refuse("preset %s does not allow %s; for %s it allows %s",
			p.name, g.path, g.method, brief(paths))
	}
	return refusal.LoggedAs("no rule of preset %s allows this method and path", p.name)
}

// brief lists items for an agent: sorted, each once, and not too many.
func brief(items []string) string {
	const most = 20
	items = slices.Compact(slices.Sorted(slices.Values(items)))
	switch {
	case len(items) == 0:
		return "nothing"
	case len(items) > most:
		return fmt.Sprintf("%s and %d more (see list_presets)", strings.Join(items[:most], ", "), len(items)-most)
	default:
		return strings.Join(items, ", ")
	}
}
