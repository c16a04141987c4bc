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
	"github.com/warden/warden/cmd/warden/internal/ui"
	"github.com/warden/warden/preset"
)

// settings maps each key to what turns a command line's words into its value.
var settings = map[string]func(words []string) (any, error){
	"ca_file":          oneWord(filepath.Abs),
	"proxy":            oneWord(asTyped),
	"default_env":      oneWord(asTyped),
	"mcp.secret_tools": oneWord(parseBool),
	"mcp.allow_write":  oneWord(parseBool),
	"mcp.allowed_envs": envList,
	"no_proxy":         oneWord(asTyped),
	"approval.command": func(words []string) (any, error) { return resolveCommand(words) },
}

func asTyped(word string) (string, error) { return word, nil }

func envList(words []string) (any, error) {
	envs := preset.SplitList(strings.Join(words, ","))
	return envs, preset.ParseEnvs(envs)
}

func parseBool(word string) (bool, error) {
	value, err := strconv.ParseBool(strings.ToLower(word))
	if err != nil {
		return false, usagef("this setting is true or false")
	}
	return value, nil
}

func oneWord[T any](parse func(string) (T, error)) func([]string) (any, error) {
	return func(words []string) (any, error) {
		if len(words) > 1 {
			return nil, usagef("this setting takes one value")
		}
		return parse(strings.TrimSpace(words[0]))
	}
}

// resolveCommand fixes the program now, since a server runs with another PATH and folder.
func resolveCommand(words []string) ([]string, error) {
	program, err := exec.LookPath(words[0])
	if err != nil {
		return nil, fmt.Errorf("%w; no shell is used, so give the program and its arguments as separate words, after --", err)
	}
	words = append([]string{program}, words[1:]...)
	for i, word := range words {
		// "sh ask.sh" means the file here, and the program will run elsewhere.
		if info, err := os.Stat(word); err == nil && info.Mode().IsRegular() && (i == 0 || strings.Contains(word, ".")) {
			if words[i], err = filepath.Abs(word); err != nil {
				return nil, err
			}
		}
	}
	return words, nil
}

func (a *app) configCommand() *cobra.Command {
	keys := slices.Sorted(maps.Keys(settings))
	change := func(_ *cobra.Command, args []string) (err error) {
		key := strings.ToLower(strings.TrimSpace(args[0]))
		parse, ok := settings[key]
		if !ok {
			return usagef("there is no setting %.40q; there are %s", args[0], strings.Join(keys, ", "))
		}
		var value any
		done := "Unset " + key + "."
		if len(args) > 1 && args[1] != "" {
			if value, err = parse(args[1:]); err != nil {
				return err
			}
			done = "Set " + key + "."
		}
		notes, err := a.home.SetConfig(key, value)
		return report(append(notes, done), err)
	}
	set := &cobra.Command{
		Use:     "set KEY VALUE",
		Short:   "Change a setting",
		Long:    "Change a setting: " + strings.Join(keys, ", ") + ".",
		Example: "  warden config set proxy http://proxy.example.com:3128\n  warden config set approval.command -- ~/bin/ask-my-phone --loud",
		Args:    cobra.MinimumNArgs(2), ValidArgs: keys,
		RunE: a.withHome(change),
	}
	unset := &cobra.Command{
		Use: "unset KEY", Short: "Put a setting back to its default", Example: "  warden config unset proxy",
		Args: arguments(1, 1), ValidArgs: keys, RunE: a.withHome(change),
	}
	show := &cobra.Command{
		Use: "show", Short: "Print the settings in force", Example: "  warden config show", Args: arguments(0, 0),
		RunE: a.withPolicy(func(_ *cobra.Command, policy *home.Policy, _ []string) error {
			return ui.Print(policy.Settings().String())
		}),
	}
	return group("config", "Change and show settings", set, unset, show)
}
