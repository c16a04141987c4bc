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

// defaultRows is how many rows are shown unless a flag asks for others.
const defaultRows = 50

func (a *app) auditCommand() *cobra.Command {
	var follow, asJSON bool
	command := &cobra.Command{
		Use:   "audit",
		Short: "Show the log of calls and changes",
		Example: "  warden audit --last 5\n" +
			"  warden audit --since 2h --decision refused\n" +
			"  warden audit --follow --json",
		Args: arguments(0, 0),
		RunE: a.withHome(func(c *cobra.Command, _ []string) error {
			filter, err := listing.ParseFilter(func(name string) string { return c.Flag(name).Value.String() })
			if err != nil {
				return usagef("--%w", err)
			}
			isExport := asJSON && !follow
			if filter.Since.IsZero() && !isExport {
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

func (a *app) showLog(filter audit.Filter, follow, asJSON bool) error {
	page, err := a.home.Log.Read(filter)
	if err != nil {
		return err
	}
	if page.Damaged > 0 {
		ui.Say(fmt.Sprintf("%d lines of the log are not records; run `warden audit verify`.", page.Damaged))
	}
	if len(page.Rows) == 0 && !asJSON && !follow {
		ui.Say("No rows.")
		return nil
	}

	show := printRowsAsJSON
	if !asJSON {
		show = newRowTable()
	}
	if err := show(page.Rows...); err != nil {
		return err
	}
	if !follow {
		return nil
	}
	return a.home.Log.Follow(untilSignal(), page, filter, func(row audit.Row) error { return show(row) })
}

func printRowsAsJSON(rows ...audit.Row) error {
	return ui.PrintJSON(listing.Rows(rows...)...)
}

// newRowTable returns a function that prints rows. All its calls add to one table, under one heading.
func newRowTable() func(...audit.Row) error {
	table := ui.NewTable("TIME", "CLIENT", "ACTION", "PRESET", "DECISION", "RESULT", "DETAIL")
	return func(rows ...audit.Row) error {
		for _, row := range listing.Rows(rows...) {
			when := row.Time.Local().Format(time.DateTime)
			table.Add(when, row.Client, row.Action, row.Where(), string(row.Decision), row.Result(), row.What())
		}
		return table.Flush()
	}
}

func (a *app) auditVerify() *cobra.Command {
	return &cobra.Command{
		Use:     "verify",
		Short:   "Check that the log has not been changed, cut short or rewritten",
		Example: "  warden audit verify",
		Args:    arguments(0, 0),
		RunE: a.withHome(func(*cobra.Command, []string) error {
			progress, done := ui.Progress("Verifying")
			tip, anchor, err := a.home.Anchor.Verify(progress)
			done()
			if err != nil {
				return err
			}
			const verdict = "ok: the chain of %d records is whole, and anchored at record %d\n"
			return ui.Print(fmt.Sprintf(verdict, tip.Seq-anchor.Start.Seq, anchor.Seq))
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
			if all == (before != "") {
				return usagef("give either --before or --all")
			}
			if all {
				return a.pruneWholeLog(yes)
			}
			return a.pruneLogBefore(before)
		}),
	}
	flags := command.Flags()
	flags.StringVar(&before, "before", "", "remove the segments that ended before this `time`: 90d, or 2027-01-31")
	flags.BoolVar(&all, "all", false, "remove every record; the only way on from a log that no longer verifies")
	flags.BoolVar(&yes, "yes", false, "do not ask")
	return command
}

func (a *app) pruneWholeLog(confirmed bool) error {
	if !confirmed && ui.Interactive() {
		confirmed = ui.Confirm("Remove every record of the log, for good?")
	}
	if !confirmed {
		return errors.New("nothing was removed; in a script, add --yes")
	}
	err := a.home.Anchor.PruneAll()
	return report([]string{"Removed every record."}, err)
}

func (a *app) pruneLogBefore(text string) error {
	before, err := listing.ParseTime(text)
	if err != nil {
		return usagef("--before: %w", err)
	}
	removed, err := a.home.Anchor.Prune(before)
	summary := fmt.Sprintf("Removed %d segments. Only whole ones, of 64 MiB, are removed.", removed)
	return report([]string{summary}, err)
}
