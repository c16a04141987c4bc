package run

import (
	"net/url"
	"slices"
	"strings"
)

// gitSettingsVariable is how git hands the settings of `git -c` to its children, submodules and LFS among them. Unlike
// the numbered GIT_CONFIG_KEY variables, it survives an agent that sets those itself, or drops names with KEY in them.
const gitSettingsVariable = "GIT_CONFIG_PARAMETERS"

// sshPorts are those that forges use. git can rewrite only a prefix that is spelt out.
var sshPorts = []string{"", ":22", ":222", ":2222"}

// withGitRemotes returns env with settings that take SSH remotes to the served presets for git on the same hosts.
func (r *run) withGitRemotes(env []string) []string {
	var settings, taken []string
	for _, p := range r.served {
		base, isRoot := p.rules.GitBase()
		// git would end the setting's name at either of these.
		if base == nil || strings.ContainsAny(base.String(), "='") {
			continue
		}
		for _, prefix := range sshPrefixes(base, isRoot) {
			if !slices.Contains(taken, prefix) {
				taken = append(taken, prefix)
				settings = append(settings, "'url."+base.String()+"/.insteadOf="+prefix+"'")
			}
		}
	}
	if len(settings) == 0 {
		return env
	}
	for _, entry := range env {
		if own, isOwn := strings.CutPrefix(entry, gitSettingsVariable+"="); isOwn && own != "" {
			settings = slices.Insert(settings, 0, own)
		}
	}
	return with(env, strings.Join(settings, " "), gitSettingsVariable)
}

// sshPrefixes returns the ways in which an SSH remote can begin, if its repository is beneath base.
func sshPrefixes(base *url.URL, isRoot bool) []string {
	path := base.Path + "/"
	if isRoot {
		path = "/"
	}
	login := "git@" + strings.TrimSuffix(base.Host, ":"+base.Port())
	prefixes := []string{login + ":" + path[1:], login + ":" + path, "git+ssh://" + login + path}
	for _, port := range sshPorts {
		prefixes = append(prefixes, "ssh://"+login+port+path)
	}
	return prefixes
}
