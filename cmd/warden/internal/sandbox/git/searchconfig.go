package git

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/warden/warden/cmd/warden/internal/sandbox"
	"github.com/warden/warden/cmd/warden/internal/sandbox/git/gitconfig"
	"github.com/warden/warden/cmd/warden/internal/sandbox/guard"
	"github.com/warden/warden/cmd/warden/internal/sandbox/nolink"
)

// maxHook bounds how much of a hook is searched for a manager's name.
const maxHook = 64 << 10

// hookNames are those of githooks(5). They are needed only where the hooks lie among a project's other files.
var hookNames = strings.Fields(`
	applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg commit-msg post-commit
	pre-rebase post-checkout post-merge pre-push pre-receive update proc-receive post-receive post-update
	reference-transaction push-to-checkout pre-auto-gc post-rewrite sendemail-validate fsmonitor-watchman
	post-index-change`)

// managerFiles has, for a word that a hook manager leaves in the hooks that it installs, the project's files that say
// what those hooks run. A final slash marks a folder.
var managerFiles = map[string]string{
	"lefthook": `lefthook.yml lefthook.yaml lefthook.toml lefthook.json .lefthook.yml .lefthook.yaml .lefthook.toml
		.lefthook.json lefthook-local.yml .lefthook-local.yml .config/lefthook.yml .lefthook/ .lefthook-local/`,
	".pre-commit-config": ".pre-commit-config.yaml",
}

// commandNames are the last parts of the keys whose value git runs.
var commandNames = strings.Fields(`
	fsmonitor sshcommand editor pager askpass helper program external command cmd textconv driver clean smudge process`)

// A config is a config file that git reads.
type config struct {
	path string
	file *gitconfig.File
}

func (s *search) userConfigs() []config {
	var configs []config
	for _, path := range s.userFiles {
		configs = append(configs, s.includedConfig(path)...)
	}
	return configs
}

// configsOf returns all the configs that may count for a git folder, whatever the conditions of their includes.
func (s *search) configsOf(gitFolder string) []config {
	return slices.Concat(
		s.userConfigs(),
		s.readConfig(filepath.Join(commonOf(gitFolder), "config")),
		s.readConfig(filepath.Join(gitFolder, "config.worktree")),
	)
}

// includedConfig guards and reads a config that is no repository's own.
func (s *search) includedConfig(path string) []config {
	if _, isRead := s.configs[path]; !isRead {
		s.guard(guard.Rule{Path: path, Locked: true, Why: whyConfig, Judge: configJudge{finder: s.Finder}})
	}
	return s.readConfig(path)
}

// readConfig returns a config and those that it includes. One that git would refuse says nothing.
func (s *search) readConfig(path string) []config {
	if configs, isRead := s.configs[path]; isRead {
		return configs
	}
	s.configs[path] = nil // it may include itself
	target, links := s.followLinks(path)
	if slices.ContainsFunc(links, s.isWritable) && !s.isWritable(target) {
		return nil
	}
	data, _ := nolink.ReadFile(target, maxConfig)
	file, err := gitconfig.Parse(data)
	if err != nil {
		return nil
	}
	configs := []config{{path: target, file: file}}
	for _, include := range file.Includes(path, s.userHome) {
		for _, included := range s.includedConfig(include) {
			if !slices.Contains(configs, included) {
				configs = append(configs, included)
			}
		}
	}
	s.configs[path] = configs
	return configs
}

// useConfigs guards the hooks and programs that configs name, for a git that runs them in dir. If dir is empty, only
// absolute paths count.
func (s *search) useConfigs(configs []config, dir string) {
	for _, c := range configs {
		for _, entry := range c.file.Entries() {
			switch {
			case entry.Value == "":
			case entry.Key == "core.hookspath":
				s.hooks(gitconfig.ExpandPath(entry.Value, dir, s.userHome), dir)
			case entry.Key == "init.templatedir":
				template := gitconfig.ExpandPath(entry.Value, "", s.userHome)
				s.hooks(filepath.Join(template, "hooks"), "")
				s.includedConfig(filepath.Join(template, "config"))
			case slices.Contains(commandNames, entry.Key.Name()):
				s.programs(entry.Value, dir)
			}
		}
	}
}

// programs guards the files that the words of a command name.
func (s *search) programs(command, dir string) {
	for word := range strings.FieldsSeq(command) {
		path := gitconfig.ExpandPath(strings.Trim(word, `!"'`), dir, s.userHome)
		if !s.isWritable(path) {
			continue
		}
		if info, err := os.Lstat(path); err == nil && !info.IsDir() {
			s.guard(guard.Rule{Path: path, Why: whyRun, Judge: s.history.Judge()})
		}
	}
}

// hooks guards a folder of hooks, with what they link to. If root is not empty, they run in that worktree.
func (s *search) hooks(folder, root string) {
	folder = s.follow(folder)
	if folder == "" {
		return
	}
	judge := exceptionJudge{isHarmless: s.isHarmlessHook}
	if filepath.Base(folder) == "_" { // husky's hooks run those of the same name in the folder above
		s.hooks(filepath.Dir(folder), root)
	}
	if s.holdsWritable(folder) || exists(folder, ".git") || isGitFolder(folder) {
		for _, name := range hookNames {
			s.add(guard.Rule{Path: filepath.Join(folder, name), Why: whyRun, Judge: judge})
		}
	} else {
		s.add(guard.Rule{Path: folder, Folder: true, Why: whyRun, Judge: judge})
	}

	entries, _ := nolink.ReadDir(folder)
	for _, entry := range entries {
		if !slices.Contains(hookNames, entry.Name()) {
			continue
		}
		path := filepath.Join(folder, entry.Name())
		if entry.Type() == fs.ModeSymlink {
			path = s.guard(guard.Rule{Path: path, Why: whyRun, Judge: s.history.Judge()})
		}
		if root != "" && s.isWritable(path) {
			s.managers(path, root)
		}
	}
}

// managers guards the files in root from which a hook takes its commands.
func (s *search) managers(hook, root string) {
	data, _ := nolink.ReadFile(hook, maxHook)
	for word, names := range managerFiles {
		if !strings.Contains(string(data), word) {
			continue
		}
		for name := range strings.FieldsSeq(names) {
			s.guard(guard.Rule{
				Path:   filepath.Join(root, name),
				Folder: strings.HasSuffix(name, "/"),
				Why:    "a git hook runs it",
				Judge:  s.history.Judge(),
			})
		}
	}
}

// holdsWritable reports whether dir is one of the writable folders, or lies above one.
func (f *Finder) holdsWritable(dir string) bool {
	return slices.ContainsFunc(f.writable, func(folder string) bool { return sandbox.Within(dir, folder) })
}
