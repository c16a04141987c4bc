package main

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/preset"
	"github.com/warden/warden/preset/tomlfile"
)

const newPreset = "# After editing this file, run `warden confirm`.\nversion = 1\n"

// presetKeys returns the flags that set a key of the same name, in the file's order.
func presetKeys() *pflag.FlagSet {
	keys := pflag.NewFlagSet("", pflag.ContinueOnError)
	keys.SortFlags = false
	keys.String("type", "", "the kind of service; the only one is http")
	keys.String("description", "", "what the agent is told that it is for")
	keys.String("base-url", "", "where calls go: https, or http on loopback")
	keys.String("auth-bearer", "", "send this `secret` as a bearer token")
	keys.Var(new(listFlag), "allowed-methods", "methods that the agent may use (default GET)")
	keys.Var(new(listFlag), "allowed-paths", "exact paths or anchored regexes (default: all, and each call asks)")
	keys.Var(new(listFlag), "denied-paths", "paths that are refused whatever else allows them")
	keys.Var(new(listFlag), "allowed-headers", "further headers that the agent may set")
	keys.String("approval", "", "auto, prompt or deny (default prompt)")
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
			"  warden preset add repos --base-url https://api.github.com --auth-bearer gh_pat \\\n" +
			"      --allowed-paths /user/repos --approval auto --confirm-auto",
		Args: arguments(1, 1),
		RunE: a.withPolicy(func(_ *cobra.Command, _ *home.Policy, args []string) error {
			if err := preset.CheckName(args[0]); err != nil {
				return usageError{err}
			}
			data, err := composePreset(args[0], template, keys)
			if err != nil {
				return err
			}
			p, err := preset.Parse(args[0], data)
			if err != nil {
				return asFlagError(err)
			}
			if err := checkAuto(p.Approval, confirmAuto); err != nil {
				return err
			}
			return report(a.home.AddPreset(p, data))
		}),
	}
	command.Flags().SortFlags = false
	command.Flags().StringVar(&template, "template", "", "start from this built-in preset (default: NAME, if there is no --base-url)")
	command.Flags().AddFlagSet(keys)
	confirmAutoFlag(command, &confirmAuto)
	return command
}

// composePreset writes the given flags into a template, or into an empty preset.
func composePreset(name, template string, keys *pflag.FlagSet) ([]byte, error) {
	data := []byte(newPreset)
	if template != "" || !keys.Changed("base-url") {
		found, ok := preset.FindTemplate(strings.ToLower(cmp.Or(template, name)))
		if data = found.Data; !ok {
			return nil, usagef("%s is not a template; give --base-url, or one of: %s", cmp.Or(template, name), strings.Join(preset.TemplateNames(), ", "))
		}
	}
	file, err := tomlfile.Open(name, data)
	if err != nil {
		return nil, err
	}
	if keys.Changed("base-url") { // a self-hosted service shares no origin with the public one
		err = file.Set("service_origins", nil)
	}
	keys.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && err == nil {
			err = setKey(file, flag)
		}
	})
	return file.Bytes(), err
}

// setKey writes a flag's value under its name, with underscores.
func setKey(file *tomlfile.File, flag *pflag.Flag) error {
	var value any = flag.Value.String()
	if list, ok := flag.Value.(*listFlag); ok {
		value = []string(*list)
	} else if flag.Value.Type() == "int" {
		value, _ = strconv.Atoi(flag.Value.String())
	} else if value == "" {
		return usagef("--%s is empty", flag.Name)
	}
	return file.Set(strings.ReplaceAll(flag.Name, "-", "_"), value)
}

// asFlagError words a fault in a key as one in the flag that set it.
func asFlagError(err error) error {
	if fault, ok := errors.AsType[*tomlfile.KeyError](err); ok {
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
