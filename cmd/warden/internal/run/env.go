package run

import (
	"os"
	"slices"
	"strings"

	"github.com/warden/warden/cmd/warden/internal/credential"
)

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
	env = with(env, credential.Placeholder, r.servedVariables()...)
	return r.withPassed(env), nil
}

// servedVariables returns the names of the variables that the served presets' tokens would be in.
func (r *run) servedVariables() []string {
	var names []string
	for _, p := range r.served {
		names = append(names, p.rules.About().Variables...)
	}
	return names
}

// withPassed returns env with the user's own value for each variable that --pass names.
func (r *run) withPassed(env []string) []string {
	for _, name := range r.Pass {
		if value, isSet := os.LookupEnv(name); isSet {
			env = with(env, value, name)
		}
	}
	return env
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
