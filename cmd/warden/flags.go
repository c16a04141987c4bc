package main

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/warden/warden/cmd/warden/internal/ui"
	"github.com/warden/warden/preset"
)

// listFlag repeats, and splits on the commas that are not part of a regex.
type listFlag []string

func (l *listFlag) String() string { return strings.Join(*l, ",") }
func (*listFlag) Type() string     { return "list" }

func (l *listFlag) Set(value string) error {
	*l = append(*l, preset.SplitList(value)...)
	return nil
}

var leadingDays = regexp.MustCompile(`^(\d{1,4})d(.*)$`)

// parseDuration is time.ParseDuration, with days, for lengths above zero.
func parseDuration(text string) (time.Duration, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	if match := leadingDays.FindStringSubmatch(text); match != nil {
		days, _ := strconv.Atoi(match[1])
		text = strconv.Itoa(24*days) + "h" + match[2]
	}
	length, err := time.ParseDuration(text)
	if err != nil || length <= 0 {
		return 0, errors.New("give a length of time such as 90s, 15m, 1h or 7d")
	}
	return length, nil
}

func jsonFlag(command *cobra.Command, value *bool) {
	command.Flags().BoolVar(value, "json", false, "print one JSON object a line")
}

// printList prints items as a table, or as JSON.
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
