package main

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/cmd/warden/internal/listing"
	"github.com/warden/warden/cmd/warden/internal/ui"
	"github.com/warden/warden/preset"
)

func (a *app) configCommand() *cobra.Command {
	set := &cobra.Command{
		Use:   "set KEY VALUE",
		Short: "Change a setting",
		Long:  "Change a setting: " + strings.Join(settingKeys(), ", ") + ".",
		Example: "  warden config set proxy http://proxy.example.com:3128\n" +
			"  warden config set approval.command -- ~/bin/ask-my-phone --loud",
		Args:      cobra.MinimumNArgs(2),
		ValidArgs: settingKeys(),
		RunE:      a.withHome(a.changeSetting),
	}
	unset := &cobra.Command{
		Use:       "unset KEY",
		Short:     "Put a setting back to its default",
		Example:   "  warden config unset proxy",
		Args:      arguments(1, 1),
		ValidArgs: settingKeys(),
		RunE:      a.withHome(a.changeSetting),
	}
	show := &cobra.Command{
		Use:     "show",
		Short:   "Print the settings in force",
		Example: "  warden config show",
		Args:    arguments(0, 0),
		RunE: a.withPolicy(func(_ *cobra.Command, policy *home.Policy, _ []string) error {
			return ui.Print(policy.Settings().String())
		}),
	}
	return group("config", "Change and show settings", set, unset, show)
}

// changeSetting takes a key and the words of its value. With no value, or an empty one, it removes the setting.
func (a *app) changeSetting(_ *cobra.Command, args []string) error {
	key := strings.ToLower(strings.TrimSpace(args[0]))
	parse, ok := settings[key]
	if !ok {
		return usagef("there is no setting %.40q; there are %s", args[0], strings.Join(settingKeys(), ", "))
	}
	words := args[1:]
	if len(words) == 0 || words[0] == "" {
		effects, err := a.home.SetConfig(key, nil)
		return report(append(listing.Effects(effects), "Unset "+key+"."), err)
	}
	value, err := parse(words)
	if err != nil {
		return err
	}
	effects, err := a.home.SetConfig(key, value)
	return report(append(listing.Effects(effects), "Set "+key+"."), err)
}

// A settingParser turns one or more words of a command line into a setting's value.
type settingParser func(words []string) (any, error)

var settings = map[string]settingParser{
	"approval.command": func(words []string) (any, error) { return resolveCommand(words) },
	"ca_file":          oneWord(filepath.Abs),
	"default_env":      oneWord(asTyped),
	"mcp.allow_write":  oneWord(parseBool),
	"mcp.allowed_envs": envList,
	"mcp.secret_tools": oneWord(parseBool),
	"no_proxy":         oneWord(asTyped),
	"proxy":            oneWord(asTyped),
}

func settingKeys() []string { return slices.Sorted(maps.Keys(settings)) }

func oneWord[T any](parse func(string) (T, error)) settingParser {
	return func(words []string) (any, error) {
		if len(words) > 1 {
			return nil, usagef("this setting takes one value")
		}
		return parse(strings.TrimSpace(words[0]))
	}
}

func asTyped(word string) (string, error) { return word, nil }

func parseBool(word string) (bool, error) {
	value, err := strconv.ParseBool(strings.ToLower(word))
	if err != nil {
		return false, usagef("this setting is true or false")
	}
	return value, nil
}

func envList(words []string) (any, error) {
	envs := preset.SplitList(strings.Join(words, ","))
	if err := preset.ParseEnvs(envs); err != nil {
		return nil, err
	}
	return envs, nil
}

// resolveCommand makes the paths in a command absolute, since a server runs it with another PATH and folder.
func resolveCommand(words []string) ([]string, error) {
	program, err := exec.LookPath(words[0])
	if err != nil {
		const advice = "no shell is used, so give the program and its arguments as separate words, after --"
		return nil, fmt.Errorf("%w; %s", err, advice)
	}
	resolved := append([]string{program}, words[1:]...)
	for i, word := range resolved {
		// In "sh ask.sh" the argument means the file here. In "op read" it does not, even if there is such a file.
		mayBePath := i == 0 || strings.Contains(word, ".")
		if !mayBePath || !isRegularFile(word) {
			continue
		}
		resolved[i], err = filepath.Abs(word)
		if err != nil {
			return nil, err
		}
	}
	return resolved, nil
}

func isRegularFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
