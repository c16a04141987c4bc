package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/cmd/warden/internal/listing"
	"github.com/warden/warden/cmd/warden/internal/ui"
	"github.com/warden/warden/preset"
)

func (a *app) presetAllow() *cobra.Command {
	var approvalFlag string
	var confirmAuto, isRead bool
	command := &cobra.Command{
		Use:   "allow NAME METHOD PATH",
		Short: "Let a preset admit one more method and path",
		Long: "Let a preset admit one more method and path.\n" +
			"PATH is literal, and never a regex. Give it as it was sent, or as a whole URL.\n" +
			"A denial is never overridden.",
		Example: "  warden preset allow github-write PUT /repos/acme/shop/pulls/7/merge\n" +
			"  warden preset allow notes POST /v1/search --read --approval auto --confirm-auto",
		Args: arguments(3, 3),
		RunE: a.withPolicy(func(_ *cobra.Command, policy *home.Policy, args []string) error {
			chosen, err := preset.ParseApproval(approvalFlag)
			if err != nil || chosen != preset.Auto && chosen != preset.Prompt {
				return usagef("--approval must be prompt or auto")
			}
			if err := checkAuto(chosen, confirmAuto); err != nil {
				return err
			}
			wish := kind.Wish{Verb: args[1], Object: strings.TrimSpace(args[2]), Approval: chosen, Read: isRead}
			return a.allow(policy, args[0], wish)
		}),
	}
	command.Flags().StringVar(&approvalFlag, "approval", string(preset.Prompt), "prompt, or auto for no question")
	command.Flags().BoolVar(&isRead, "read", false, "the call changes nothing, whatever its method")
	confirmAutoFlag(command, &confirmAuto)
	return command
}

func (a *app) allow(policy *home.Policy, name string, wish kind.Wish) error {
	allowance, err := policy.PlanAllowance(name, wish)
	if err != nil {
		return fmt.Errorf("nothing was changed: %w", err)
	}
	call := allowance.Verb + " " + allowance.Object
	if allowance.Entry == nil {
		const format = "Preset %s already admits %s, by %s, with approval %s. Nothing was changed."
		ui.Say(fmt.Sprintf(format, name, call, allowance.Admitted.Rule, allowance.Admitted.Approval))
		return nil
	}
	effects, err := a.home.Allow(allowance)
	if err != nil {
		return err
	}
	ui.Say(fmt.Sprintf("Preset %s now has a rule for %s", name, call))
	ui.Say(allowance.Covers...)
	ui.Say(listing.Effects(effects)...)
	return nil
}

// sayFix tells a person the command that would allow a refused call, if there is one.
func sayFix(refusal *preset.Refusal) {
	if refusal.Fix != "" {
		ui.Say("To allow it, run `" + refusal.Fix + "`.")
	}
}
