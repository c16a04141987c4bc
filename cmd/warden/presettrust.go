package main

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/broker/setup"
	"github.com/warden/warden/cmd/warden/internal/ui"
	"github.com/warden/warden/preset"
	"github.com/warden/warden/preset/tomlfile"
)

func (a *app) presetTrust() *cobra.Command {
	command := &cobra.Command{
		Use:   "trust NAME",
		Short: "Show a server's changed host key or certificate, and accept it",
		Example: "  warden preset trust web\n" +
			"  warden preset trust web --fingerprint SHA256:uNiVztksCsDhcc0u9e8BujQXVUpKZIDTMczCvj3tD2s",
		Args: arguments(1, 1),
		RunE: a.withPolicy(func(c *cobra.Command, policy *home.Policy, args []string) error {
			shown, data, err := policy.PresetText(args[0])
			if err != nil {
				return err
			}
			draft, err := setup.NewDraft(a.home, policy, shown.Name, data, ui.Person{})
			if err != nil {
				return err
			}
			draft.Options = givenOptions(c.Flags())
			if err := draft.Trust(c.Context()); err != nil {
				return fmt.Errorf("nothing was changed: %w", asFlagError(err))
			}
			if len(draft.Settings) == 0 {
				ui.Say("Nothing was changed: the confirmed keys still hold.")
				return nil
			}
			return a.writeTrust(shown.Name, data, draft.Settings)
		}),
	}
	registerOptionFlags(command.Flags())
	return command
}

// writeTrust puts settings into the preset called name, if its file is still the one that they were worked out from.
func (a *app) writeTrust(name string, shown []byte, settings []preset.Setting) error {
	before, err := tomlfile.Open(name+".toml", shown)
	if err != nil {
		return err
	}
	intent := audit.Intent{Action: "preset.trust", Preset: name}
	_, err = a.home.EditPreset(intent, func(_ home.Confirmed, file *tomlfile.File) error {
		if !bytes.Equal(file.Bytes(), before.Bytes()) {
			return errors.New("nothing was changed: the preset changed meanwhile, so run this again")
		}
		for _, setting := range settings {
			if err := file.Set(setting.Key, setting.Value); err != nil {
				return err
			}
		}
		return nil
	})
	done := "now trusts the new key"
	if !slices.ContainsFunc(settings, func(s preset.Setting) bool { return s.Key == "host_keys" }) {
		done = "now holds what its server has shown"
	}
	return report([]string{"Preset " + name + " " + done + "."}, err)
}
