package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/broker/setup"
	"github.com/warden/warden/cmd/warden/internal/ui"
	"github.com/warden/warden/keychain"
)

func (a *app) secretAdd() *cobra.Command {
	var flags valueFlags
	command := &cobra.Command{
		Use:   "add NAME [--from-command -- PROGRAM ARGS...]",
		Short: "Store a secret, from a hidden prompt or stdin",
		Example: "  warden secret add gh_pat\n" +
			"  warden secret add stripe_key --env prod --tag billing\n" +
			"  warden secret add deploy_key < ~/.ssh/id_ed25519\n" +
			"  warden secret add gh_pat --from-command -- op read op://dev/github/token",
		Args: flags.checkArguments,
		RunE: a.withPolicy(func(c *cobra.Command, policy *home.Policy, args []string) error {
			change, err := flags.changeWithValue(c, args, policy, policy.CheckNew)
			if err != nil {
				return err
			}
			return reportEffects(a.home.AddSecret(change))
		}),
	}
	flags.add(command)
	return command
}

func (a *app) secretRotate() *cobra.Command {
	var flags valueFlags
	command := &cobra.Command{
		Use:     "rotate NAME",
		Short:   "Replace a secret's value; --host binds it to a further host",
		Example: "  warden secret rotate gh_pat\n  warden secret rotate gh_pat --host ghe.example.com",
		Args:    flags.checkArguments,
		RunE: a.withPolicy(func(c *cobra.Command, policy *home.Policy, args []string) error {
			checkPresent := func(id home.SecretID) error {
				// A crash may have left a value in the store that the policy does not list.
				if policy.StoredCheck()(id) == nil {
					return nil
				}
				return policy.CheckPresent(id)
			}
			change, err := flags.changeWithValue(c, args, policy, checkPresent)
			if err != nil {
				return err
			}
			return reportEffects(a.home.RotateSecret(change))
		}),
	}
	flags.add(command)
	return command
}

// valueFlags are those of the commands that take a value.
type valueFlags struct {
	secretFlags
	revealable  bool
	fromCommand bool
	firstLine   bool
}

func (f *valueFlags) add(command *cobra.Command) {
	f.addEnv(command)
	f.addHost(command)
	f.addDescription(command)
	flags := command.Flags()
	flags.BoolVar(&f.revealable, "revealable", false, "let get_secret show it to an agent, when you approve that call")
	flags.BoolVar(&f.fromCommand, "from-command", false, "keep the command after --, whose output is the value")
	flags.BoolVar(&f.firstLine, "first-line", false, "take only the command's first line, as for pass")
}

func (f *valueFlags) checkArguments(c *cobra.Command, args []string) error {
	hasProgram := c.ArgsLenAtDash() == 1 && len(args) > 1
	switch {
	case f.fromCommand && hasProgram:
		return nil
	case f.fromCommand || f.firstLine:
		return usagef("usage: %s NAME --from-command [--first-line] -- PROGRAM ARGS...", c.CommandPath())
	case len(args) > 1:
		return usagef("a value is never an argument, where other programs can see it; " +
			"type it at the prompt, or pipe it in")
	default:
		return arguments(1, 1)(c, args)
	}
}

// changeWithValue returns the change that the command line asks for, with its value or its command.
// On a terminal it calls check first, so that a person does not type a value that would be refused.
func (f *valueFlags) changeWithValue(
	c *cobra.Command, args []string, policy *home.Policy, check func(home.SecretID) error,
) (home.SecretChange, error) {
	change, err := f.change(c, args[0])
	if err != nil {
		return home.SecretChange{}, err
	}
	if _, err := f.targets(setup.KindOfSecret(kinds, policy, change.Name, keychain.Secret{})); err != nil {
		return home.SecretChange{}, err
	}
	if ui.Interactive() {
		if err := check(change.SecretID); err != nil {
			return home.SecretChange{}, err
		}
	}
	var program []string
	if f.fromCommand {
		program, err = resolveCommand(args[1:])
	} else {
		change.Value, err = ui.ReadSecret(change.String())
	}
	if err != nil {
		return home.SecretChange{}, err
	}
	k := setup.KindOfSecret(kinds, policy, change.Name, change.Value)
	if change.Origins, err = f.targets(k); err != nil {
		return home.SecretChange{}, err
	}
	if !f.fromCommand {
		if change.Value, err = setup.Prepare(policy, change.Name, change.Value, ui.Person{}); err != nil {
			return home.SecretChange{}, fmt.Errorf("nothing was stored: %w", err)
		}
	}
	change.Describe = func(info *keychain.Info) {
		f.describe(c, info)
		info.Command = program
		info.FirstLine = f.firstLine
		if c.Flags().Changed("revealable") {
			info.Revealable = f.revealable
		}
	}
	return change, nil
}
