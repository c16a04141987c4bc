package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/warden/warden/broker"
	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/cmd/warden/internal/inside"
	"github.com/warden/warden/cmd/warden/internal/listing"
	"github.com/warden/warden/cmd/warden/internal/ui"
	"github.com/warden/warden/preset"
)

func (a *app) presetTest() *cobra.Command {
	var request requestFlags
	var flags clientFlags
	command := &cobra.Command{
		Use:   "test NAME METHOD PATH",
		Short: "Say whether a preset admits a call, without sending it",
		Long:  "Say whether a preset admits a call, without sending it.\n" + toolFormHelp,
		Example: "  warden preset test github-read GET /user/repos\n" +
			`  warden preset test github-read proxy_http '{"path":"/user/repos"}'`,
		Args: arguments(3, 3),
		RunE: a.withPolicy(func(_ *cobra.Command, policy *home.Policy, args []string) error {
			call, err := request.toolCall(args, flags.env, nil)
			if err != nil {
				return err
			}
			client, err := flags.client()
			if err != nil {
				return err
			}
			return printPreview(policy, client, args[0], call)
		}),
	}
	request.register(command)
	flags.register(command)
	return command
}

// printPreview shows what the pipeline's check makes of a call, and what else would stop it. A person is told more of
// a preset that cannot be used than an agent would be.
func printPreview(policy *home.Policy, client broker.Client, name string, given inside.Call) error {
	// A preset that loads comes with an error only if it is not confirmed.
	file, presetErr := policy.Preset(name)
	if file.Preset == nil {
		return presetErr
	}
	if !client.HasPreset(name) {
		return fmt.Errorf("the project's %s leaves preset %s out", home.ProjectFile, name)
	}
	var admitted broker.Admitted
	call, refusal := broker.ReadCall(kinds.Tool(given.Tool), given.Arguments)
	if refusal == nil {
		admitted, refusal = broker.Preview(policy, client, call)
	}
	if admitted.Grant == nil {
		if err := ui.Print("refused: " + refusal.Error() + "\n"); err != nil {
			return err
		}
		sayFix(refusal)
		return errShown
	}
	if presetErr != nil {
		ui.Say("Once confirmed, " + admitted.Action.Rule + " would admit it.")
		return fmt.Errorf("preset_unconfirmed: %w", presetErr)
	}
	if err := policy.CheckSecrets(admitted.Preset); err != nil {
		ui.Warn(listing.WithNextStep(err))
	}
	if policy.Locked() {
		ui.Say("Warden is locked, so no call goes out now.")
	}
	return ui.Print(describeAdmitted(admitted))
}

func describeAdmitted(a broker.Admitted) string {
	asks := "auto: nobody is asked"
	if a.Action.Approval != preset.Auto {
		asks = "prompt: a person is asked"
		if a.OffersWindow() {
			asks += fmt.Sprintf(", and can open a window of %d s", a.Window)
		}
	}
	var text strings.Builder
	fmt.Fprintf(&text, "admitted: %s\n", a.Action.Exact)
	fmt.Fprintf(&text, "by:       %s\n", a.Action.Rule)
	fmt.Fprintf(&text, "approval: %s\n", asks)
	if a.Action.Sentence != "" {
		fmt.Fprintf(&text, "asked as: %s\n", a.Action.Sentence)
	}
	if a.Env != "" {
		fmt.Fprintf(&text, "env:      %s\n", a.Env)
	}
	if a.RateLimit > 0 {
		fmt.Fprintf(&text, "rate:     at most %d calls a minute\n", a.RateLimit)
	}
	if !a.Expires.IsZero() {
		fmt.Fprintf(&text, "expires:  %s\n", a.Expires.Local().Format(time.DateTime))
	}
	return text.String()
}
