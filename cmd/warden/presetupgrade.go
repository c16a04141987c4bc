package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/broker/upgrade"
	"github.com/warden/warden/cmd/warden/internal/listing"
	"github.com/warden/warden/cmd/warden/internal/ui"
)

// upgradeFlags are those of `preset upgrade`.
type upgradeFlags struct {
	template                 string
	yes, dryRun, confirmAuto bool
}

func (a *app) presetUpgrade() *cobra.Command {
	var flags upgradeFlags
	command := &cobra.Command{
		Use:   "upgrade [NAME]",
		Short: "Show what newer templates change, and apply it, keeping your choices",
		Example: "  warden preset upgrade\n  warden preset upgrade github-read --dry-run\n" +
			"  warden preset upgrade github-read --yes --confirm-auto",
		Args: arguments(0, 1),
		RunE: a.withPolicy(func(_ *cobra.Command, policy *home.Policy, args []string) error {
			if flags.template != "" && len(args) == 0 {
				return usagef("--template needs the name of one preset")
			}
			plans, unplanned := a.planUpgrades(policy, args, flags.template)
			err := a.upgrade(plans, flags)
			if len(plans) == 0 && unplanned == nil {
				ui.Say("Nothing to upgrade.")
			}
			if err != nil {
				return err
			}
			return unplanned
		}),
	}
	command.Flags().BoolVar(&flags.yes, "yes", false, "do not ask")
	command.Flags().BoolVar(&flags.dryRun, "dry-run", false, "only show")
	command.Flags().StringVar(&flags.template, "template", "",
		"follow this built-in template or file from now on, as when the file has moved")
	confirmAutoFlag(command, &flags.confirmAuto)
	return command
}

// planUpgrades returns the upgrades that are due among the named presets, or among all. One preset's failure is
// reported, and does not hold the others up.
func (a *app) planUpgrades(policy *home.Policy, named []string, template string) ([]*upgrade.Plan, error) {
	names := named
	var failure error
	if len(named) == 0 {
		names, failure = a.home.PresetNames()
	}
	comparer := upgrade.NewComparer(kinds, policy)
	var plans []*upgrade.Plan
	for _, name := range names {
		plan, err := comparer.PlanIfDue(name, template)
		switch {
		case errors.Is(err, upgrade.ErrNoTemplate) && len(named) == 0:
		case err != nil:
			ui.Warn(listing.WithNextStep(err))
			failure = errShown
		case plan != nil:
			plans = append(plans, plan)
		}
	}
	return plans, failure
}

// upgrade shows plans, and applies those that it may. It fails if it had to leave any.
func (a *app) upgrade(plans []*upgrade.Plan, flags upgradeFlags) error {
	var ready []home.Replacement
	var heldBack []error
	for _, plan := range plans {
		// What could not be shown is not applied.
		if err := ui.Print(listing.Upgrade(plan) + "\n"); err != nil {
			return err
		}
		switch {
		case plan.Obstacle != nil:
			heldBack = append(heldBack, listing.Obstacle(plan))
		case plan.NeedsAuto && !flags.confirmAuto:
			heldBack = append(heldBack, fmt.Errorf("preset %s is not upgraded: more of its calls may then go out "+
				"with nobody asked; add --confirm-auto if you mean that", plan.Name))
		default:
			ready = append(ready, plan.Replacement)
		}
	}
	// These come last, to stand just above the question.
	for _, reason := range heldBack {
		ui.Warn(reason)
	}
	if flags.dryRun {
		return nil
	}
	if err := a.applyUpgrades(ready, flags.yes); err != nil {
		return err
	}
	if len(heldBack) > 0 {
		return errShown
	}
	return nil
}

func (a *app) applyUpgrades(ready []home.Replacement, yes bool) error {
	if len(ready) == 0 {
		return nil
	}
	if !yes && !ui.Interactive() {
		return errors.New("nothing was upgraded: run this on a terminal, or add --yes")
	}
	which := ready[0].Name
	if len(ready) > 1 {
		which = fmt.Sprintf("%d presets", len(ready))
	}
	if !yes && !ui.Confirm("Upgrade "+which+"?") {
		return errors.New("nothing was upgraded")
	}
	effects, err := a.home.UpgradePresets(ready)
	if err != nil {
		return err
	}
	for _, r := range ready {
		ui.Say(fmt.Sprintf("Upgraded %s. Its old file is %s.", r.Name, a.home.BeforeUpgradePath(r.Name)))
	}
	// Presets that lack one secret each say so.
	ui.Say(slices.Compact(slices.Sorted(slices.Values(listing.Effects(effects))))...)
	return nil
}
