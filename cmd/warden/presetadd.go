package main

import (
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/upgrade"
	"github.com/warden/warden/cmd/warden/internal/ui"
	"github.com/warden/warden/preset"
)

func (a *app) presetAdd() *cobra.Command {
	var template string
	var confirmAuto, yes bool
	command := &cobra.Command{
		Use:   "add NAME",
		Short: "Add a preset, from a template or from flags",
		Example: "  warden preset add github-read\n" +
			"  warden preset add gitea-write --base-url https://git.example.com\n" +
			"  warden preset add work --template gitlab-read --base-url https://git.example.com\n" +
			"  warden preset add shop --template github-write --scope acme/shop\n" +
			"  warden preset add billing --template ./team/billing.toml\n" +
			"  warden preset add repos --base-url https://api.github.com --auth-bearer gh_pat \\\n" +
			"      --allowed-paths /user/repos --approval auto --confirm-auto",
		Args: arguments(1, 1),
		RunE: a.withPolicy(func(c *cobra.Command, policy *home.Policy, args []string) error {
			if err := preset.CheckName(args[0]); err != nil {
				return usageError{err}
			}
			if err := applyReadsFlag(c.Flags()); err != nil {
				return err
			}
			given, err := givenSettings(c.Flags())
			if err != nil {
				return err
			}
			start, err := chooseTemplate(args[0], template, given)
			if err != nil {
				return err
			}
			data, err := upgrade.Compose(kinds, start, given)
			if err != nil {
				return err
			}
			p, err := kinds.Parse(args[0], data)
			if err != nil {
				return blame(err, start, given)
			}
			if start.IsFile() {
				if err := reviewTemplateFile(p, confirmAuto, yes); err != nil {
					return err
				}
			}
			if err := checkAutoInEachEnv(p, confirmAuto); err != nil {
				return err
			}
			return a.addWithSecrets(p, data, policy, start, given)
		}),
	}
	command.Flags().SortFlags = false
	command.Flags().StringVar(&template, "template", "",
		"start from this built-in preset, or this file of your own "+
			"(default: NAME, unless the flags give a base URL, a credential and paths)")
	command.Flags().BoolVar(&yes, "yes", false, "do not ask whether to take a template's file")
	registerKeyFlags(command.Flags())
	readsFlag(command)
	confirmAutoFlag(command, &confirmAuto)
	return command
}

// addWithSecrets adds a preset and, if a person is there to give them, the values that it lacks.
// It asks for them all before it writes anything, so that giving up at a prompt leaves nothing behind.
func (a *app) addWithSecrets(
	p *kind.Preset, data []byte, policy *home.Policy, start preset.Template, given []preset.Setting,
) error {
	missing := missingSecrets(p, policy)
	_, err := os.Lstat(a.home.PresetPath(p.Name))
	isTaken := err == nil
	if isTaken {
		missing = nil // AddPreset will refuse the name, so nobody should type a token first.
	}
	if len(missing) > 0 && start.Token != "" {
		ui.Say("Token: " + start.Token)
	}
	secrets, err := askForSecrets(missing, policy)
	if err != nil {
		return fmt.Errorf("preset %s was not added: %w", p.Name, err)
	}
	if !isTaken {
		// This comes after the token, which is not to be pasted at a prompt that echoes.
		p, data = offerAutoReads(p, data, given)
	}

	// One interrupt does not part the preset from its secrets. A second one ends the process.
	untilSignal()
	if err := reportEffects(a.home.AddPreset(p, data)); err != nil {
		return err
	}
	if start.Name != "" {
		ui.Say(fmt.Sprintf("It started from template %s, whose rules apply too; see `warden preset show %s`.",
			start.Name, p.Name))
	}
	ui.Say(p.Rules.About().Notes...)
	for _, secret := range secrets {
		if err := reportEffects(a.home.AddSecret(secret)); err != nil {
			return fmt.Errorf("the preset is added, but not its secret %s: %w", secret.Name, err)
		}
	}
	return nil
}

func missingSecrets(p *kind.Preset, policy *home.Policy) []home.SecretID {
	var missing []home.SecretID
	for _, name := range p.Secrets() {
		id := home.SecretID{Name: name}
		_, stored := policy.Secret(id)
		if !stored && !policy.Varies(name) && !slices.Contains(missing, id) {
			missing = append(missing, id)
		}
	}
	return missing
}

// askForSecrets takes a value for each of ids, or none if there is no person to ask. It stores nothing.
func askForSecrets(ids []home.SecretID, policy *home.Policy) ([]home.SecretChange, error) {
	if !ui.Interactive() {
		return nil, nil
	}
	var secrets []home.SecretChange
	for _, id := range ids {
		if err := policy.CheckNew(id); err != nil {
			return nil, err
		}
		value, err := ui.ReadSecret(id.Name)
		if err != nil {
			return nil, err
		}
		secrets = append(secrets, home.SecretChange{SecretID: id, Value: value})
	}
	return secrets, nil
}

func confirmAutoFlag(command *cobra.Command, value *bool) {
	command.Flags().BoolVar(value, "confirm-auto", false, "agree that with auto, calls go out with nobody asked")
}

func checkAutoInEachEnv(p *kind.Preset, confirmed bool) error {
	for env := range p.Overrides {
		if err := checkAuto(p.In(env).Approval, confirmed); err != nil {
			return err
		}
	}
	return checkAuto(p.Approval, confirmed)
}

// checkAuto refuses auto unless the person has said that they mean it.
func checkAuto(approval preset.Approval, confirmed bool) error {
	if confirmed || !approval.SkipsAsking() {
		return nil
	}
	what := "call"
	if approval == preset.AutoReads {
		what = "read"
	}
	return usagef("with %s, every allowed %s goes out with nobody asked; add --confirm-auto if you mean that",
		approval, what)
}
