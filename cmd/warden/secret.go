package main

import (
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/broker/kind/httpapi"
	"github.com/warden/warden/cmd/warden/internal/ui"
	"github.com/warden/warden/keychain"
	"github.com/warden/warden/preset"
)

// secretFlags are what the commands that change a value have in common.
type secretFlags struct {
	env, note   string
	hosts, tags listFlag
}

func (f *secretFlags) register(command *cobra.Command, names ...string) *cobra.Command {
	flags := command.Flags()
	flags.StringVar(&f.env, "env", "", "the `environment` that the value is for")
	if slices.Contains(names, "host") {
		flags.Var(&f.hosts, "host", "hosts or origins that the value may be sent to (default: those of its first preset)")
	}
	if slices.Contains(names, "tag") {
		flags.Var(&f.tags, "tag", "tags to find it by; they replace any that it has")
		flags.StringVar(&f.note, "note", "", "a note, which an agent with the secret tools can read")
	}
	return command
}

func (f *secretFlags) change(c *cobra.Command, name string) (change home.SecretChange, err error) {
	if err := preset.CheckName(name); err != nil {
		return change, usageError{err}
	}
	if len(f.note)+len(f.tags.String()) > 2000 {
		return change, usagef("the note and tags are past the limit of 2,000 bytes")
	}
	change.Name = name
	if change.Env, err = parseEnvFlag(f.env); err != nil {
		return change, err
	}
	for _, host := range f.hosts {
		origins, err := httpapi.ParseOrigins(host)
		if err != nil {
			return change, usagef("--host %w", err)
		}
		change.Origins = append(change.Origins, origins...)
	}
	change.Describe = func(info *keychain.Info) {
		if c.Flags().Changed("tag") {
			info.Tags = slices.DeleteFunc(slices.Clone(f.tags), func(tag string) bool { return tag == "" })
		}
		if c.Flags().Changed("note") {
			info.Note = strings.TrimSpace(f.note)
		}
	}
	return change, nil
}

type secretAction func(*home.Home, home.SecretChange) ([]string, error)

func (a *app) secretCommand() *cobra.Command {
	add := a.secretEntry((*home.Home).AddSecret, (*home.Policy).CheckNew)
	add.Use, add.Short = "add NAME [--from-command -- PROGRAM ARGS...]", "Store a secret, from a hidden prompt or stdin"
	add.Example = "  warden secret add gh_pat\n  warden secret add stripe_key --env prod --tag billing\n" +
		"  warden secret add gh_pat --from-command -- op read op://dev/github/token"

	rotate := a.secretEntry((*home.Home).RotateSecret, func(policy *home.Policy, id home.SecretID) error {
		if policy.StoredCheck()(id) == nil { // though a crash may have left it unlisted
			return nil
		}
		return policy.CheckPresent(id)
	})
	rotate.Use, rotate.Short = "rotate NAME", "Replace a secret's value; --host binds it to a further origin"
	rotate.Example = "  warden secret rotate gh_pat\n  warden secret rotate gh_pat --host ghe.example.com"

	return group("secret", "Store, replace, delete and find secrets", add, rotate,
		a.secretChange("edit NAME", "Change a secret's tags or note", "edit gh_pat --tag github,ci", (*home.Home).DescribeSecret, "tag"),
		a.secretChange("remove NAME", "Delete a secret", "remove gh_pat", (*home.Home).RemoveSecret),
		a.secretList(), a.secretImport())
}

func (a *app) secretChange(use, short, example string, apply secretAction, flagNames ...string) *cobra.Command {
	var flags secretFlags
	return flags.register(&cobra.Command{
		Use: use, Short: short, Example: "  warden secret " + example, Args: arguments(1, 1),
		RunE: a.withPolicy(func(c *cobra.Command, _ *home.Policy, args []string) error {
			change, err := flags.change(c, args[0])
			if err != nil {
				return err
			}
			return report(apply(a.home, change))
		}),
	}, flagNames...)
}

// secretEntry returns a command that takes a value and stores it. foresee
// spares a person from typing a value that would be refused.
func (a *app) secretEntry(apply secretAction, foresee func(*home.Policy, home.SecretID) error) *cobra.Command {
	var flags secretFlags
	var revealable, fromCommand, firstLine bool
	command := flags.register(&cobra.Command{
		Args: func(c *cobra.Command, args []string) error {
			switch {
			case fromCommand && (c.ArgsLenAtDash() != 1 || len(args) < 2) || firstLine && !fromCommand:
				return usagef("usage: %s NAME --from-command [--first-line] -- PROGRAM ARGS...", c.CommandPath())
			case fromCommand:
				return nil
			case len(args) > 1:
				return usagef("a value is never an argument, where other programs can see it; type it at the prompt, or pipe it in")
			default:
				return arguments(1, 1)(c, args)
			}
		},
		RunE: a.withPolicy(func(c *cobra.Command, policy *home.Policy, args []string) error {
			change, err := flags.change(c, args[0])
			if err == nil && ui.Interactive() {
				err = foresee(policy, change.SecretID)
			}
			var program []string
			if err == nil && fromCommand {
				program, err = resolveCommand(args[1:])
			} else if err == nil {
				change.Value, err = ui.ReadSecret(change.String())
			}
			if err != nil {
				return err
			}
			describe := change.Describe
			change.Describe = func(info *keychain.Info) {
				describe(info)
				if info.Command, info.FirstLine = program, firstLine; c.Flags().Changed("revealable") {
					info.Revealable = revealable
				}
			}
			return report(apply(a.home, change))
		}),
	}, "host", "tag")
	command.Flags().BoolVar(&revealable, "revealable", false, "let get_secret show it to an agent, when you approve that call")
	command.Flags().BoolVar(&fromCommand, "from-command", false, "keep the command after --, whose output is the value")
	command.Flags().BoolVar(&firstLine, "first-line", false, "take only the command's first line, as for pass")
	return command
}

func (a *app) secretList() *cobra.Command {
	var asJSON bool
	var env string
	command := &cobra.Command{
		Use: "list [QUERY]", Short: "Find secrets by name, tag, note, host or login; never by value", Example: "  warden secret list github",
		RunE: a.withPolicy(func(_ *cobra.Command, policy *home.Policy, args []string) (err error) {
			if env, err = parseEnvFlag(env); err != nil {
				return err
			}
			secrets := slices.DeleteFunc(policy.Secrets(strings.Join(args, " ")), func(s home.SecretListing) bool {
				return env != "" && policy.Resolve(s.Name, env) != s.SecretID
			})
			return printList(secrets, asJSON, "No secrets found. Add one with `warden secret add NAME`.",
				[]string{"NAME", "ENV", "ROTATED", "TAGS", "PRESETS", "BOUND TO", "NOTE"}, secretRow)
		}),
	}
	command.Flags().StringVar(&env, "env", "", "only the values that this `environment` uses")
	jsonFlag(command, &asJSON)
	return command
}

func secretRow(s home.SecretListing) []string {
	if s.Revealable {
		s.Note += " (revealable)"
	}
	if len(s.Command) > 0 {
		s.Note += " (from " + s.Command[0] + ")"
	}
	list := func(items []string) string { return strings.Join(items, ", ") }
	return []string{s.Name, s.Env, s.Rotated.Local().Format(time.DateTime), list(s.Tags), list(s.Presets), list(s.Origins), strings.TrimSpace(s.Note)}
}
