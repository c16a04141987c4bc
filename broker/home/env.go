package home

import (
	"maps"
	"slices"
	"strings"
)

// SecretID names one value: a secret's plain one, or the one for an environment.
type SecretID struct {
	Name string `json:"name"`
	Env  string `json:"env,omitempty"`
}

// Key is the value's name in the store and the manifest. No name has an "@".
func (id SecretID) Key() string { return strings.TrimSuffix(id.Name+"@"+id.Env, "@") }

func parseKey(key string) SecretID {
	name, env, _ := strings.Cut(key, "@")
	return SecretID{name, env}
}

func (id SecretID) String() string {
	if id.Env == "" {
		return id.Name
	}
	return id.Name + " (" + id.Env + ")"
}

// Args returns how a command line names the value.
func (id SecretID) Args() string { return strings.TrimSuffix(id.Name+" --env "+id.Env, " --env ") }

// index is what is worked out from a manifest once, and not at each call.
type index struct {
	declared []string
	envsOf   map[string][]string // by secret
	users    map[string][]string // by secret, oldest preset first
	// spellings lists the values by their name in lower case. A change adds to it as it adds values.
	spellings map[string][]SecretID
}

func (x index) addSpelling(id SecretID) {
	name := strings.ToLower(id.Name)
	if !slices.Contains(x.spellings[name], id) {
		x.spellings[name] = append(x.spellings[name], id)
	}
}

func (m *manifest) newIndex() index {
	x := index{envsOf: map[string][]string{}, users: m.users(), spellings: map[string][]SecretID{}}
	declared := map[string]bool{}
	for key := range m.Secrets {
		id := parseKey(key)
		x.addSpelling(id)
		if id.Env != "" {
			declared[id.Env] = true
			x.envsOf[id.Name] = append(x.envsOf[id.Name], id.Env)
		}
	}
	for _, p := range m.Presets {
		for env := range p.Bindings {
			declared[env] = true
		}
	}
	delete(declared, "")
	x.declared = slices.Sorted(maps.Keys(declared))
	return x
}

// Envs lists the environments that a secret has a value for, or a preset has a table for.
func (p *Policy) Envs() []string { return p.index.declared }

// Varies reports whether the secret called name has a value for any environment.
func (p *Policy) Varies(name string) bool { return len(p.index.envsOf[name]) > 0 }

// ShadowsPlain reports whether id is all that keeps a secret's plain value out of use.
func (p *Policy) ShadowsPlain(id SecretID) bool {
	_, plain := p.Secret(SecretID{Name: id.Name})
	return plain && slices.Equal(p.index.envsOf[id.Name], []string{id.Env})
}

// Resolve returns the value that name means in env. A secret that varies never falls back to its plain value.
func (p *Policy) Resolve(name, env string) SecretID {
	if p.Varies(name) {
		return SecretID{name, env}
	}
	return SecretID{Name: name}
}
