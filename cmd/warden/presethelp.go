package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

// groupFlagsByType has the command's help list each kind's flags under a heading of their own.
func groupFlagsByType(command *cobra.Command) {
	command.SetUsageFunc(func(c *cobra.Command) error {
		var text strings.Builder
		fmt.Fprintf(&text, "Usage:\n  %s\n\nExamples:\n%s\n", c.UseLine(), c.Example)
		isShared := func(flag string) bool {
			return !slices.ContainsFunc(kinds, func(k *kind.Kind) bool { return hasFlag(k, flag) })
		}
		fmt.Fprintf(&text, "\nFlags:\n%s", flagUsages(c.LocalFlags(), isShared))
		for _, k := range kinds {
			isOwn := func(flag string) bool { return hasFlag(k, flag) }
			fmt.Fprintf(&text, "\nFlags for --type %s:\n%s", k.Type, flagUsages(c.LocalFlags(), isOwn))
		}
		fmt.Fprintf(&text, "\nGlobal Flags:\n%s", c.InheritedFlags().FlagUsages())
		_, err := fmt.Fprint(c.OutOrStderr(), text.String())
		return err
	})
}

func hasFlag(k *kind.Kind, flag string) bool {
	return slices.ContainsFunc(slices.Concat(k.Keys, k.Setup.Options), func(key preset.Key) bool {
		return key.Help != "" && key.FlagName() == strings.TrimPrefix(flag, envFlagPrefix)
	})
}

func flagUsages(all *pflag.FlagSet, isWanted func(flag string) bool) string {
	var wanted pflag.FlagSet
	all.VisitAll(func(flag *pflag.Flag) {
		if isWanted(flag.Name) {
			wanted.AddFlag(flag)
		}
	})
	return wanted.FlagUsages()
}
