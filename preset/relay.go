package preset

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

// relayable decides on one header from a program such as git or an SDK. Those
// send more than an agent needs to, so here all but the dangerous ones pass.
func (p *Preset) relayable(name string) (pass bool, refusal *Refusal) {
	switch {
	case name == "content-encoding" || slices.Contains(p.AllowedHeaders, name): // git compresses what it sends
		return true, nil
	case isFraming(name) || isListed(credentialHeaders, name) || p.ownsHeader(name) || isListed(signingHeaders, name):
		return false, nil
	case isListed(routingHeaders, name) || p.deniesField(name) || p.scheme == SigV4 && strings.HasPrefix(name, "x-amz-") && name != "x-amz-user-agent":
		return false, InvalidRequest.Refuse("header %.60q is not allowed", name)
	default:
		return true, nil
	}
}

// signingHeaders are made anew by Warden, or only ask for a checksum of a body that scrubbing can change.
var signingHeaders = []string{"x-amz-date", "x-amz-content-sha256", "x-amz-checksum-mode"}

// MustRead reports whether Check needs the whole of a body of this type to this path.
func (p *Preset) MustRead(path, contentType string) bool {
	path, _, _ = strings.Cut(path, "?")
	decoded, _ := decodePath(path)
	return p.scheme == SigV4 || p.GraphQLPath != "" && decoded == p.GraphQLPath || hasFields(contentType)
}

func hasFields(contentType string) bool {
	contentType = strings.ToLower(contentType)
	return slices.ContainsFunc([]string{"json", "x-www-form-urlencoded", "multipart/"}, func(kind string) bool { return strings.Contains(contentType, kind) })
}

// checkRelayedBody refuses a body that the policy must read, and cannot.
func (g *Grant) checkRelayedBody(r Request) *Refusal {
	encoded := slices.ContainsFunc(g.headers, func(f Field) bool { return f.Name == "content-encoding" })
	switch mustRead := g.preset.MustRead(r.Path, g.contentType()); {
	case mustRead && r.Streamed:
		return TooLarge.Refuse("Warden must read this body, and it is past the limit of 10 MiB")
	case mustRead && encoded:
		return InvalidRequest.Refuse("Warden must read this body, so it cannot be compressed")
	default:
		g.unread = !mustRead && (r.Streamed || len(g.body) > 0)
		return nil
	}
}

// isGitProbe finds the empty request with which git tests its credential before a large push.
func (g *Grant) isGitProbe() bool {
	return string(g.body) == "0000" && strings.HasSuffix(g.path, "/git-receive-pack") && g.contentType() == "application/x-git-receive-pack-request"
}

var (
	variableName  = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	tokenVariable = regexp.MustCompile(`^[A-Z]\w*(TOKEN|KEY|SECRET|PASSWORD|_PAT)$`)
)

func (p *Preset) loadTokenEnv() error {
	if slices.ContainsFunc(trimmed(p.TokenEnv), func(name string) bool { return !variableName.MatchString(name) }) {
		return at("token_env", errors.New("an entry is not the name of an environment variable"))
	}
	return nil
}

// TokenVariables returns where programs look for the preset's token: token_env, and secrets that are named like such a variable.
func (p *Preset) TokenVariables() []string {
	names := slices.Clone(p.TokenEnv)
	for _, secret := range p.secrets {
		if name := strings.ToUpper(secret); tokenVariable.MatchString(name) {
			names = append(names, name)
		}
	}
	return names
}
