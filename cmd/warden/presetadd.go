package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/cmd/warden/internal/ui"
	"github.com/warden/warden/preset"
	"github.com/warden/warden/preset/tomlfile"
)

// presetKeys returns the flags that set a key of the same name, in the file's order.
func presetKeys() *pflag.FlagSet {
	keys := pflag.NewFlagSet("", pflag.ContinueOnError)
	keys.SortFlags = false
	keys.String("type", "", "the kind of service; the only one is http")
	keys.String("description", "", "what the agent is told that it is for")
	keys.String("base-url", "", "where calls go: https, or http on loopback")
	keys.String("auth-bearer", "", "send this `secret` as a bearer token")
	keys.String("auth-header", "", "send this `secret` in the header --auth-header-name")
	keys.String("auth-header-name", "", "such as X-Api-Key")
	keys.String("auth-header-prefix", "", "what goes before the secret, such as token")
	keys.String("auth-basic", "", "send this `secret` by Basic: as --auth-user's password, else as it is")
	keys.String("auth-user", "", "the user for --auth-basic")
	keys.String("auth-query", "", "send this `secret` as the query parameter --auth-query-name")
	keys.String("auth-query-name", "", "such as api_key")
	keys.String("oauth-token-url", "", "get an OAuth2 access token here")
	keys.String("oauth-client-id", "", "the OAuth2 client's id")
	keys.String("oauth-client-secret", "", "the `secret` that is the OAuth2 client's")
	keys.String("oauth-refresh-token", "", "the `secret` that is a refresh token (default: use client credentials)")
	keys.Var(new(listFlag), "oauth-scopes", "scopes to ask for with client credentials")
	keys.String("aws-access-key-id", "", "sign by SigV4; the `secret` that is the access key's id")
	keys.String("aws-secret-access-key", "", "the `secret` that is the secret access key")
	keys.String("aws-session-token", "", "the `secret` that is the session token, if any")
	keys.String("aws-region", "", "such as eu-west-1")
	keys.String("aws-service", "", "such as s3")
	keys.Var(new(listFlag), "token-env", "variables that get a placeholder under warden run, such as GH_TOKEN")
	keys.StringArrayP("header", "H", nil, "a fixed header, as `'Name: value'`")
	keys.StringArray("default-header", nil, "a header that is sent unless the caller gives it, as `'Name: value'`")
	keys.Var(new(listFlag), "allowed-methods", "methods that the agent may use (default GET)")
	keys.Var(new(listFlag), "allowed-paths", "exact paths or anchored regexes (default: all, and each call asks)")
	keys.Var(new(listFlag), "denied-paths", "paths that are refused whatever else allows them")
	keys.Var(new(listFlag), "allowed-headers", "further headers that the agent may set")
	keys.Var(new(listFlag), "denied-query", "parameters that are refused, in a query or a body")
	keys.Var(new(listFlag), "hidden-fields", "JSON fields whose values are redacted, at any depth")
	keys.Var(new(listFlag), "download-hosts", "hosts to which a redirect is followed, with no credential")
	keys.Var(new(listFlag), "response-fields", "the only fields of a JSON body that the agent sees")
	keys.String("graphql-path", "", "parse what goes to this path as GraphQL; queries count as reads")
	keys.Var(new(listFlag), "graphql-mutations", "the mutations that are allowed")
	keys.Var(new(listFlag), "graphql-denied-fields", "fields that are refused anywhere in a document")
	keys.String("approval", "", "auto, prompt or deny (default prompt)")
	keys.StringArray("env-base-url", nil, "another base URL for one environment, as `env=URL`")
	keys.StringArray("env-approval", nil, "another approval for one environment, as `env=approval`")
	keys.Int("window", 0, "`seconds` for which one approval may cover later calls")
	keys.Int("rate-limit", 0, "the most `calls` in a minute")
	keys.Int("max-response-bytes", 0, "where a result is cut (default 32768)")
	keys.Int("max-download-bytes", 0, "the largest decoded response (default 10485760)")
	keys.Int("timeout", 0, "`seconds` that a call may take (default 30)")
	return keys
}

func (a *app) presetAdd() *cobra.Command {
	var template string
	var confirmAuto bool
	keys := presetKeys()
	command := &cobra.Command{
		Use:   "add NAME",
		Short: "Add a preset, from a template or from flags",
		Example: "  warden preset add github-read\n" +
			"  warden preset add gitea-write --base-url https://git.example.com\n" +
			"  warden preset add work --template gitlab-read --base-url https://git.example.com\n" +
			"  warden preset add repos --base-url https://api.github.com --auth-bearer gh_pat \\\n" +
			"      --allowed-paths /user/repos --approval auto --confirm-auto",
		Args: arguments(1, 1),
		RunE: a.withPolicy(func(_ *cobra.Command, policy *home.Policy, args []string) error {
			if err := preset.CheckName(args[0]); err != nil {
				return usageError{err}
			}
			start, err := chooseTemplate(args[0], template, keys)
			if err != nil {
				return err
			}
			data, err := composePreset(start, keys)
			if err != nil {
				return err
			}
			p, err := preset.Parse(args[0], data)
			if err != nil {
				return asFlagError(err)
			}
			for _, env := range append(slices.Collect(maps.Keys(p.Overrides)), "") {
				if err := checkAuto(p.In(env).Approval, confirmAuto); err != nil {
					return err
				}
			}
			return a.addWithSecrets(p, data, policy, start)
		}),
	}
	command.Flags().SortFlags = false
	command.Flags().StringVar(&template, "template", "",
		"start from this built-in preset (default: NAME, unless the flags give a base URL, a credential and paths)")
	command.Flags().AddFlagSet(keys)
	confirmAutoFlag(command, &confirmAuto)
	return command
}

// addWithSecrets adds a preset and, if a person is there to give them, the values that it lacks.
// It asks for them all before it writes anything, so that giving up at a prompt leaves nothing behind.
func (a *app) addWithSecrets(p *preset.Preset, data []byte, policy *home.Policy, start preset.Template) error {
	missing := missingSecrets(p, policy)
	if _, err := os.Lstat(a.home.PresetPath(p.Name)); err == nil {
		missing = nil // AddPreset will refuse the name, so nobody should type a token first.
	}
	if len(missing) > 0 && start.Token != "" {
		ui.Say("Token: " + start.Token)
	}
	secrets, err := askForSecrets(missing, policy)
	if err != nil {
		return fmt.Errorf("preset %s was not added: %w", p.Name, err)
	}

	// One interrupt does not part the preset from its secrets. A second one ends the process.
	untilSignal()
	if err := report(a.home.AddPreset(p, data)); err != nil {
		return err
	}
	for _, secret := range secrets {
		if err := report(a.home.AddSecret(secret)); err != nil {
			return fmt.Errorf("the preset is added, but not its secret %s: %w", secret.Name, err)
		}
	}
	return nil
}

func missingSecrets(p *preset.Preset, policy *home.Policy) []home.SecretID {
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

// asFlagError words a fault in a key as one in the flag that set it.
func asFlagError(err error) error {
	if fault, ok := errors.AsType[*tomlfile.KeyError](err); ok {
		for flag, table := range headerTables {
			if fault.Key == table {
				fault.Key = flag
			}
		}
		return fmt.Errorf("--%s: %w", strings.ReplaceAll(fault.Key, "_", "-"), fault.Err)
	}
	return err
}

func confirmAutoFlag(command *cobra.Command, value *bool) {
	command.Flags().BoolVar(value, "confirm-auto", false, "agree that with auto, calls go out with nobody asked")
}

func checkAuto(approval preset.Approval, confirmed bool) error {
	if approval == preset.Auto && !confirmed {
		return usagef("with auto, every allowed call goes out with nobody asked; add --confirm-auto if you mean that")
	}
	return nil
}
