package main

import (
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/setup"
	"github.com/warden/warden/keychain"
	"github.com/warden/warden/preset"
)

// maxDescriptionBytes bounds a value's note and tags together.
const maxDescriptionBytes = 2000

func (a *app) secretCommand() *cobra.Command {
	return group("secret", "Store, replace, delete and find secrets",
		a.secretAdd(), a.secretRotate(), a.secretEdit(), a.secretRemove(), a.secretList(), a.secretImport())
}

// secretFlags are what the commands that change a value have in common.
type secretFlags struct {
	env   string
	hosts listFlag
	tags  listFlag
	note  string
}

func (f *secretFlags) addEnv(command *cobra.Command) {
	command.Flags().StringVar(&f.env, "env", "", "the `environment` that the value is for")
}

func (f *secretFlags) addHost(command *cobra.Command) {
	command.Flags().Var(&f.hosts, "host",
		"hosts that the value may be sent to, such as example.com or ssh://example.com:2222 "+
			"(default: those of its first preset)")
}

func (f *secretFlags) addDescription(command *cobra.Command) {
	command.Flags().Var(&f.tags, "tag", "tags to find it by; they replace any that it has")
	command.Flags().StringVar(&f.note, "note", "", "a note, which an agent with the secret tools can read")
}

// change returns the change that the flags ask for, to the secret called name.
func (f *secretFlags) change(c *cobra.Command, name string) (home.SecretChange, error) {
	if err := preset.CheckName(name); err != nil {
		return home.SecretChange{}, usageError{err}
	}
	change, err := f.unnamedChange(c)
	change.Name = name
	return change, err
}

func (f *secretFlags) unnamedChange(c *cobra.Command) (home.SecretChange, error) {
	if len(f.note)+len(f.tags.String()) > maxDescriptionBytes {
		return home.SecretChange{}, usagef("the note and tags are past the limit of 2,000 bytes")
	}
	env, err := parseEnvFlag(f.env)
	if err != nil {
		return home.SecretChange{}, err
	}
	change := home.SecretChange{SecretID: home.SecretID{Env: env}}
	change.Describe = func(info *keychain.Info) { f.describe(c, info) }
	return change, nil
}

// targets returns what --host binds a value to. A bare host is read as usual reads it.
func (f *secretFlags) targets(usual *kind.Kind) ([]string, error) {
	targets, err := setup.ParseTargets(kinds, usual, f.hosts)
	if err != nil {
		return nil, usagef("--host %w", err)
	}
	return targets, nil
}

// describe changes only what a flag was given for.
func (f *secretFlags) describe(c *cobra.Command, info *keychain.Info) {
	if c.Flags().Changed("tag") {
		info.Tags = slices.DeleteFunc(slices.Clone(f.tags), func(tag string) bool { return tag == "" })
	}
	if c.Flags().Changed("note") {
		info.Note = strings.TrimSpace(f.note)
	}
}

func (a *app) secretEdit() *cobra.Command {
	var flags secretFlags
	command := &cobra.Command{
		Use:     "edit NAME",
		Short:   "Change a secret's tags or note",
		Example: "  warden secret edit gh_pat --tag github,ci",
		Args:    arguments(1, 1),
		RunE: a.withPolicy(func(c *cobra.Command, _ *home.Policy, args []string) error {
			change, err := flags.change(c, args[0])
			if err != nil {
				return err
			}
			return reportEffects(a.home.DescribeSecret(change))
		}),
	}
	flags.addEnv(command)
	flags.addDescription(command)
	return command
}

func (a *app) secretRemove() *cobra.Command {
	var flags secretFlags
	command := &cobra.Command{
		Use:     "remove NAME",
		Short:   "Delete a secret",
		Example: "  warden secret remove gh_pat",
		Args:    arguments(1, 1),
		RunE: a.withPolicy(func(c *cobra.Command, _ *home.Policy, args []string) error {
			change, err := flags.change(c, args[0])
			if err != nil {
				return err
			}
			return reportEffects(a.home.RemoveSecret(change))
		}),
	}
	flags.addEnv(command)
	return command
}

func (a *app) secretList() *cobra.Command {
	var asJSON bool
	var envFlag string
	command := &cobra.Command{
		Use:     "list [QUERY]",
		Short:   "Find secrets by name, tag, note, host or login; never by value",
		Example: "  warden secret list github",
		RunE: a.withPolicy(func(_ *cobra.Command, policy *home.Policy, args []string) error {
			env, err := parseEnvFlag(envFlag)
			if err != nil {
				return err
			}
			secrets := policy.Secrets(strings.Join(args, " "))
			if env != "" {
				isUnused := func(s home.SecretListing) bool { return policy.Resolve(s.Name, env) != s.SecretID }
				secrets = slices.DeleteFunc(secrets, isUnused)
			}
			const ifNone = "No secrets found. Add one with `warden secret add NAME`."
			headings := []string{"NAME", "ENV", "ROTATED", "TAGS", "PRESETS", "BOUND TO", "NOTE"}
			return printList(secrets, asJSON, ifNone, headings, secretRow)
		}),
	}
	command.Flags().StringVar(&envFlag, "env", "", "only the values that this `environment` uses")
	jsonFlag(command, &asJSON)
	return command
}

func secretRow(s home.SecretListing) []string {
	note := s.Note
	if s.Revealable {
		note += " (revealable)"
	}
	if len(s.Command) > 0 {
		note += " (from " + s.Command[0] + ")"
	}
	return []string{
		s.Name,
		s.Env,
		s.Rotated.Local().Format(time.DateTime),
		strings.Join(s.Tags, ", "),
		strings.Join(s.Presets, ", "),
		strings.Join(s.Origins, ", "),
		strings.TrimSpace(note),
	}
}
