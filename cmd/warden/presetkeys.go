package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/warden/warden/preset"
	"github.com/warden/warden/preset/tomlfile"
)

// envFlagPrefix turns a key's flag into the one that sets it for one environment.
const envFlagPrefix = "env-"

// commonHelp is for the flags that several types have. `preset add --help` shows each type's own words instead.
var commonHelp = map[string]string{ //nolint:gosec // It holds help texts.
	"host":        "the server's `name`",
	"port":        "the server's `port` (default: the usual one)",
	"user":        "the `account` on the server",
	"secret":      "the stored `secret` that holds the private key or the password",
	"fingerprint": "accept the host key or certificate with this `fingerprint`; several are parted by commas",
}

// registerKeyFlags adds a flag for each key that a preset of any kind can have, in the order of a file.
func registerKeyFlags(flags *pflag.FlagSet) {
	for _, key := range kinds.Keys() {
		if key.Help == "" {
			continue // The key is for the file alone.
		}
		help := cmp.Or(commonHelp[key.Name], key.Help)
		if key.Name == "type" {
			help += ": " + strings.Join(kinds.Types(), ", ")
		}
		switch key.Type {
		case preset.Number:
			flags.IntP(key.FlagName(), key.Shorthand, 0, help)
		case preset.Switch:
			flags.BoolP(key.FlagName(), key.Shorthand, false, help)
		case preset.List:
			flags.VarP(new(listFlag), key.FlagName(), key.Shorthand, help)
		case preset.Table:
			flags.StringArrayP(key.FlagName(), key.Shorthand, nil, help)
		case preset.Text, preset.SecretName:
			flags.StringP(key.FlagName(), key.Shorthand, "", help)
		}
		if key.EnvHelp != "" {
			flags.StringArray(envFlagPrefix+key.FlagName(), nil, key.EnvHelp)
		}
	}
}

// registerOptionFlags adds the flags that the kinds' set-up takes, and that set no key.
func registerOptionFlags(flags *pflag.FlagSet) {
	for _, k := range kinds {
		for _, option := range k.Setup.Options {
			if flags.Lookup(option.FlagName()) == nil {
				flags.String(option.FlagName(), "", cmp.Or(commonHelp[option.Name], option.Help))
			}
		}
	}
}

// givenOptions returns the values of the flags of registerOptionFlags, by the options' names.
func givenOptions(flags *pflag.FlagSet) map[string]string {
	values := map[string]string{}
	for _, k := range kinds {
		for _, option := range k.Setup.Options {
			if flags.Changed(option.FlagName()) {
				values[option.Name] = flags.Lookup(option.FlagName()).Value.String()
			}
		}
	}
	return values
}

// givenSettings returns what the flags of registerKeyFlags set.
func givenSettings(flags *pflag.FlagSet) ([]preset.Setting, error) {
	var all []preset.Setting
	for _, key := range kinds.Keys() {
		plain, err := settingsOfKey(flags, key)
		if err != nil {
			return nil, err
		}
		byEnv, err := tableSettings(flags, envFlagPrefix+key.FlagName(), "=", "env.%s."+key.Name)
		if err != nil {
			return nil, err
		}
		all = append(all, plain...)
		all = append(all, byEnv...)
	}
	return all, nil
}

// settingsOfKey returns what the key's own flag sets, which is nothing if the flag was not given.
func settingsOfKey(flags *pflag.FlagSet, key preset.Key) ([]preset.Setting, error) {
	name := key.FlagName()
	if key.Help == "" || !flags.Changed(name) {
		return nil, nil
	}
	flag := flags.Lookup(name)
	if list, isList := flag.Value.(*listFlag); isList {
		if strings.TrimSpace(list.String()) == "" {
			return []preset.Setting{{Key: key.Name, Value: []string{}}}, nil
		}
		return []preset.Setting{{Key: key.Name, Value: []string(*list)}}, nil
	}
	switch {
	case key.Type == preset.Table:
		return tableSettings(flags, name, ":", key.Name+".%s")
	case key.Type == preset.Number:
		number, err := flags.GetInt(name)
		return []preset.Setting{{Key: key.Name, Value: number}}, err
	case key.Type == preset.Switch:
		isOn, err := flags.GetBool(name)
		return []preset.Setting{{Key: key.Name, Value: isOn}}, err
	case flag.Value.String() == "":
		return nil, usagef("--%s is empty", name)
	default:
		return []preset.Setting{{Key: key.Name, Value: flag.Value.String()}}, nil
	}
}

// tableSettings reads a flag whose values each name an entry of a table. keyFormat takes that name.
func tableSettings(flags *pflag.FlagSet, flag, separator, keyFormat string) ([]preset.Setting, error) {
	if !flags.Changed(flag) {
		return nil, nil
	}
	values, _ := flags.Lookup(flag).Value.(pflag.SliceValue)
	pairs, err := splitPairs("--"+flag, values.GetSlice(), separator)
	if err != nil {
		return nil, err
	}
	var settings []preset.Setting
	for _, pair := range pairs {
		name := strings.TrimSpace(pair.Name)
		if preset.CheckName(name) != nil || strings.Contains(name, ".") {
			return nil, usagef("--%s needs a name before its %q", flag, separator)
		}
		settings = append(settings, preset.Setting{
			Key:   fmt.Sprintf(keyFormat, name),
			Value: strings.TrimSpace(pair.Value),
		})
	}
	return settings, nil
}

// asFlagError words a fault in a key as one in the flag that set it.
func asFlagError(err error) error {
	fault, isKeyError := errors.AsType[*tomlfile.KeyError](err)
	if !isKeyError {
		return err
	}
	faulty := preset.Key{Name: fault.Key}
	for _, key := range kinds.Keys() {
		if key.Name == fault.Key {
			faulty = key
		}
	}
	return fmt.Errorf("--%s: %w", faulty.FlagName(), fault.Err)
}
