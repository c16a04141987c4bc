package run

import (
	"net/url"
	"slices"

	"github.com/warden/warden/broker/kind/httpapi"
)

// withProxy adds to env what leads programs to the proxy at address.
func (r *run) withProxy(env []string, address string) []string {
	via := url.URL{Scheme: "http", User: r.proxy.User, Host: address}
	env = with(env, via.String(), "HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy",
		"npm_config_proxy", "npm_config_https_proxy")
	direct := "localhost,127.0.0.1,::1"
	if len(r.loopbackTargets()) > 0 {
		// Node.js would try to proxy what a library such as axios already addresses to the proxy, and fail.
		direct = address
	}
	env = with(env, direct, "NO_PROXY", "no_proxy")
	env = with(env, "1", "NODE_USE_ENV_PROXY")
	return with(env, "basic", "GIT_HTTP_PROXY_AUTHMETHOD")
}

// loopbackTargets returns the served origins and allowed hosts that are on this machine.
func (r *run) loopbackTargets() []*url.URL {
	targets := slices.Clone(r.hosts.Named())
	for _, p := range r.served {
		if origin, err := url.Parse(p.rules.Origin()); err == nil {
			targets = append(targets, origin)
		}
	}
	return slices.DeleteFunc(targets, func(u *url.URL) bool { return !httpapi.IsLoopback(u.Hostname()) })
}
