package httpapi

import (
	"fmt"
	"strings"

	"github.com/warden/warden/preset"
)

// maxFixPath keeps a hint short. The inbox offers a longer path all the same.
const maxFixPath = 300

// withFix adds the command that would allow g, which no rule admits, unless `preset allow` would refuse it. The reason
// gets only a pointer to the inbox, since an agent with a shell would run a command that it was given.
func (p *Rules) withFix(refusal *preset.Refusal, g *Grant) *preset.Refusal {
	if g.path == p.GraphQLPath || g.mayBeGraphQL() || g.carriesOtherCalls() {
		return refusal
	}
	strictest := p.strictestOver(g)
	if strictest != nil && strictest.approval.Denies() {
		return refusal.Then(fmt.Sprintf("; a server could take it for a call that %s denies", strictest))
	}
	// A shell gives none of these characters a meaning, so the command needs no quotes, whatever the agent sent.
	path := forWire(g.path, "-._/")
	if len(path) > maxFixPath {
		refusal.Fix = "warden approve"
	} else {
		refusal.Fix = strings.Join([]string{"warden preset allow", p.name, g.method, path}, " ")
	}
	refusal.Reason += "; if you need it and no other preset allows it, the user can allow it from Warden's inbox"
	return refusal
}

// These match a folded path. The first of each pair is for an API's top, and the second for a write anywhere.
var (
	graphQLAtTop = preset.LazyRegexp(`^(/(api|v\d[\d.]*))*/(graphql|gql)([/.].*)?$`)
	graphQLAtEnd = preset.LazyRegexp(`/(graphql|gql)(\.json)?/?$`)
	batchAtTop   = preset.LazyRegexp(`^/\$?batch([/.].*)?$`)
	batchAtEnd   = preset.LazyRegexp(`/(\$?batch|rpc|jsonrpc|xmlrpc)(\.\w+)?/?$`)
)

// mayBeGraphQL goes by the usual names. One literal path there would admit every mutation, and every hidden field.
func (g *Grant) mayBeGraphQL() bool {
	return graphQLAtTop().MatchString(foldPath(g.path)) ||
		!isRead(g.method) && graphQLAtEnd().MatchString(foldPath(g.url.Path))
}

// carriesOtherCalls finds the usual places where a body names the calls to be made, which no rule or denial would see.
func (g *Grant) carriesOtherCalls() bool {
	switch {
	case isRead(g.method), strings.HasSuffix(g.path, batchPath): // Warden reads a batch of LFS.
		return false
	case g.path == "/" && g.rules.scheme == SigV4: // Most of AWS's services take every action there.
		return true
	default:
		return batchAtTop().MatchString(foldPath(g.path)) || batchAtEnd().MatchString(foldPath(g.url.Path))
	}
}
