package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/cmd/warden/internal/listing"
	"github.com/warden/warden/cmd/warden/internal/ui"
	"github.com/warden/warden/preset"
	"github.com/warden/warden/preset/tomlfile"
)

func (a *app) presetCommand() *cobra.Command {
	remove := &cobra.Command{
		Use: "remove NAME", Short: "Delete a preset", Example: "  warden preset remove repos", Args: arguments(1, 1),
		RunE: a.withPolicy(func(_ *cobra.Command, _ *home.Policy, args []string) error {
			return report(a.home.RemovePreset(args[0]))
		}),
	}
	return group("preset", "Say what an agent may do with a secret",
		a.presetAdd(), presetTemplates(), a.presetList(), a.presetShow(), a.presetTest(), a.presetGrant(), remove)
}

func (a *app) presetList() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use: "list", Short: "List presets", Example: "  warden preset list", Args: arguments(0, 0),
		RunE: a.withPolicy(func(_ *cobra.Command, policy *home.Policy, _ []string) error {
			names, err := a.home.PresetNames()
			if err != nil {
				return err
			}
			all := listing.Presets(policy, names...)
			err = printList(all, asJSON, "No presets. Add one with `warden preset add NAME`.",
				[]string{"NAME", "STATE", "APPROVAL", "SECRET", "BASE URL"}, func(p listing.Preset) []string {
					return []string{p.Name, string(p.State), string(p.Approval), strings.Join(p.Secrets, ", "), p.BaseURL}
				})
			for _, name := range policy.DeletedPresets(names) {
				ui.Say(fmt.Sprintf("%s: its file was deleted, and would work if it were put back; finish with `warden preset remove %[1]s`", name))
			}
			for _, p := range all {
				if p.Fault != "" && !asJSON {
					ui.Say(p.Name + ": " + p.Fault)
				}
			}
			return err
		}),
	}
	jsonFlag(command, &asJSON)
	return command
}

func (a *app) presetShow() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use: "show NAME", Short: "Print a preset, with its defaults filled in", Example: "  warden preset show github-read", Args: arguments(1, 1),
		RunE: a.withPolicy(func(_ *cobra.Command, policy *home.Policy, args []string) error {
			p, err := policy.Preset(args[0])
			if p.Preset == nil {
				return err
			}
			if err != nil {
				ui.Warn(listing.WithNextStep(err))
			}
			if asJSON {
				return ui.PrintJSON(listing.Presets(policy, p.Name)...)
			}
			text, err := tomlfile.Encode(p.Spec)
			if err != nil {
				return err
			}
			fmt.Fprintln(os.Stderr, "#", ui.Lines(a.home.PresetPath(p.Name)))
			return ui.Print(text)
		}),
	}
	jsonFlag(command, &asJSON)
	return command
}

func (a *app) presetTest() *cobra.Command {
	var request requestFlags
	var flags clientFlags
	command := &cobra.Command{
		Use:     "test NAME METHOD PATH",
		Short:   "Say whether a preset admits a call, without sending it",
		Example: "  warden preset test github-read GET /user/repos",
		Args:    arguments(3, 3),
		RunE: a.withPolicy(func(_ *cobra.Command, policy *home.Policy, args []string) error {
			call, err := request.call(args)
			if err != nil {
				return err
			}
			p, unconfirmed := policy.Preset(call.Preset)
			if p.Preset == nil {
				return unconfirmed
			}
			client, err := flags.client()
			if err != nil {
				return err
			}
			if !client.HasPreset(p.Name) {
				return fmt.Errorf("the project's %s leaves preset %s out", home.ProjectFile, p.Name)
			}
			var grant *preset.Grant
			p, refusal := client.Place(p, flags.env)
			if refusal == nil {
				grant, refusal = p.Check(call.Request, time.Now())
			}
			if refusal != nil {
				return errors.Join(errShown, ui.Print("refused: "+refusal.Error()+"\n"))
			}
			if unconfirmed != nil {
				ui.Say("Once confirmed, " + grant.Rule() + " would admit it.")
				return fmt.Errorf("preset_unconfirmed: %w", unconfirmed)
			}
			if err := policy.CheckSecrets(p.Preset); err != nil {
				ui.Warn(listing.WithNextStep(err))
			}
			if policy.Locked() {
				ui.Say("Warden is locked, so no call goes out now.")
			}
			return ui.Print(describeGrant(grant))
		}),
	}
	request.register(command)
	flags.register(command)
	return command
}

func describeGrant(g *preset.Grant) string {
	p := g.Preset()
	asks := "auto: nobody is asked"
	if !g.Auto() {
		asks = "prompt: a person is asked"
		if p.Window > 0 {
			asks += fmt.Sprintf(", and can open a window of %d s", p.Window)
		}
	}
	text := fmt.Sprintf("admitted: %s %s\nby:       %s\napproval: %s\n", g.Method(), g.URL(), g.Rule(), asks)
	if p.Env() != "" {
		text += "env:      " + p.Env() + "\n"
	}
	if p.RateLimit > 0 {
		text += fmt.Sprintf("rate:     at most %d calls a minute\n", p.RateLimit)
	}
	if !p.Expires.IsZero() {
		text += "expires:  " + p.Expires.Local().Format(time.DateTime) + "\n"
	}
	return text
}
