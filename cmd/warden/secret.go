package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/cmd/warden/internal/ui"
	"github.com/warden/warden/keychain"
	"github.com/warden/warden/preset"
)

func (a *app) secretCommand() *cobra.Command {
	add := a.secretEntry((*home.Home).AddSecret, func(policy *home.Policy, name string) error {
		if policy.HasSecret(name) {
			return home.SecretExists(name)
		}
		return nil
	})
	add.Use, add.Short = "add NAME", "Store a secret, from a hidden prompt or stdin"
	add.Example = "  warden secret add gh_pat\n  warden secret add deploy_key --host api.example.com < key.pem"

	rotate := a.secretEntry((*home.Home).RotateSecret, func(policy *home.Policy, name string) error {
		if !policy.HasSecret(name) && policy.CheckStored(home.SecretListing{Name: name}) != nil {
			return home.NoSuchSecret(name)
		}
		return nil
	})
	rotate.Use, rotate.Short = "rotate NAME", "Replace a secret's value; --host binds it to a further origin"
	rotate.Example = "  warden secret rotate gh_pat\n  warden secret rotate gh_pat --host ghe.example.com"

	remove := &cobra.Command{
		Use: "remove NAME", Short: "Delete a secret", Example: "  warden secret remove gh_pat", Args: arguments(1, 1),
		RunE: a.withPolicy(func(_ *cobra.Command, _ *home.Policy, args []string) error {
			return report(a.home.RemoveSecret(args[0]))
		}),
	}
	return group("secret", "Store, replace, delete and list secrets", add, rotate, remove, a.secretList())
}

// secretEntry returns a command that reads a value and stores it. foresee
// spares a person from typing a value that would be refused.
func (a *app) secretEntry(
	store func(*home.Home, string, keychain.Secret, []string) ([]string, error),
	foresee func(*home.Policy, string) error,
) *cobra.Command {
	var hosts listFlag
	command := &cobra.Command{
		Args: func(c *cobra.Command, args []string) error {
			if len(args) > 1 {
				return usagef("a value is never an argument, where other programs can see it; type it at the prompt, or pipe it in")
			}
			return arguments(1, 1)(c, args)
		},
		RunE: a.withPolicy(func(_ *cobra.Command, policy *home.Policy, args []string) error {
			name := args[0]
			if err := preset.CheckName(name); err != nil {
				return usageError{err}
			}
			var origins []string
			for _, host := range hosts {
				more, err := preset.ParseOrigins(host)
				if err != nil {
					return usagef("--host %w", err)
				}
				origins = append(origins, more...)
			}
			if err := foresee(policy, name); err != nil && ui.Interactive() {
				return err
			}
			value, err := ui.ReadSecret(name)
			if err != nil {
				return err
			}
			return report(store(a.home, name, value, origins))
		}),
	}
	command.Flags().Var(&hosts, "host", "hosts or origins that the value may be sent to (default: those of its first preset)")
	return command
}

func (a *app) secretList() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use: "list [QUERY]", Short: "List secrets, without their values", Example: "  warden secret list github", Args: arguments(0, 1),
		RunE: a.withPolicy(func(_ *cobra.Command, policy *home.Policy, args []string) error {
			secrets := slices.DeleteFunc(policy.Secrets(), func(s home.SecretListing) bool {
				return len(args) > 0 && !strings.Contains(strings.ToLower(fmt.Sprint(s.Name, s.Origins, s.Presets)), strings.ToLower(args[0]))
			})
			return printList(secrets, asJSON, "No secrets. Add one with `warden secret add NAME`.",
				[]string{"NAME", "ROTATED", "PRESETS", "BOUND TO"}, func(s home.SecretListing) []string {
					return []string{s.Name, s.Rotated.Local().Format(time.DateTime), strings.Join(s.Presets, ", "), strings.Join(s.Origins, ", ")}
				})
		}),
	}
	jsonFlag(command, &asJSON)
	return command
}
