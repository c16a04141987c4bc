package main

import (
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/setup"
	"github.com/warden/warden/broker/upgrade"
	"github.com/warden/warden/cmd/warden/internal/ui"
	"github.com/warden/warden/preset"
)

// addFlags are the flags of `preset add` that are neither a key's nor a kind's.
type addFlags struct {
	template         string
	confirmAuto, yes bool
}

func (a *app) presetAdd() *cobra.Command {
	var flags addFlags
	command := &cobra.Command{
		Use:   "add NAME",
		Short: "Add a preset, from a template or from flags",
		Example: "  warden preset add github-read\n" +
			"  warden preset add gitea-write --base-url https://git.example.com\n" +
			"  warden preset add work --template gitlab-read --base-url https://git.example.com\n" +
			"  warden preset add shop --template github-write --scope acme/shop\n" +
			"  warden preset add billing --template ./team/billing.toml\n" +
			"  warden preset add web --type ssh --host deploy@web.example.com --secret deploy_key\n" +
			"  warden preset add db --from-url DATABASE_URL\n" +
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
			return a.addPreset(c, policy, args[0], flags)
		}),
	}
	command.Flags().SortFlags = false
	command.Flags().StringVar(&flags.template, "template", "",
		"start from this built-in preset, or this file of your own "+
			"(default: NAME, unless the flags give a base URL, a credential and paths)")
	command.Flags().BoolVar(&flags.yes, "yes", false, "do not ask whether to take a template's file")
	registerKeyFlags(command.Flags())
	registerOptionFlags(command.Flags())
	readsFlag(command)
	confirmAutoFlag(command, &flags.confirmAuto)
	groupFlagsByType(command)
	return command
}

// addPreset asks for all that it needs before it writes anything, so that giving up at a prompt leaves nothing behind.
func (a *app) addPreset(c *cobra.Command, policy *home.Policy, name string, flags addFlags) error {
	given, err := givenSettings(c.Flags())
	if err != nil {
		return err
	}
	start, err := chooseTemplate(name, flags.template, given)
	if err != nil {
		return err
	}
	// Adding it would refuse the name too, but nobody should type a token first.
	if _, err := os.Lstat(a.home.PresetPath(name)); err == nil {
		return &home.PresetExistsError{Name: name, Path: a.home.PresetPath(name)}
	}
	data, err := upgrade.Compose(kinds, start, given)
	if err != nil {
		return err
	}
	draft, err := setup.NewDraft(a.home, policy, name, data, ui.Person{})
	if err != nil {
		return err
	}
	draft.Template = start
	draft.IsUnreviewed = start.IsFile() && !flags.yes
	draft.Options = givenOptions(c.Flags())
	if err := draft.Complete(c.Context(), given); err != nil {
		return fmt.Errorf("preset %s was not added: %w", name, asFlagError(err))
	}
	// What the kind has set counts as the user's choice, which an upgrade keeps.
	if data, err = upgrade.Compose(kinds, start, slices.Concat(given, draft.Settings)); err != nil {
		return err
	}
	p, err := kinds.Parse(name, data)
	if err != nil {
		return blame(err, start, given)
	}
	if start.IsFile() {
		if err := reviewTemplateFile(p, flags.confirmAuto, flags.yes); err != nil {
			return err
		}
	}
	if err := checkAutoInEachEnv(p, flags.confirmAuto); err != nil {
		return err
	}
	if err := draft.FinishSecrets(p); err != nil {
		return fmt.Errorf("preset %s was not added: %w", name, err)
	}
	// This comes after the token, which is not to be pasted at a prompt that echoes.
	p, data = offerAutoReads(p, data, given)
	return a.addWithSecrets(p, data, draft)
}

func (a *app) addWithSecrets(p *kind.Preset, data []byte, draft *setup.Draft) error {
	// One interrupt does not part the preset from its secrets. A second one ends the process.
	untilSignal()
	effects, err := a.home.AddPreset(p, data)
	isAboutToBeAdded := func(e home.Effect) bool {
		return e.Type == home.SecretMissing &&
			slices.ContainsFunc(draft.Entered, func(s home.SecretChange) bool { return s.SecretID == e.Secret })
	}
	if err := reportEffects(slices.DeleteFunc(effects, isAboutToBeAdded), err); err != nil {
		return err
	}
	for _, secret := range draft.Entered {
		if err := reportEffects(a.home.AddSecret(secret)); err != nil {
			return fmt.Errorf("the preset is added, but not its secret %s: %w", secret.Name, err)
		}
	}
	for _, secret := range draft.Rewritten {
		if _, err := a.home.RotateSecret(secret); err != nil {
			return fmt.Errorf("the preset is added, but its secret %s is as it was: %w", secret.Name, err)
		}
		ui.Say(fmt.Sprintf("Stored %s again, in the form that the preset needs.", secret.Name))
	}
	if draft.Template.Name != "" {
		ui.Say(fmt.Sprintf("It started from template %s, whose rules apply too; see `warden preset show %s`.",
			draft.Template.Name, p.Name))
	}
	ui.Say(p.Rules.About().Notes...)
	return nil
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
