package main

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/cmd/warden/internal/listing"
	"github.com/warden/warden/cmd/warden/internal/ui"
)

func (a *app) auditCommand() *cobra.Command {
	var follow, asJSON bool
	command := &cobra.Command{
		Use:     "audit",
		Short:   "Show the log of calls and changes",
		Example: "  warden audit --last 5\n  warden audit --since 2h --decision refused\n  warden audit --follow --json",
		Args:    arguments(0, 0),
		RunE: a.withHome(func(c *cobra.Command, _ []string) error {
			filter, err := listing.ParseFilter(func(name string) string { return c.Flag(name).Value.String() })
			if err != nil {
				return usagef("--%w", err)
			}
			if filter.Since.IsZero() && (!asJSON || follow) {
				filter.Last = cmp.Or(filter.Last, defaultRows)
			}
			return a.showLog(filter, follow, asJSON)
		}),
	}
	command.Flags().String("last", "", "only the newest `N` rows (default 50; all with --since or --json)")
	command.Flags().String("since", "", "only rows from this `time` on: 2h, 7d, 2027-01-31 or 2027-01-31 09:00")
	command.Flags().String("preset", "", "only this preset's rows")
	command.Flags().String("decision", "", "only auto, approved, windowed, denied, pending or refused")
	command.Flags().BoolVarP(&follow, "follow", "f", false, "go on printing rows as they come")
	jsonFlag(command, &asJSON)
	command.AddCommand(a.auditVerify(), a.auditPrune())
	return command
}

const defaultRows = 50

func (a *app) showLog(filter audit.Filter, follow, asJSON bool) error {
	page, err := a.home.Log.Read(filter)
	if err != nil {
		return err
	}
	if page.Damaged > 0 {
		ui.Say(fmt.Sprintf("%d lines of the log are not records; run `warden audit verify`.", page.Damaged))
	}
	show := func(rows ...audit.Row) error { return ui.PrintJSON(listing.Rows(rows...)...) }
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
		for _, row := range listing.Rows(rows...) {
			table.Add(row.Time.Local().Format(time.DateTime), row.Client, row.Action, row.Where(), string(row.Decision), row.Result(), row.What())
		}
		return table.Flush()
	}
}

func (a *app) auditVerify() *cobra.Command {
	return &cobra.Command{
		Use: "verify", Short: "Check that the log has not been changed, cut short or rewritten", Example: "  warden audit verify", Args: arguments(0, 0),
		RunE: a.withHome(func(*cobra.Command, []string) error {
			progress, done := ui.Progress("Verifying")
			tip, anchor, err := a.home.VerifyLog(progress)
			done()
			if err != nil {
				return err
			}
			return ui.Print(fmt.Sprintf("ok: the chain of %d records is whole, and anchored at record %d\n", tip.Seq-anchor.Start.Seq, anchor.Seq))
		}),
	}
}

func (a *app) auditPrune() *cobra.Command {
	var before string
	var all, yes bool
	command := &cobra.Command{
		Use:     "prune --before TIME | --all",
		Short:   "Remove old segments of the log, and log that",
		Example: "  warden audit prune --before 90d\n  warden audit prune --all",
		Args:    arguments(0, 0),
		RunE: a.withHome(func(*cobra.Command, []string) error {
			switch {
			case all == (before != ""):
				return usagef("give either --before or --all")
			case all && !yes && (!ui.Interactive() || !ui.Confirm("Remove every record of the log, for good?")):
				return errors.New("nothing was removed; in a script, add --yes")
			case all:
				return report([]string{"Removed every record."}, a.home.PruneWholeLog())
			}
			limit, err := listing.ParseTime(before)
			if err != nil {
				return usagef("--before: %w", err)
			}
			removed, err := a.home.PruneLog(limit)
			return report([]string{fmt.Sprintf("Removed %d segments. Only whole ones, of 64 MiB, are removed.", removed)}, err)
		}),
	}
	command.Flags().StringVar(&before, "before", "", "remove the segments that ended before this `time`: 90d, or 2027-01-31")
	command.Flags().BoolVar(&all, "all", false, "remove every record; the only way on from a log that no longer verifies")
	command.Flags().BoolVar(&yes, "yes", false, "do not ask")
	return command
}
