package httpapi

import (
	"slices"
	"strings"

	"github.com/warden/warden/preset"
)

// fits reports whether pattern admits the call's path, with each group named segment sent as one segment.
// Denials and near misses use resembles, which sets no such condition.
func (g *Grant) fits(pattern preset.Pattern) bool { return pattern.Fits(g.sent) }

// groups returns the named groups of the match by which the call fits pattern. Their offsets are in g.path.
func (g *Grant) groups(pattern preset.Pattern) []preset.Group { return pattern.FittingGroups(g.sent) }

// explainSegmentMiss returns nil unless g has no encoded slash, and a rule might admit it if it had.
func (p *Rules) explainSegmentMiss(g *Grant) *preset.Refusal {
	// A caller that knows to encode is more likely to want an endpoint that is left out, such as g%2Fp/snippets.
	if strings.Count(g.url.RawPath, "/") != strings.Count(g.url.Path, "/") {
		return nil
	}
	for _, r := range p.rules {
		isCandidate := r.approval != preset.Deny && slices.Contains(r.methods, g.decidedAs)
		if isCandidate && r.path.Matches(g.path) && !g.fits(r.path) {
			refusal := PathNotAllowed.Refuse("preset %s does not allow %s %s as it was sent. If a name in it has a "+
				"slash, write that as %%2F", p.name, g.method, g.path)
			return p.withFix(refusal.LoggedAs("no rule of preset %s allows this path as it was sent", p.name), g)
		}
	}
	return nil
}
