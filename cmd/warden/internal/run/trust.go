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
	if slices.ContainsFunc(r.served, servedPreset.isSecure) || len(r.serviceHosts()) > 0 {
		roots.Authority = r.proxy.Authority()
		roots.AuthorityHash = proxy.AuthorityHash
	}
	return roots, nil
}

// serviceHosts returns the names under which kinds answer programs in TLS.
func (r *run) serviceHosts() []string {
	var hosts []string
	for _, p := range r.servedByKind {
		if host := p.Rules.About().TLSHost; host != "" {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

func (p servedPreset) isSecure() bool { return strings.HasPrefix(p.rules.Origin(), "https:") }

// withVariables returns env with each of variables set.
func withVariables(env []string, variables map[string]string) []string {
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		env = with(env, variables[name], name)
	}
	return env
}
