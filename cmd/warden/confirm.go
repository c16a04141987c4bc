package main

import (
	"errors"
	"fmt"
	"strings"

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
			if review.Lost == nil && len(review.Changes) == 0 {
				ui.Say("Nothing to confirm.")
				return nil
			}
			// What could not be shown is not confirmed.
			if err := showReview(review); err != nil {
				return err
			}
			return a.confirm(review, yes)
		}),
	}
	command.Flags().BoolVar(&yes, "yes", false, "do not ask")
	command.Flags().BoolVar(&afresh, "afresh", false, "start again where a home's folder was deleted, and not moved")
	return command
}

func showReview(review home.Review) error {
	if review.Lost != nil {
		ui.Say("The confirmed copy is missing or was replaced, so everything is shown as new. Read all of it.")
	}
	for _, change := range review.Changes {
		if change.Fault != nil {
			ui.Warn(fmt.Errorf("%q cannot be confirmed: %w", change.Name, listing.WithNextStep(change.Fault)))
			continue
		}
		if err := ui.Print(listing.Change(change) + "\n"); err != nil {
			return err
		}
	}
	// This comes last, to stand just above the question.
	ui.Say(listing.Drops(review)...)
	return nil
}

// confirm puts a review that has been shown into force. It fails if any change had a fault, though the rest go in.
func (a *app) confirm(review home.Review, yes bool) error {
	names := review.Confirmable()
	if len(names) == 0 && review.Lost == nil {
		return errShown
	}
	if !yes && !ui.Interactive() {
		return errors.New("nothing was confirmed: run this on a terminal, or add --yes")
	}
	if !yes && !ui.Confirm("Put this into force?") {
		return errors.New("nothing was confirmed")
	}
	if err := a.home.Confirm(review); err != nil {
		return err
	}
	ui.Say(strings.TrimSpace("Confirmed "+strings.Join(names, ", ")) + ".")
	if len(names) < len(review.Changes) {
		return errShown
	}
	return nil
}
