package home

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/keychain"
)

// UnboundError means that a preset would send a secret to a target that its value was not entered for.
type UnboundError struct {
	Secret SecretID
	Origin string
	Bound  []string
}

func (e *UnboundError) Error() string {
	bound := cmp.Or(strings.Join(e.Bound, ", "), "no host")
	return fmt.Sprintf("secret %s is bound to %s, not to %s", e.Secret, bound, e.Origin)
}

// checkBinding returns an UnboundError unless the value may go everywhere that p sends it.
func checkBinding(id SecretID, info keychain.Info, p *kind.Preset) error {
	for _, target := range p.Rules.Targets() {
		if !target.Related && !slices.Contains(info.Origins, target.Name) {
			return &UnboundError{Secret: id, Origin: target.Name, Bound: info.Origins}
		}
	}
	return nil
}

// bindings returns the targets that p binds a secret to, by environment. The key "" is for all others.
func bindings(p *kind.Preset) map[string][]string {
	byEnv := map[string][]string{"": p.Binding()}
	for env := range p.Overrides {
		byEnv[env] = p.In(env).Binding()
	}
	return byEnv
}

// firstBinding picks a value's targets from its first preset's. A plain value serves every environment.
func firstBinding(id SecretID, byEnv map[string][]string) []string {
	if id.Env == "" {
		var all []string
		for _, targets := range byEnv {
			all = append(all, targets...)
		}
		return sortedSet(all)
	}
	if targets, ok := byEnv[id.Env]; ok {
		return targets
	}
	return byEnv[""]
}

func sortedSet(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }

// bind ties each of p's secrets to its targets if p is that secret's first preset, and otherwise checks the binding.
func (t *tx) bind(p *kind.Preset) error {
	byEnv := bindings(p)
	for _, name := range p.Secrets() {
		envs := slices.Collect(maps.Keys(byEnv))
		if t.Varies(name) {
			envs = t.index.envsOf[name]
		}
		for _, env := range sortedSet(envs) {
			if err := t.bindValue(p, name, env); err != nil {
				return err
			}
		}
	}
	return nil
}

// bindValue is bind for the one value that name means in env.
func (t *tx) bindValue(p *kind.Preset, name, env string) error {
	id := t.Resolve(name, env)
	entry, err := t.secret(id)
	if err != nil {
		return err
	}
	if entry == nil {
		if env == "" {
			t.note(Effect{Type: SecretMissing, Secret: id})
		}
		return nil
	}
	if len(entry.Origins) > 0 {
		return checkBinding(id, entry.Info, p.In(env))
	}
	entry.Origins = firstBinding(id, bindings(p))
	t.putSecret(id, *entry)
	t.noteBinding(id, entry.Origins)
	return nil
}

func (t *tx) noteBinding(id SecretID, targets []string) {
	if len(targets) > 0 {
		t.note(Effect{Type: SecretBound, Secret: id, List: targets})
	}
}
