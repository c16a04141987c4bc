package run

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/ssh"

	"github.com/warden/warden/cmd/warden/internal/sandbox/git/gitconfig"
)

// gitSettingsVariable is how git hands the settings of `git -c` to its children, submodules and LFS among them. Unlike
// the numbered GIT_CONFIG_KEY variables, it survives an agent that sets those itself, or drops names with KEY in them.
const gitSettingsVariable = "GIT_CONFIG_PARAMETERS"

// sshPorts are those that forges use. git can rewrite only a prefix that is spelt out.
var sshPorts = []string{"", ":22", ":222", ":2222"}

// forgeUsers are the accounts under which forges serve SSH. Another account on the host has other repositories.
const forgeUsers = `(git|gitea|forgejo|gitlab)`

const maxSSHStarts = 20

// A gitRoute takes the SSH addresses that start with prefix to a preset's base URL.
type gitRoute struct{ prefix, base string }

// gitRoutes returns the routes that git is to take. An address that an SSH preset serves has none.
func (r *run) gitRoutes(known ...string) []gitRoute {
	isServedOverSSH := func(route gitRoute) bool { return r.servesOverSSH(route.prefix) }
	return slices.DeleteFunc(r.httpsRoutes(known...), isServedOverSSH)
}

var sshAddress = regexp.MustCompile(`^(?:(?:git\+)?ssh://([^@]+)@([^/:]+)(?::(\d+))?/|([^@]+)@([^:]+):)`)

// servesOverSSH reports whether an SSH preset serves git at the address that starts with prefix.
func (r *run) servesOverSSH(prefix string) bool {
	parts := sshAddress.FindStringSubmatch(prefix)
	if parts == nil || r.NoSandbox {
		return false
	}
	user := parts[1] + parts[4]
	host := strings.ToLower(parts[2] + parts[5])
	return slices.ContainsFunc(r.servedByKind, func(p *kind.Preset) bool {
		rules, isSSH := p.Rules.(*ssh.Rules)
		return isSSH && rules.ServesGit(user, host, parts[3])
	})
}

// httpsRemote implements kind.Run.HTTPSRemote.
func (r *run) httpsRemote(host, path string) string {
	address := "git@" + host + ":" + strings.TrimSuffix(strings.Trim(path, "/"), ".git") + ".git"
	for _, route := range r.httpsRoutes() {
		if rest, isServed := strings.CutPrefix(address, route.prefix); isServed {
			return route.base + rest
		}
	}
	return ""
}

// httpsRoutes returns the routes to the served presets for git: from the usual SSH addresses of their hosts, and from
// those of known, which may have another user or port.
func (r *run) httpsRoutes(known ...string) []gitRoute {
	var routes []gitRoute
	for _, p := range r.served {
		base, isRoot := p.rules.GitBase()
		// git would end the setting's name at either of these.
		if base == nil || strings.ContainsAny(base.String(), "='") {
			continue
		}
		path := strings.TrimPrefix(base.Path+"/", "/")
		if isRoot {
			path = ""
		}
		for _, start := range sshStarts(base, known) {
			route := gitRoute{prefix: start + path, base: base.String() + "/"}
			isTaken := slices.ContainsFunc(routes, func(other gitRoute) bool { return other.prefix == route.prefix })
			if !isTaken {
				routes = append(routes, route)
			}
		}
	}
	return routes
}

// sshStarts returns what can stand before a repository's path in an SSH address on the host of base.
func sshStarts(base *url.URL, known []string) []string {
	host := strings.TrimSuffix(base.Host, ":"+base.Port())
	starts := []string{"git@" + host + ":", "git@" + host + ":/", "git+ssh://git@" + host + "/"}
	for _, port := range sshPorts {
		starts = append(starts, "ssh://git@"+host+port+"/")
	}
	login := forgeUsers + "@" + regexp.QuoteMeta(host)
	pattern := regexp.MustCompile(`(?i)^((git\+)?ssh://` + login + `(:\d{1,5})?/|` + login + `:/?)`)
	for _, address := range known {
		start := pattern.FindString(address)
		// A project can name any number of addresses, and a variable's size is limited.
		if start != "" && len(starts) < maxSSHStarts && !slices.Contains(starts, start) {
			starts = append(starts, start)
		}
	}
	return starts
}

// routeGitAddress returns the address by which a preset serves an SSH address or the start of one. Any other address
// is returned as it is.
func (r *run) routeGitAddress(address string) string {
	// The start of an address may stop short of the slash at which a prefix ends.
	for _, slash := range []string{"", "/"} {
		var longest gitRoute
		for _, route := range r.gitRoutes(address + slash) {
			if strings.HasPrefix(address+slash, route.prefix) && len(route.prefix) > len(longest.prefix) {
				longest = route
			}
		}
		if longest.prefix != "" {
			routed := longest.base + strings.TrimPrefix(address+slash, longest.prefix)
			return strings.TrimSuffix(routed, slash)
		}
	}
	return address
}

// withGitRemotes returns env with settings that take SSH remotes to the served presets for git on the same hosts.
// known are the project's own remotes.
func (r *run) withGitRemotes(env []string, known ...string) []string {
	var settings []gitconfig.Entry
	for _, route := range r.gitRoutes(known...) {
		key := gitconfig.Key("url." + route.base + ".insteadOf")
		settings = append(settings, gitconfig.Entry{Key: key, Value: route.prefix})
	}
	return withGitSettings(env, settings)
}

// withGitSettings returns env with settings that count after those of every config, and after any that env has.
func withGitSettings(env []string, settings []gitconfig.Entry) []string {
	if len(settings) == 0 {
		return env
	}
	var words []string
	for _, entry := range env {
		if own, isOwn := strings.CutPrefix(entry, gitSettingsVariable+"="); isOwn && own != "" {
			words = append(words, own)
		}
	}
	for _, setting := range settings {
		words = append(words, "'"+string(setting.Key)+"="+strings.ReplaceAll(setting.Value, "'", `'\''`)+"'")
	}
	return with(env, strings.Join(words, " "), gitSettingsVariable)
}
