package main

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/cmd/warden/internal/listing"
	"github.com/warden/warden/cmd/warden/internal/ui"
)

func (a *app) keyCommand() *cobra.Command {
	return group("key", "Make keys for `warden serve`", a.keyAdd(), a.keyList(), a.keyRemove())
}

func (a *app) keyAdd() *cobra.Command {
	var flags keyAddFlags
	command := &cobra.Command{
		Use:     "add NAME",
		Short:   "Make a key, and print it once",
		Example: "  warden key add ci --preset github-read --expires 30d\n  warden key add me --admin",
		Args:    arguments(1, 1),
		RunE: a.withPolicy(func(_ *cobra.Command, _ *home.Policy, args []string) error {
			key, err := flags.key(args[0])
			if err != nil {
				return err
			}
			token, err := a.home.AddKey(key)
			if err != nil {
				return err
			}
			ui.Say("This is the only time that key " + key.Name + " is shown.")
			return ui.Print(token + "\n")
		}),
	}
	flags.add(command)
	return command
}

type keyAddFlags struct {
	presets     listFlag
	allPresets  bool
	env         string
	secretTools bool
	admin       bool
	expires     string
}

func (f *keyAddFlags) add(command *cobra.Command) {
	flags := command.Flags()
	flags.Var(&f.presets, "preset", "the presets that it may use")
	flags.BoolVar(&f.allPresets, "all-presets", false, "let it use every preset, later ones too")
	flags.StringVar(&f.env, "env", "", "the only `environment` that it may use")
	flags.BoolVar(&f.secretTools, "secret-tools", false, "give it the secret tools, if mcp.secret_tools is on")
	flags.BoolVar(&f.admin, "admin", false, "make a key for the page and /api/, and not for an agent")
	flags.StringVar(&f.expires, "expires", "", "how long it lasts, such as 12h or 30d (default: until it is removed)")
}

func (f *keyAddFlags) key(name string) (home.Key, error) {
	namesPresets := f.presets != nil
	isForAgent := f.allPresets || namesPresets || f.env != "" || f.secretTools
	if f.admin && isForAgent {
		return home.Key{}, usagef("an admin key is for the page, and makes no calls; make another key for the agent")
	}
	if !f.admin && f.allPresets == namesPresets {
		return home.Key{}, usagef("give either --preset or --all-presets, or else --admin")
	}
	env, err := parseEnvFlag(f.env)
	if err != nil {
		return home.Key{}, err
	}
	key := home.Key{
		Name:        name,
		Admin:       f.admin,
		AllPresets:  f.allPresets,
		Presets:     f.presets,
		Env:         env,
		SecretTools: f.secretTools,
	}
	if f.expires != "" {
		life, err := listing.ParseDuration(f.expires)
		if err != nil {
			return home.Key{}, usagef("--expires: %w", err)
		}
		key.Expires = time.Now().Add(life).UTC()
	}
	return key, nil
}

func (a *app) keyList() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:     "list",
		Short:   "List the keys",
		Example: "  warden key list",
		Args:    arguments(0, 0),
		RunE: a.withPolicy(func(_ *cobra.Command, policy *home.Policy, _ []string) error {
			const ifNone = "No keys. Add one with `warden key add NAME`."
			headings := []string{"NAME", "EXPIRES", "ENV", "ACCESS"}
			return printList(policy.Keys(), asJSON, ifNone, headings, keyRow)
		}),
	}
	jsonFlag(command, &asJSON)
	return command
}

func keyRow(key home.Key) []string {
	return []string{key.Name, keyExpiry(key), key.Env, keyAccess(key)}
}

func keyExpiry(key home.Key) string {
	switch {
	case key.Expires.IsZero():
		return "never"
	case key.Expired():
		return "expired"
	default:
		return key.Expires.Local().Format(time.DateTime)
	}
}

func keyAccess(key home.Key) string {
	if key.Admin {
		return "admin"
	}
	access := strings.Join(key.Presets, ", ")
	if key.AllPresets {
		access = "all presets"
	}
	if key.SecretTools {
		access += ", and the secret tools"
	}
	return access
}

func (a *app) keyRemove() *cobra.Command {
	return &cobra.Command{
		Use:     "remove NAME",
		Short:   "End a key at once, and its logins",
		Example: "  warden key remove ci",
		Args:    arguments(1, 1),
		RunE: a.withPolicy(func(_ *cobra.Command, _ *home.Policy, args []string) error {
			err := a.home.RemoveKey(args[0])
			return report([]string{"Removed key " + args[0] + "."}, err)
		}),
	}
}
