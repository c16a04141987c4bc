package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
	"github.com/spf13/cobra"

	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/cmd/warden/internal/listing"
	"github.com/warden/warden/cmd/warden/internal/ui"
)

func (a *app) confirmCommand() *cobra.Command {
	var yes, afresh bool
	command := &cobra.Command{
		Use:     "confirm [NAME]...",
		Short:   "Review hand edits to presets and settings, and put them into force",
		Example: "  warden confirm\n  warden confirm github-read config.toml\n  warden confirm --yes",
		RunE: a.withHome(func(_ *cobra.Command, names []string) error {
			review, err := a.home.Review(names...)
			if err != nil {
				return err
			}
			review.Afresh = afresh
			if err := review.Check(); err != nil {
				return err
			}
			if review.Lost != nil {
				ui.Say("The confirmed copy is missing or was replaced, so everything is shown as new. Read all of it.")
			} else if len(review.Changes) == 0 {
				ui.Say("Nothing to confirm.")
				return nil
			}
			sound, faults := showChanges(review.Changes)
			if len(sound) == 0 && review.Lost == nil {
				return faults
			}
			showDrops(review)
			switch {
			case !yes && !ui.Interactive():
				return errors.New("nothing was confirmed: run this on a terminal, or add --yes")
			case !yes && !ui.Confirm("Put this into force?"):
				return errors.New("nothing was confirmed")
			}
			if err := report([]string{strings.TrimSpace("Confirmed "+strings.Join(sound, ", ")) + "."}, a.home.Confirm(review)); err != nil {
				return err
			}
			return faults
		}),
	}
	command.Flags().BoolVar(&yes, "yes", false, "do not ask")
	command.Flags().BoolVar(&afresh, "afresh", false, "start again where a home's folder was deleted, and not moved")
	return command
}

// showDrops says, just above the question, what confirming gives up.
func showDrops(review home.Review) {
	for _, dropped := range review.Drops {
		ui.Say("Confirming drops " + dropped + ".")
	}
	if errors.Is(review.Lost, home.ErrNotInKeychain) {
		ui.Say("If this home was moved, do not confirm: `warden init --moved-from OLD_PATH` keeps all of that.")
	}
}

// showChanges prints each change, and returns the names of those that can be confirmed.
func showChanges(changes []home.Change) (sound []string, faults error) {
	for _, c := range changes {
		if c.Fault != nil {
			ui.Warn(fmt.Errorf("%q cannot be confirmed: %w", c.Name, listing.WithNextStep(c.Fault)))
			faults = errShown
			continue
		}
		var text strings.Builder
		switch {
		case c.After == "":
			fmt.Fprintf(&text, "%s was removed\n", c.Name)
		case c.Before == "":
			fmt.Fprintf(&text, "%s is new\n", c.Name)
		default:
			fmt.Fprintf(&text, "%s has changed\n", c.Name)
		}
		const headingLines = 3
		if lines := strings.SplitAfterN(string(diff.Diff("", []byte(c.Before), "", []byte(c.After))), "\n", headingLines+1); len(lines) > headingLines {
			text.WriteString(lines[headingLines])
		}
		for _, note := range c.Notes {
			text.WriteString(note + "\n")
		}
		if err := ui.Print(text.String() + "\n"); err != nil {
			return nil, err // what was not shown is not confirmed
		}
		sound = append(sound, c.Name)
	}
	return sound, faults
}
