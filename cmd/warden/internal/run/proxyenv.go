package run

import (
	"net/url"
	"slices"
)

// proxyVariables name a proxy, and bypassVariables the hosts that are reached without it.
var (
	proxyVariables = []string{
		"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy",
		"npm_config_proxy", "npm_config_https_proxy",
	}
	bypassVariables = []string{"NO_PROXY", "no_proxy"}
)

// withoutProxy takes the user's own proxy out of env. Warden goes through that one, and a program that did so too
// would get round the presets.
func withoutProxy(env []string) []string {
	return without(env, slices.Concat(proxyVariables, bypassVariables)...)
}

// withProxy adds to env what leads programs to the proxy at address, for the loopback too if forLoopback is set.
func (r *run) withProxy(env []string, address string, forLoopback bool) []string {
	via := url.URL{Scheme: "http", User: r.proxy.User, Host: address}
	env = with(env, via.String(), proxyVariables...)
	direct := "localhost,127.0.0.1,::1,0.0.0.0"
	if forLoopback {
		// Node.js would otherwise try to proxy what a library such as axios already addresses to the proxy, and fail.
		direct = address
	}
	env = with(env, direct, bypassVariables...)
	env = with(env, "1", "NODE_USE_ENV_PROXY")
	return with(env, "basic", "GIT_HTTP_PROXY_AUTHMETHOD")
}
