package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/cmd/warden/internal/ui"
)

func (a *app) auditCommand() *cobra.Command {
	var filter audit.Filter
	var since, decision string
	var follow, asJSON bool
	command := &cobra.Command{
		Use:     "audit",
		Short:   "Show the log of calls and changes",
		Example: "  warden audit --last 5\n  warden audit --since 2h --decision refused\n  warden audit --follow --json",
		Args:    arguments(0, 0),
		RunE: a.withHome(func(c *cobra.Command, _ []string) (err error) {
			filter.Decision = audit.Decision(strings.ToLower(strings.TrimSpace(decision)))
			if decision != "" && !slices.Contains(audit.Decisions, filter.Decision) {
				return usagef("--decision is one of %v", audit.Decisions)
			}
			if c.Flags().Changed("last") && filter.Last < 1 {
				return usagef("--last must be 1 or more")
			}
			if since != "" {
				if filter.Since, err = parseSince(since); err != nil {
					return usagef("--since: %w", err)
				}
			} else if !asJSON || follow {
				filter.Last = cmp.Or(filter.Last, defaultRows)
			}
			return a.showLog(filter, follow, asJSON)
		}),
	}
	command.Flags().IntVar(&filter.Last, "last", 0, "only the newest `N` rows (default 50; all with --since or --json)")
	command.Flags().StringVar(&since, "since", "", "only rows from this `time` on: 2h, 7d, 2027-01-31 or 2027-01-31 09:00")
	command.Flags().StringVar(&filter.Preset, "preset", "", "only this preset's rows")
	command.Flags().StringVar(&decision, "decision", "", "only auto, approved, windowed, denied, pending or refused")
	command.Flags().BoolVarP(&follow, "follow", "f", false, "go on printing rows as they come")
	jsonFlag(command, &asJSON)
	command.AddCommand(a.auditVerify())
	return command
}

const defaultRows = 50

func parseSince(text string) (time.Time, error) {
	if ago, err := parseDuration(text); err == nil {
		return time.Now().Add(-ago), nil
	}
	text = strings.Replace(strings.ToUpper(strings.TrimSpace(text)), " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			return t, nil
		}
	}
	return time.Time{}, errors.New("give a length of time such as 2h or 7d, or a date such as 2027-01-31 or 2027-01-31 09:00")
}

func (a *app) showLog(filter audit.Filter, follow, asJSON bool) error {
	page, err := a.home.Log.Read(filter)
	if err != nil {
		return err
	}
	if page.Damaged > 0 {
		ui.Say(fmt.Sprintf("%d lines of the log are not records; run `warden audit verify`.", page.Damaged))
	}
	show := printRowsAsJSON
	if !asJSON {
		if len(page.Rows) == 0 && !follow {
			ui.Say("No rows.")
			return nil
		}
		show = rowTable()
	}
	if err := show(page.Rows...); err != nil || !follow {
		return err
	}
	return a.home.Log.Follow(untilSignal(), page, filter, func(row audit.Row) error { return show(row) })
}

func rowTable() func(...audit.Row) error {
	table := ui.NewTable("TIME", "CLIENT", "ACTION", "PRESET", "DECISION", "RESULT", "DETAIL")
	return func(rows ...audit.Row) error {
		for _, row := range rows {
			table.Add(row.Time.Local().Format(time.DateTime), row.Client, row.Action, rowPreset(row), string(row.Decision), rowResult(row), rowDetail(row))
		}
		return table.Flush()
	}
}

func rowPreset(row audit.Row) string { return strings.Trim(row.Env+":"+row.Preset, ":") }

func rowResult(row audit.Row) string {
	switch {
	case row.Unfinished:
		return "unfinished"
	case row.Code != "":
		return row.Code
	case row.Status != 0:
		return strconv.Itoa(row.Status)
	default:
		return "ok"
	}
}

func rowDetail(row audit.Row) string {
	parts := []string{row.Secret, row.Method, row.Path, row.Detail}
	if row.Redactions > 0 {
		parts = append(parts, fmt.Sprintf("(%d redacted)", row.Redactions))
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " ")
}

func printRowsAsJSON(rows ...audit.Row) error {
	// These keys are on every line, so a script need not test for them.
	type line struct {
		Time     time.Time      `json:"time"`
		Action   string         `json:"action"`
		Client   string         `json:"client"`
		Preset   string         `json:"preset"`
		Method   string         `json:"method"`
		Path     string         `json:"path"`
		Decision audit.Decision `json:"decision"`
		Status   int            `json:"status"`
		audit.Row
	}
	lines := make([]line, len(rows))
	for i, r := range rows {
		lines[i] = line{r.Time, r.Action, r.Client, r.Preset, r.Method, r.Path, r.Decision, r.Status, r}
	}
	return ui.PrintJSON(lines...)
}

func (a *app) auditVerify() *cobra.Command {
	return &cobra.Command{
		Use: "verify", Short: "Check that the log has not been changed, cut short or rewritten", Example: "  warden audit verify", Args: arguments(0, 0),
		RunE: a.withHome(func(*cobra.Command, []string) error {
			tip, anchored, err := a.home.VerifyLog()
			if err != nil {
				return err
			}
			return ui.Print(fmt.Sprintf("ok: the chain of %d records is whole, and anchored at record %d\n", tip.Seq, anchored.Seq))
		}),
	}
}
