package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/warden/warden/cmd/warden/internal/ui"
	"github.com/warden/warden/preset"
)

// listFlag is a flag that may be repeated. It also splits each value, on the commas that are not part of a regex.
type listFlag []string

func (l *listFlag) String() string { return strings.Join(*l, ",") }
func (*listFlag) Type() string     { return "list" }

func (l *listFlag) Set(value string) error {
	*l = append(*l, preset.SplitList(value)...)
	return nil
}

func parseEnvFlag(value string) (string, error) {
	env, err := preset.ParseEnv(value)
	if err != nil {
		return "", usagef("--env: %w", err)
	}
	return env, nil
}

func jsonFlag(command *cobra.Command, value *bool) {
	command.Flags().BoolVar(value, "json", false, "print one JSON object a line")
}

// printList prints items as a table, or as JSON. In place of an empty table it says ifNone.
func printList[T any](items []T, asJSON bool, ifNone string, headings []string, row func(T) []string) error {
	if asJSON {
		return ui.PrintJSON(items...)
	}
	if len(items) == 0 {
		ui.Say(ifNone)
		return nil
	}
	table := ui.NewTable(headings...)
	for _, item := range items {
		table.Add(row(item)...)
	}
	return table.Flush()
}
