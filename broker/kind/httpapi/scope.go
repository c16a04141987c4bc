package httpapi

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/warden/warden/broker/kind/reposcope"
	"github.com/warden/warden/preset"
)

// The groups of a path's pattern that a scope narrows.
const (
	// repoGroup holds a repository's full path, such as acme/shop.
	repoGroup = "repo"
	// ownerGroup holds the path of a user, an organisation or a group.
	ownerGroup = "owner"
)

// cleanScope brings the scope to its normal form. baseURL is the file's, whatever the environment.
func cleanScope(scope, baseURL string) (string, error) {
	base, err := parseBase(baseURL)
	if err != nil {
		return "", preset.AtKey("base_url", err)
	}
	return reposcope.Clean(scope, base, "base_url")
}

// loadScope marks the rules that can admit nothing under the scope. They stay in the list, since a call that only just
// misses one still needs its approval.
func (p *Rules) loadScope() error {
	if p.Scope == "" {
		return nil
	}
	var hasGroups, narrows bool
	for i := range p.rules {
		r := &p.rules[i]
		r.anyScope = r.entry > 0
		if r.number > 0 {
			written := p.Rules[r.number-1]
			r.anyScope = written.AnyScope || written.Approval == preset.Deny
		}
		if r.anyScope {
			continue
		}
		repos := groupPatterns(r.path, repoGroup)
		owners := groupPatterns(r.path, ownerGroup)
		r.leftOut = !slices.ContainsFunc(repos, p.canHoldRepo) && !slices.ContainsFunc(owners, p.canHoldOwner)
		hasGroups = hasGroups || len(repos)+len(owners) > 0
		narrows = narrows || !r.leftOut
	}
	switch {
	case !hasGroups:
		return preset.AtKey("scope", errors.New("there is nothing to narrow; "+
			"a scope is for a forge's template, or for paths with a group (?P<repo>...) or (?P<owner>...)"))
	case !narrows:
		return preset.AtKey("scope", fmt.Errorf("%s is no owner or repository in any of the preset's paths", p.Scope))
	default:
		return nil
	}
}

func (p *Rules) canHoldOwner(group preset.Pattern) bool { return group.MatchesInAnyCase(p.Scope) }

func (p *Rules) canHoldRepo(group preset.Pattern) bool {
	return !strings.Contains(p.Scope, "/") || group.MatchesInAnyCase(p.Scope) || group.MatchesInAnyCase(p.Scope+"/x")
}

// scopeGroups returns the groups that name a repository or an owner in the match by which g fits r.
func (g *Grant) scopeGroups(r *rule) []preset.Group {
	return slices.DeleteFunc(g.groups(r.path), func(group preset.Group) bool {
		return group.Name != repoGroup && group.Name != ownerGroup
	})
}

// isInScope reports whether r, which g fits, may admit it: the match names a repository or an owner, and all that it
// names lies within the scope.
func (g *Grant) isInScope(r *rule) bool {
	scope := g.rules.Scope
	if scope == "" || r.anyScope {
		return true
	}
	groups := g.scopeGroups(r)
	for _, group := range groups {
		if !reposcope.Holds(scope, g.path[group.Start:group.End]) {
			return false
		}
	}
	return len(groups) > 0 && !r.leftOut
}

// refuseForScope explains why r, which g fits, does not admit it. For GraphQL, r may be nil.
func (p *Rules) refuseForScope(g *Grant, r *rule) *preset.Refusal {
	why := "is outside it"
	if g.path == p.GraphQLPath {
		why = "is GraphQL, which cannot be held to it; use the REST API"
	} else if len(g.scopeGroups(r)) == 0 {
		why = "cannot be held to it; use a path with the repository's name in it"
	}
	refusal := PathNotAllowed.Refuse("preset %s has the scope %s, and %s %s %s", p.name, p.Scope, g.method, g.path, why)
	refusal = refusal.LoggedAs("this path is not within the scope %s of preset %s", p.Scope, p.name)
	// A fetch or a push is several calls, so to allow this one would not mend it.
	if g.isGit() {
		return refusal.Then("; git needs a preset whose scope has this repository")
	}
	return p.withFix(refusal, g)
}

// offersGraphQL reports whether the preset has a GraphQL path that its scope does not leave out.
func (p *Rules) offersGraphQL() bool {
	return p.GraphQLPath != "" && slices.ContainsFunc(p.rules, func(r rule) bool {
		return !r.leftOut && (r.graphQL || r.anyScope && r.path.Matches(p.GraphQLPath))
	})
}

// describeScope says, for a person, what the scope leaves out.
func (p *Rules) describeScope() []string {
	if p.Scope == "" {
		return nil
	}
	var leftOut []string
	for _, r := range p.rules {
		switch {
		case !r.leftOut:
		case r.graphQL:
			leftOut = append(leftOut, "  GraphQL, and so each command of a client that uses it")
		default:
			leftOut = append(leftOut, "  "+strings.Join(r.methods, ",")+" "+readable(r.path.String()))
		}
	}
	heading := "It is narrowed to " + p.Scope + "."
	if len(leftOut) > 0 {
		heading += " These cannot be narrowed, and are left out:"
	}
	return append([]string{heading}, leftOut...)
}

// narrow takes what the scope leaves out from a summary that has every rule and path.
func (p *Rules) narrow(s *summary) {
	if p.Scope == "" {
		return
	}
	s.Scope = p.Scope
	allRules := s.Rules
	s.Rules = nil
	s.AllowedPaths = nil
	for _, r := range p.rules {
		switch {
		case r.leftOut || r.graphQL || r.entry > 0:
		case r.number > 0:
			s.Rules = append(s.Rules, allRules[r.number-1])
		default:
			s.AllowedPaths = append(s.AllowedPaths, r.path.String())
		}
	}
	if !p.offersGraphQL() {
		s.GraphQLPath = ""
		s.GraphQLMutations = nil
		s.GraphQLDeniedFields = nil
	}
}
