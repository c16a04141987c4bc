package main

import (
	"cmp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/cmd/warden/internal/listing"
	"github.com/warden/warden/cmd/warden/internal/ui"
)

func (a *app) keyCommand() *cobra.Command {
	var asJSON bool
	list := &cobra.Command{
		Use: "list", Short: "List the keys", Example: "  warden key list", Args: arguments(0, 0),
		RunE: a.withPolicy(func(_ *cobra.Command, policy *home.Policy, _ []string) error {
			return printList(policy.Keys(), asJSON, "No keys. Add one with `warden key add NAME`.", []string{"NAME", "EXPIRES", "ENV", "ACCESS"}, keyRow)
		}),
	}
	jsonFlag(list, &asJSON)
	remove := &cobra.Command{
		Use: "remove NAME", Short: "End a key at once, and its logins", Example: "  warden key remove ci", Args: arguments(1, 1),
		RunE: a.withPolicy(func(_ *cobra.Command, _ *home.Policy, args []string) error {
			return report([]string{"Removed key " + args[0] + "."}, a.home.RemoveKey(args[0]))
		}),
	}
	return group("key", "Make keys for `warden serve`", a.keyAdd(), list, remove)
}

func keyRow(key home.Key) []string {
	expires, access := "never", strings.Join(key.Presets, ", ")
	if key.Expired() {
		expires = "expired"
	} else if !key.Expires.IsZero() {
		expires = key.Expires.Local().Format(time.DateTime)
	}
	if key.Admin {
		access = "admin"
	}
	if access = cmp.Or(access, "all presets"); key.SecretTools {
		access += ", and the secret tools"
	}
	return []string{key.Name, expires, key.Env, access}
}

func (a *app) keyAdd() *cobra.Command {
	var key home.Key
	var expires string
	command := &cobra.Command{
		Use:     "add NAME",
		Short:   "Make a key, and print it once",
		Example: "  warden key add ci --preset github-read --expires 30d\n  warden key add me --admin",
		Args:    arguments(1, 1),
		RunE: a.withPolicy(func(_ *cobra.Command, _ *home.Policy, args []string) (err error) {
			switch key.Name = args[0]; {
			case key.Admin && (key.AllPresets || key.Presets != nil || key.Env != "" || key.SecretTools):
				return usagef("an admin key is for the page, and makes no calls; make another key for the agent")
			case !key.Admin && key.AllPresets == (key.Presets != nil):
				return usagef("give either --preset or --all-presets, or else --admin")
			}
			if key.Env, err = parseEnvFlag(key.Env); err != nil {
				return err
			}
			if expires != "" {
				life, err := listing.ParseDuration(expires)
				if err != nil {
					return usagef("--expires: %w", err)
				}
				key.Expires = time.Now().Add(life).UTC()
			}
			token, err := a.home.AddKey(key)
			if err != nil {
				return err
			}
			ui.Say("This is the only time that key " + key.Name + " is shown.")
			return ui.Print(token + "\n")
		}),
	}
	flags := command.Flags()
	flags.Var((*listFlag)(&key.Presets), "preset", "the presets that it may use")
	flags.BoolVar(&key.AllPresets, "all-presets", false, "let it use every preset, later ones too")
	flags.StringVar(&key.Env, "env", "", "the only `environment` that it may use")
	flags.BoolVar(&key.SecretTools, "secret-tools", false, "give it the secret tools, if mcp.secret_tools is on")
	flags.BoolVar(&key.Admin, "admin", false, "make a key for the page and /api/, and not for an agent")
	flags.StringVar(&expires, "expires", "", "how long it lasts, such as 12h or 30d (default: until it is removed)")
	return command
}
