package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/cmd/warden/internal/editor"
	"github.com/warden/warden/cmd/warden/internal/ui"
)

// errFaultyDraft means that a draft cannot be confirmed, and that the person has been told why.
var errFaultyDraft = errors.New("nothing was changed")

func (a *app) presetEdit() *cobra.Command {
	var yes, resume bool
	command := &cobra.Command{
		Use:   "edit NAME",
		Short: "Change a preset in your editor, and confirm the change",
		Long: "Change a preset in your editor, and confirm the change.\n" +
			"A copy opens in $VISUAL or $EDITOR. The preset works as it did until you confirm.",
		Example: "  warden preset edit github-read\n  EDITOR='code --wait' warden preset edit github-read",
		Args:    arguments(1, 1),
		RunE: a.withPolicy(func(_ *cobra.Command, _ *home.Policy, args []string) error {
			if !ui.Interactive() && (!yes || editor.Chosen() == "") {
				return errors.New("`warden preset edit` needs a terminal, or else --yes and a program in $EDITOR")
			}
			open := a.home.NewDraft
			if resume {
				open = a.home.ResumeDraft
			}
			draft, err := open(args[0])
			if err != nil {
				return err
			}
			err = a.editDraft(draft, yes)
			if err == nil || !draft.HoldsWork() {
				draft.Discard()
				return err
			}
			const format = "Your copy is kept in %s. Go on with `warden preset edit %s --resume`."
			ui.Say(fmt.Sprintf(format, draft.Path, args[0]))
			return err
		}),
	}
	command.Flags().BoolVar(&yes, "yes", false, "do not ask before confirming")
	command.Flags().BoolVar(&resume, "resume", false, "open the copy that was kept last, and not a new one")
	return command
}

// editDraft opens the editor until the draft has no fault, or the person gives up.
func (a *app) editDraft(draft *home.Draft, yes bool) error {
	for {
		if err := editor.Open(draft.Path); err != nil {
			return fmt.Errorf("nothing was changed: %w", err)
		}
		err := a.confirmDraft(draft, yes)
		for errors.Is(err, home.ErrStaleReview) {
			ui.Say("The policy changed while you were reading, so here is the change again.")
			err = a.confirmDraft(draft, yes)
		}
		if !errors.Is(err, errFaultyDraft) || !ui.Interactive() || !ui.Confirm("Open the editor again?") {
			return err
		}
	}
}

func (a *app) confirmDraft(draft *home.Draft, yes bool) error {
	review, err := draft.Review()
	if err != nil {
		return err
	}
	if len(review.Changes) == 0 {
		ui.Say("Nothing was changed. An editor with a window of its own must be told to wait, as in `code --wait`.")
		return nil
	}
	change := review.Changes[0]
	keepsMeaning := change.Fault == nil && change.Before == change.After
	if keepsMeaning {
		ui.Say("Only comments or layout differ from what is confirmed.")
	} else if err := showReview(review.Review); err != nil {
		return err
	}
	if change.Fault != nil {
		return errFaultyDraft
	}
	if review.Overtaken == nil {
		return a.confirm(review.Review, yes || keepsMeaning)
	}

	// The other change may have been a restriction, so only a person who has read this may undo it.
	if !ui.Interactive() {
		return errors.New("nothing was changed: the preset's file changed meanwhile, and your copy would undo that")
	}
	kept, err := draft.Keep("replaced", review.Overtaken)
	if err != nil {
		return err
	}
	ui.Say("The preset's file changed meanwhile, and your copy would undo that.",
		"The newer file is kept in "+kept+".")
	return a.confirm(review.Review, false)
}
