package home

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// index is what is worked out from a manifest once, and not at each call.
type index struct {
	// envs are all environments, sorted.
	envs []string
	// envsOf has, for each secret, the environments that it has a value for.
	envsOf map[string][]string
	// users has, for each secret, the presets that name it, oldest first.
	users map[string][]string
	// spellings lists the values by their name in lower case. A change adds to it as it adds values.
	spellings map[string][]SecretID
}

func newIndex(m *manifest) index {
	x := index{
		envsOf:    map[string][]string{},
		users:     map[string][]string{},
		spellings: map[string][]SecretID{},
	}
	envs := map[string]bool{}
	for key := range m.Secrets {
		id := parseKey(key)
		x.addSpelling(id)
		if id.Env != "" {
			envs[id.Env] = true
			x.envsOf[id.Name] = append(x.envsOf[id.Name], id.Env)
		}
	}
	for _, name := range presetsOldestFirst(m) {
		confirmed := m.Presets[name]
		for _, secret := range confirmed.Secrets {
			x.users[secret] = append(x.users[secret], name)
		}
		for env := range confirmed.Bindings {
			envs[env] = true
		}
	}
	delete(envs, "")
	x.envs = slices.Sorted(maps.Keys(envs))
	return x
}

func presetsOldestFirst(m *manifest) []string {
	return slices.SortedFunc(maps.Keys(m.Presets), func(a, b string) int {
		return cmp.Or(cmp.Compare(m.Presets[a].Added, m.Presets[b].Added), cmp.Compare(a, b))
	})
}

func (x index) addSpelling(id SecretID) {
	name := strings.ToLower(id.Name)
	if !slices.Contains(x.spellings[name], id) {
		x.spellings[name] = append(x.spellings[name], id)
	}
}
