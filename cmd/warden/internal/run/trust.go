package run

import (
	"maps"
	"slices"
	"strings"

	"github.com/warden/warden/cmd/warden/internal/proxy"
	"github.com/warden/warden/cmd/warden/internal/trust"
)

// roots returns what the command must trust beside the system's roots.
func (r *run) roots() (trust.Roots, error) {
	configured, err := r.Policy.Certificates()
	if err != nil {
		return trust.Roots{}, err
	}
	roots := trust.Roots{Configured: configured}
	if slices.ContainsFunc(r.served, servedPreset.isSecure) {
		roots.Authority = r.proxy.Authority()
		roots.AuthorityHash = proxy.AuthorityHash
	}
	return roots, nil
}

func (p servedPreset) isSecure() bool { return strings.HasPrefix(p.rules.Origin(), "https:") }

// withVariables returns env with each of variables set.
func withVariables(env []string, variables map[string]string) []string {
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		env = with(env, variables[name], name)
	}
	return env
}
