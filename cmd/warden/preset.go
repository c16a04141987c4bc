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
	return group("preset", "Say what an agent may do with a secret",
		a.presetAdd(),
		presetTemplates(),
		a.presetList(),
		a.presetShow(),
		a.presetTest(),
		a.presetAllow(),
		a.presetAddQuery(),
		a.presetEdit(),
		a.presetUpgrade(),
		a.presetTrust(),
		a.presetGrant(),
		a.presetRemove(),
	)
}

func (a *app) presetRemove() *cobra.Command {
	return &cobra.Command{
		Use:     "remove NAME",
		Short:   "Delete a preset",
		Example: "  warden preset remove repos",
		Args:    arguments(1, 1),
		RunE: a.withPolicy(func(_ *cobra.Command, _ *home.Policy, args []string) error {
			return reportEffects(a.home.RemovePreset(args[0]))
		}),
	}
}

func (a *app) presetList() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:     "list",
		Short:   "List presets",
		Example: "  warden preset list",
		Args:    arguments(0, 0),
		RunE: a.withPolicy(func(_ *cobra.Command, policy *home.Policy, _ []string) error {
			return a.listPresets(policy, asJSON)
		}),
	}
	jsonFlag(command, &asJSON)
	return command
}

func (a *app) listPresets(policy *home.Policy, asJSON bool) error {
	names, err := a.home.PresetNames()
	if err != nil {
		return err
	}
	all := listing.Presets(policy, names...)
	headings := []string{"NAME", "STATE", "APPROVAL", "SECRET", "ADDRESS"}
	err = printList(all, asJSON, "No presets. Add one with `warden preset add NAME`.", headings, presetRow)
	if err != nil {
		return err
	}
	for _, name := range policy.DeletedPresets(names) {
		ui.Say(fmt.Sprintf("%s: its file was deleted, and would work if it were put back; "+
			"finish with `warden preset remove %[1]s`", name))
	}
	for _, p := range all {
		if p.Fault != "" && !asJSON {
			ui.Say(p.Name + ": " + p.Fault)
		}
	}
	return nil
}

func presetRow(p listing.Preset) []string {
	return []string{p.Name, string(p.State), string(p.Approval), strings.Join(p.Secrets, ", "), p.Address}
}

func (a *app) presetShow() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:     "show NAME",
		Short:   "Print a preset, with its defaults filled in",
		Example: "  warden preset show github-read",
		Args:    arguments(1, 1),
		RunE: a.withPolicy(func(_ *cobra.Command, policy *home.Policy, args []string) error {
			// A preset that loads but is not confirmed comes with an error, and is shown with a warning.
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
