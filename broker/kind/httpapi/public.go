package httpapi

import (
	"slices"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

func (p *Rules) loadPublicPaths() (err error) {
	p.public, err = compilePaths(preset.TrimAll(p.PublicPaths))
	return preset.AtKey("public_paths", err)
}

// admitPublic admits a program's read of one of public_paths, and reports whether it has. Such a read goes
// without the credential, so it gets only what the server gives to anyone.
func (g *Grant) admitPublic() bool {
	if g.request.Program == nil || !g.request.Program.MayReadPublic {
		return false
	}
	path := g.publicPath()
	if path == nil {
		return false
	}
	g.public = true
	g.rule = &rule{path: *path}
	g.approval = preset.Auto
	g.read = true
	return true
}

// publicPath returns the entry of public_paths that the request reads, or nil if there is none that applies.
func (g *Grant) publicPath() *preset.Pattern {
	p := g.rules
	i := slices.IndexFunc(p.public, g.fits)
	if i < 0 || !isRead(g.method) || p.approval.Denies() || p.mayDeny(g.method, g.path) {
		return nil
	}
	// A user allows one such path in order to read a private file, which takes the credential.
	isAllowed := func(entry Allowed) bool { return entry.Method == g.method && entry.Path == g.path }
	if slices.ContainsFunc(p.Allowed, isAllowed) {
		return nil
	}
	return &p.public[i]
}

// explainClosedPublicPath gives the true cause for a read that only --only-presets keeps back. A rule for it would
// send the credential with it, so none is offered.
func (g *Grant) explainClosedPublicPath(refusal *preset.Refusal) *preset.Refusal {
	if g.request.Program == nil || g.request.Program.MayReadPublic || g.publicPath() == nil {
		return refusal
	}
	return PathNotAllowed.Refuse("this is among the public_paths of preset %s, which --only-presets closes",
		preset.Loggable(g.rules.name))
}

// mayDeny reports whether a server could take a call for one that denied_paths or a rule denies. It is for the calls
// that need no rule to admit them.
func (p *Rules) mayDeny(method, path string) bool {
	return p.checkDeniedPaths(path) != nil || slices.ContainsFunc(p.rules, func(r rule) bool {
		return r.approval.Denies() && r.resembles(method, path)
	})
}

// IsPublic reports whether grant is a read of one of public_paths.
func IsPublic(grant kind.Grant) bool {
	g, isHTTP := grant.(*Grant)
	return isHTTP && g.public
}

func (g *Grant) describePublic(action kind.Action) kind.Action {
	if g.public {
		action.Rule = "public_paths entry " + g.rule.path.String()
		action.Note = "public, with no credential"
	}
	return action
}
