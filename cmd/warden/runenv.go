package main

import (
	"cmp"
	"errors"
	"maps"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/broker/kind/httpapi"
	"github.com/warden/warden/cmd/warden/internal/proxy"
	"github.com/warden/warden/cmd/warden/internal/sandbox"
)

const (
	placeholder = "warden-placeholder"
	bundleFile  = "ca-bundle.pem"
	extraFile   = "ca-extra.pem"
)

// Where systems keep their roots. Go reads them too, but does not give them out.
var systemBundles = []string{
	"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
}

// writeTrust writes the run's authority twice: with the system's roots, for
// programs whose variable replaces those, and without, for Node.js, whose variable adds.
func writeTrust(dir string, authority []byte, policy *home.Policy) error {
	configured, err := policy.Certificates()
	inherited, _ := os.ReadFile(os.Getenv("NODE_EXTRA_CA_CERTS"))
	var roots []byte
	for _, path := range append([]string{os.Getenv("SSL_CERT_FILE")}, systemBundles...) {
		if roots, _ = os.ReadFile(path); len(roots) > 0 {
			break
		}
	}
	extra := slices.Concat(authority, configured, []byte("\n"), inherited)
	return errors.Join(err, os.Mkdir(dir, 0o700),
		os.WriteFile(filepath.Join(dir, extraFile), extra, 0o600),
		os.WriteFile(filepath.Join(dir, bundleFile), slices.Concat(extra, []byte("\n"), roots), 0o600))
}

// tokenlessEnv is this process's environment, with placeholders for the tokens of
// the served presets, and without those of the others. The agent keeps its model's.
func (a *app) tokenlessEnv(presets []servedPreset, policy *home.Policy, agent sandbox.Agent) ([]string, error) {
	names, err := a.home.PresetNames()
	env := os.Environ()
	for _, name := range names {
		if p, _ := policy.Preset(name); p.Preset != nil && !isModelOf(agent, p.Preset) {
			for _, variable := range p.Rules.About().Variables {
				env = slices.DeleteFunc(env, func(entry string) bool { return strings.HasPrefix(entry, variable+"=") })
			}
		}
	}
	for _, p := range presets {
		for _, variable := range p.rules.About().Variables {
			env = append(env, variable+"="+placeholder) // a later entry wins
		}
	}
	return env, err
}

// proxyEnv adds to env what leads programs to the proxy. With directLoopback, they reach the loopback without it.
func proxyEnv(env []string, user *url.Userinfo, address, trustDir string, directLoopback bool) []string {
	set := func(value, names string) {
		for name := range strings.FieldsSeq(names) {
			env = append(env, name+"="+value)
		}
	}
	via := url.URL{Scheme: "http", User: user, Host: address}
	set(via.String(), "HTTPS_PROXY https_proxy HTTP_PROXY http_proxy ALL_PROXY all_proxy npm_config_proxy npm_config_https_proxy")
	// Node.js would otherwise try to proxy what a library such as axios already addresses to the proxy, and fail.
	direct := address
	if directLoopback {
		direct = "localhost,127.0.0.1,::1"
	}
	set(direct, "NO_PROXY no_proxy")
	set(filepath.Join(trustDir, bundleFile), "SSL_CERT_FILE CURL_CA_BUNDLE GIT_SSL_CAINFO REQUESTS_CA_BUNDLE AWS_CA_BUNDLE PIP_CERT CARGO_HTTP_CAINFO")
	set(filepath.Join(trustDir, extraFile), "NODE_EXTRA_CA_CERTS")
	set("1", "NODE_USE_ENV_PROXY")
	set("basic", "GIT_HTTP_PROXY_AUTHMETHOD")
	return env
}

// loopbackTargets returns the addresses on this machine that the run may reach.
// complete is false if one has no port, or one that only root may listen on.
func loopbackTargets(byOrigin map[string][]string, hosts *proxy.Hosts) (addresses []string, complete bool) {
	targets := slices.Clone(hosts.Named())
	for _, origin := range slices.Sorted(maps.Keys(byOrigin)) {
		u, _ := url.Parse(origin)
		targets = slices.Insert(targets, 0, cmp.Or(u, &url.URL{}))
	}
	complete = true
	for _, target := range targets {
		if !httpapi.IsLoopback(target.Hostname()) {
			continue
		}
		if port, _ := strconv.Atoi(target.Port()); port < 1024 {
			complete = false
		} else {
			addresses = append(addresses, net.JoinHostPort(target.Hostname(), target.Port()))
		}
	}
	return addresses, complete
}
