package run

import (
	"os"
	"slices"
	"strings"
)

// placeholder stands in a variable for a preset's token.
const placeholder = "warden-placeholder"

// tokenlessEnv is this process's environment, with placeholders for the tokens of the served presets, and without
// those of the others. The agent keeps its model's.
func (r *run) tokenlessEnv() ([]string, error) {
	names, err := r.Home.PresetNames()
	if err != nil {
		return nil, err
	}
	env := os.Environ()
	for _, name := range names {
		confirmed, _ := r.Policy.Preset(name) // A preset that is not confirmed still names its variables.
		if confirmed.Preset != nil && !r.isAgentsModel(confirmed.Preset) {
			env = without(env, confirmed.Rules.About().Variables...)
		}
	}
	for _, p := range r.served {
		env = with(env, placeholder, p.rules.About().Variables...)
	}
	return env, nil
}

// without returns env without the variables of these names.
func without(env []string, names ...string) []string {
	return slices.DeleteFunc(env, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(names, name)
	})
}

// with returns env with the variables of these names set to value.
func with(env []string, value string, names ...string) []string {
	env = without(env, names...)
	for _, name := range names {
		env = append(env, name+"="+value)
	}
	return env
}
