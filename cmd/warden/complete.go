package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/preset"
)

// completeEach offers, for each argument in turn, what its source lists.
func completeEach(sources ...func() []string) cobra.CompletionFunc {
	return func(_ *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) >= len(sources) {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return slices.DeleteFunc(sources[len(args)](), func(word string) bool { return !strings.HasPrefix(word, typed) }), cobra.ShellCompDirectiveNoFileComp
	}
}

func words(all ...string) func() []string { return func() []string { return slices.Clone(all) } }

func (a *app) presetNames() []string {
	if a.open() != nil {
		return nil
	}
	names, _ := a.home.PresetNames()
	// A file's name can be anything, and a shell would be handed it.
	return slices.DeleteFunc(names, func(name string) bool { return preset.CheckName(name) != nil })
}

// fromPolicy offers nothing if the policy cannot be read.
func (a *app) fromPolicy(list func(*home.Policy) []string) []string {
	if a.open() == nil {
		if policy, err := a.home.Policy(); err == nil {
			return slices.Compact(slices.Clone(list(policy)))
		}
	}
	return nil
}

func (a *app) envNames() []string { return a.fromPolicy((*home.Policy).Envs) }

func (a *app) secretNames() []string {
	return a.fromPolicy(func(policy *home.Policy) (names []string) {
		for _, secret := range policy.Secrets("") {
			names = append(names, secret.Name)
		}
		return names
	})
}

func (a *app) keyNames() []string {
	return a.fromPolicy(func(policy *home.Policy) (names []string) {
		for _, key := range policy.Keys() {
			names = append(names, key.Name)
		}
		return names
	})
}

// addCompletions tells the shell which arguments and flags take a name that Warden knows.
func (a *app) addCompletions(root *cobra.Command) {
	methods, approvals := words("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"), words("auto", "prompt", "deny")
	positional := map[string][]func() []string{
		"secret rotate": {a.secretNames}, "secret remove": {a.secretNames}, "secret edit": {a.secretNames},
		"preset add": {preset.TemplateNames}, "preset show": {a.presetNames}, "preset remove": {a.presetNames}, "preset grant": {a.presetNames},
		"preset test": {a.presetNames, methods}, "call": {a.presetNames, methods},
		"approval": {a.presetNames, approvals}, "confirm": {a.presetNames}, "key remove": {a.keyNames},
	}
	flags := map[string]func() []string{
		"template": preset.TemplateNames, "preset": a.presetNames, "env": a.envNames, "approval": approvals, "store": words("keychain", "file"),
		"decision": words("auto", "approved", "windowed", "denied", "pending", "refused"),
	}
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	var visit func(*cobra.Command)
	visit = func(command *cobra.Command) {
		if command.Example == "" && !command.Hidden { // cobra's own
			command.Example = "  " + command.CommandPath() + map[string]string{"help": " secret add", "completion": " bash"}[command.Name()]
		}
		if sources, ok := positional[strings.TrimPrefix(command.CommandPath(), "warden ")]; ok {
			command.ValidArgsFunction = completeEach(sources...)
		}
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			source := flags[flag.Name]
			if takes, _ := pflag.UnquoteUsage(flag); takes == "secret" {
				source = a.secretNames
			}
			if source != nil {
				_ = command.RegisterFlagCompletionFunc(flag.Name, func(c *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
					return completeEach(source)(c, nil, typed)
				})
			}
		})
		for _, child := range command.Commands() {
			visit(child)
		}
	}
	visit(root)
}
