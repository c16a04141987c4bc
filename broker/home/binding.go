package home

import (
	"maps"
	"slices"
	"strings"

	"github.com/warden/warden/broker/kind"
)

// bindings returns, by environment, the origins that p binds a secret to.
func bindings(p *kind.Preset) map[string][]string {
	all := map[string][]string{"": p.Binding()}
	for env := range p.Overrides {
		all[env] = p.In(env).Binding()
	}
	return all
}

// firstBinding picks a value's origins from its first preset's. A plain value serves every environment.
func firstBinding(id SecretID, byEnv map[string][]string) []string {
	if id.Env == "" {
		return sortedSet(slices.Concat(slices.Collect(maps.Values(byEnv))...))
	}
	if origins, ok := byEnv[id.Env]; ok {
		return origins
	}
	return byEnv[""]
}

func sortedSet(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }

// bind ties p's secrets to its service if it is their first preset, and otherwise checks that they are.
func (t *tx) bind(p *kind.Preset) error {
	byEnv := bindings(p)
	for _, name := range p.Secrets() {
		envs := slices.Collect(maps.Keys(byEnv))
		if t.Varies(name) {
			envs = t.index.envsOf[name]
		}
		for _, env := range sortedSet(envs) {
			id := t.Resolve(name, env)
			switch entry, err := t.secret(id); {
			case err != nil:
				return err
			case entry == nil && env == "":
				t.notef("Secret %s does not exist yet; add it with `warden secret add %[1]s`.", name)
			case entry == nil:
			case len(entry.Origins) == 0:
				entry.Origins = firstBinding(id, byEnv)
				t.putSecret(id, *entry)
				t.noteBinding(id)
			default:
				if err := checkBinding(id, entry.Info, p.In(env)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (t *tx) noteBinding(id SecretID) {
	if info, _ := t.Secret(id); len(info.Origins) > 0 {
		t.notef("Secret %s is bound to %s.", id, strings.Join(info.Origins, ", "))
	}
}
