package run

import (
	"maps"
	"os"
	"slices"
)

// withServers returns env with the variables that tell programs where the served presets' servers are. It leaves alone
// one that the user has set, and one on which two presets disagree.
//
// It is for the sandbox alone. Outside, a client has its own logins, and such a variable would override them.
func (s *sandboxed) withServers(env []string) []string {
	addresses := map[string][]string{}
	for _, p := range s.served {
		for name, address := range p.rules.About().ServerVariables {
			addresses[name] = append(addresses[name], address)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(addresses)) {
		different := slices.Compact(addresses[name])
		if len(different) == 1 && os.Getenv(name) == "" {
			env = with(env, different[0], name)
		}
	}
	return env
}
