package view

import (
	"slices"

	"github.com/warden/warden/cmd/warden/internal/sandbox"
	"github.com/warden/warden/cmd/warden/internal/sandbox/git/gitconfig"
)

// maxIncludedConfigs ends a loop of includes.
const maxIncludedConfigs = 32

// A foundConfig is a git config, with its path without links.
type foundConfig struct {
	*gitconfig.File
	source string
}

// addSystemsGitConfig puts a copy in place of the system's config if that has git sign, as is done for the user's.
// Each commit would otherwise fail in a run that has no key.
func (v *View) addSystemsGitConfig() {
	path := gitconfig.SystemFile(v.getenv)
	if path == "" {
		return
	}
	configs := v.readGitConfigs(path)
	if slices.ContainsFunc(configs, foundConfig.Signs) {
		v.addGitConfig(path, 0) // This copies only the files that the command cannot see.
	}
	for _, config := range configs {
		v.Signing.read(config.File)
		if config.Signs() && v.Plan.Shows(config.source) && !v.Plan.MayBePlanted(config.source) {
			v.Plan.Add(sandbox.Entry{
				Path: config.source, Access: sandbox.Generated, Why: "has git sign only with a preset",
				Content: gitconfig.Format(v.Signing.shownEntries(config.File)),
			})
		}
	}
}

// readGitConfigs returns the config at path, and then those that it includes. It gives the command none of them.
func (v *View) readGitConfigs(path string) []foundConfig {
	var configs []foundConfig
	for paths := []string{path}; len(paths) > 0 && len(configs) < maxIncludedConfigs; paths = paths[1:] {
		if source, err := v.Plan.Resolve(paths[0], nil); err == nil {
			config := readGitConfig(source)
			configs = append(configs, foundConfig{config, source})
			paths = append(paths, config.Includes(paths[0], v.home)...)
		}
	}
	return configs
}
