package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/cmd/warden/internal/listing"
	"github.com/warden/warden/cmd/warden/internal/ui"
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
					return []string{p.Name, string(p.State), string(p.Approval), strings.Join(p.Secrets, ", "), p.Address}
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
			text, err := p.TOML()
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
