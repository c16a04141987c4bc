package view

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/warden/warden/cmd/warden/internal/sandbox"
	"github.com/warden/warden/cmd/warden/internal/sandbox/git"
	"github.com/warden/warden/cmd/warden/internal/sandbox/git/gitconfig"
	"github.com/warden/warden/cmd/warden/internal/sandbox/nolink"
)

const (
	maxSettingBytes = 1 << 20
	// maxIncludeDepth is git's own limit.
	maxIncludeDepth = 10
)

// inheritedSettings are those that a tool looks for in each folder above the one that it works in.
var inheritedSettings = []string{
	".tool-versions", ".python-version", ".ruby-version", ".node-version", ".nvmrc", ".editorconfig", ".yarnrc.yml",
	".cargo/config.toml",
}

// addSettings gives the command the user's plain settings, without the tokens among them.
func (v *View) addSettings() {
	v.addSystemsGitConfig()
	for _, path := range gitconfig.UserFiles(v.home, v.getenv) {
		v.addGitConfig(path, 0)
	}
	for _, path := range v.toolSettings() {
		v.addSetting(path)
	}
	v.addPnpmSettings()
	v.readProjectsGitConfig()
}

// readProjectsGitConfig finds whether the project's own repository has git sign, and where its remotes are.
func (v *View) readProjectsGitConfig() {
	root := v.spec.Project.Root
	gitFolder := cmp.Or(git.CommonFolder(root), git.SubmoduleFolder(root), filepath.Join(root, ".git"))
	config := readGitConfig(filepath.Join(gitFolder, "config"))
	submodules := readGitConfig(filepath.Join(root, ".gitmodules"))
	for _, own := range v.readGitConfigs(filepath.Join(gitFolder, "config")) {
		v.Signing.readProject(own.File)
	}
	v.GitAddresses = append(config.Addresses(), submodules.Addresses()...)
}

// readGitConfig takes a file that is missing or damaged for an empty one.
func readGitConfig(path string) *gitconfig.File {
	data, _ := nolink.ReadFile(path, maxSettingBytes)
	config, err := gitconfig.Parse(data)
	if err != nil {
		return &gitconfig.File{}
	}
	return config
}

// toolSettings returns the files that say where packages come from, and which toolchain to use. Without them a tool
// would quietly ask the public registry for a private package. A shell's start-up files are not among them.
func (v *View) toolSettings() []string {
	var paths []string
	for _, name := range []string{
		".npmrc", ".yarnrc", ".bunfig.toml", ".pip/pip.conf", ".condarc", ".gemrc",
		".m2/settings.xml", ".m2/toolchains.xml",
		".asdfrc", ".inputrc",
	} {
		paths = append(paths, filepath.Join(v.home, name))
	}
	for _, dir := range append(v.spec.Project.FoldersAbove(), v.home) {
		for _, name := range inheritedSettings {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	for _, name := range []string{
		"git/ignore", "git/attributes", ".bunfig.toml", "pip/pip.conf", "uv/uv.toml",
		"pypoetry/config.toml", "go/env", "mise/config.toml",
	} {
		paths = append(paths, filepath.Join(v.configHome(), name))
	}
	for _, variable := range []string{
		"NPM_CONFIG_USERCONFIG", "npm_config_userconfig", "PIP_CONFIG_FILE", "UV_CONFIG_FILE", "GOENV", "CONDARC",
	} {
		if path := v.getenv(variable); filepath.IsAbs(path) {
			paths = append(paths, path)
		}
	}
	return append(paths,
		filepath.Join(v.locate("CARGO_HOME", v.home, ".cargo"), "config.toml"),
		filepath.Join(v.locate("RUSTUP_HOME", v.home, ".rustup"), "settings.toml"),
		filepath.Join(v.locate("GRADLE_USER_HOME", v.home, ".gradle"), "gradle.properties"),
	)
}

// addSetting gives the command a file of settings, if there is one.
func (v *View) addSetting(path string) {
	if plain, isThere := v.plainSetting(path); isThere {
		v.seed(path, plain)
	}
}

// plainSetting returns a file of settings without its tokens. It returns false if the command gets no copy.
func (v *View) plainSetting(path string) ([]byte, bool) {
	data, _, isThere := v.readSetting(path)
	if !isThere {
		return nil, false
	}
	plain, err := withoutTokens(data)
	if err != nil {
		v.warnOfSetting(path, err)
	}
	return plain, err == nil
}

// addPnpmSettings also names pnpm's usual store, which is then in the private home. Since that is another mount, pnpm
// would else make a store in the project, and refuse a node_modules that was installed on the other side.
func (v *View) addPnpmSettings() {
	store := strconv.Quote(filepath.Join(v.locate("PNPM_HOME", v.dataHome(), "pnpm"), "store"))
	for _, file := range []struct{ name, key, separator string }{
		{name: "rc", key: "store-dir", separator: "="},
		{name: "config.yaml", key: "storeDir", separator: ": "},
	} {
		path := filepath.Join(v.configHome(), "pnpm", file.name)
		plain, _ := v.plainSetting(path)
		isFlowStyle := bytes.HasPrefix(bytes.TrimSpace(plain), []byte("{"))
		if !bytes.Contains(plain, []byte(file.key)) && !isFlowStyle {
			plain = fmt.Appendf(plain, "\n%s%s%s\n", file.key, file.separator, store)
		}
		v.seed(path, plain)
	}
}

// addGitConfig gives the command a git config, and the files that it includes or names.
func (v *View) addGitConfig(path string, depth int) {
	data, source, isThere := v.readSetting(path)
	if !isThere || depth > maxIncludeDepth {
		return
	}
	config, err := gitconfig.Parse(data)
	if err != nil {
		v.warnOfSetting(path, err)
		return
	}
	v.Signing.read(config)
	shown := v.Signing.shownEntries(config)
	if v.spec.RouteGit != nil {
		shown = gitconfig.Rerouted(shown, v.spec.RouteGit)
	}
	v.seed(path, gitconfig.Format(shown))
	// A run in the user's dotfiles could make this file name any other.
	isTrusted := !v.Plan.MayBePlanted(source)
	for _, included := range config.Includes(path, v.home) {
		if isTrusted || v.isNamedAsGits(included) {
			v.addGitConfig(included, depth+1)
		}
	}
	for _, named := range config.NamedPaths(v.home) {
		resolved, err := v.follow(named)
		if err != nil || sandbox.Within(resolved, v.home) {
			continue
		}
		if isTrusted || v.isNamedAsGits(named) && !isFolder(resolved) {
			v.show(resolved, "named in git's config")
		}
	}
}

// isNamedAsGits reports whether a file is git's by its name, as ~/.gitconfig.local and ~/.gitignore_global are.
func (v *View) isNamedAsGits(path string) bool {
	name := strings.TrimPrefix(filepath.Base(path), ".")
	isInGitsFolder := filepath.Dir(path) == filepath.Join(v.configHome(), "git") && name != "credentials"
	startsName := func(start string) bool { return strings.HasPrefix(name, start) }
	return isInGitsFolder || slices.ContainsFunc(gitsNames, startsName)
}

var gitsNames = []string{"gitconfig", "gitignore", "gitattributes", "gitmessage"}

// readSetting returns a file's content, and its path without links. It returns false if the command needs no copy.
func (v *View) readSetting(path string) (data []byte, source string, isThere bool) {
	source, err := v.Plan.Resolve(path, nil)
	if err == nil {
		data, err = nolink.ReadFile(source, maxSettingBytes)
	}
	if err != nil && !nolink.IsAbsent(err) && exists(path) && path != os.DevNull {
		v.warnOfSetting(path, err)
	}
	return data, source, err == nil
}

func (v *View) warnOfSetting(path string, err error) {
	v.Warnings = append(v.Warnings, fmt.Sprintf("The command does not get the settings in %s: %v.", path, err))
}

// seed puts content at path. In the private home the command can change it, as it would its own settings.
func (v *View) seed(path string, content []byte) {
	dir, err := v.followExisting(filepath.Dir(path))
	if err != nil {
		return
	}
	entry := sandbox.Entry{
		Path:    filepath.Join(dir, filepath.Base(path)),
		Access:  sandbox.Generated,
		Content: content,
		Why:     "your settings, without tokens",
	}
	if v.Plan.Around(entry).IsPrivateFolder() {
		entry.Access = sandbox.Seeded
	}
	v.addUnlessDecided(entry)
}
