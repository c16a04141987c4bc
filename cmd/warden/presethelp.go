package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/warden/warden/broker/kind"
)

// groupFlagsByType has the command's help list each kind's flags under a heading of their own.
func groupFlagsByType(command *cobra.Command) {
	command.SetUsageFunc(func(c *cobra.Command) error {
		var text strings.Builder
		fmt.Fprintf(&text, "Usage:\n  %s\n\nExamples:\n%s\n", c.UseLine(), c.Example)
		fmt.Fprintf(&text, "\nFlags:\n%s", sharedUsages(c.LocalFlags()))
		var types []string
		for i, k := range kinds {
			types = append(types, k.Type)
			usages := ownUsages(c.LocalFlags(), k)
			// Types that have the same flags share a heading.
			if i+1 == len(kinds) || usages != ownUsages(c.LocalFlags(), kinds[i+1]) {
				fmt.Fprintf(&text, "\nFlags for --type %s:\n%s", strings.Join(types, ", "), usages)
				types = nil
			}
		}
		fmt.Fprintf(&text, "\nGlobal Flags:\n%s", c.InheritedFlags().FlagUsages())
		_, err := fmt.Fprint(c.OutOrStderr(), text.String())
		return err
	})
}

// helpOf returns k's own words for a flag, or "" if the flag is not k's.
func helpOf(k *kind.Kind, flag string) string {
	for _, key := range slices.Concat(k.Keys, k.Setup.Options) {
		switch flag {
		case key.FlagName():
			return key.Help
		case envFlagPrefix + key.FlagName():
			return key.EnvHelp
		}
	}
	return ""
}

func sharedUsages(all *pflag.FlagSet) string {
	var shared pflag.FlagSet
	all.VisitAll(func(flag *pflag.Flag) {
		if !slices.ContainsFunc(kinds, func(k *kind.Kind) bool { return helpOf(k, flag.Name) != "" }) {
			shared.AddFlag(flag)
		}
	})
	return shared.FlagUsages()
}

func ownUsages(all *pflag.FlagSet, k *kind.Kind) string {
	var own pflag.FlagSet
	all.VisitAll(func(flag *pflag.Flag) {
		reworded := *flag
		reworded.Usage = helpOf(k, flag.Name)
		if reworded.Usage != "" {
			own.AddFlag(&reworded)
		}
	})
	return own.FlagUsages()
}
