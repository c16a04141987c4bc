package home

import (
	"fmt"
	"slices"
	"strings"
)

// SecretID names one value: a secret's plain one, or the one for an environment.
type SecretID struct {
	Name string `json:"name"`
	Env  string `json:"env,omitempty"`
}

// Key is the value's name in the store and the manifest. No secret's name has an "@".
func (id SecretID) Key() string {
	if id.Env == "" {
		return id.Name
	}
	return id.Name + "@" + id.Env
}

func parseKey(key string) SecretID {
	name, env, _ := strings.Cut(key, "@")
	return SecretID{Name: name, Env: env}
}

func (id SecretID) String() string {
	if id.Env == "" {
		return id.Name
	}
	return id.Name + " (" + id.Env + ")"
}

// Args returns how a command line names the value.
func (id SecretID) Args() string {
	if id.Env == "" {
		return id.Name
	}
	return id.Name + " --env " + id.Env
}

// UnknownEnvError means that no secret and no preset mentions an environment.
type UnknownEnvError struct{ Env string }

func (e *UnknownEnvError) Error() string { return fmt.Sprintf("there is no environment %s", e.Env) }

// Envs lists the environments that a secret has a value for, or a preset has a table for.
func (p *Policy) Envs() []string { return p.index.envs }

// Varies reports whether the secret called name has a value for any environment.
func (p *Policy) Varies(name string) bool { return len(p.index.envsOf[name]) > 0 }

func (p *Policy) hasPlain(name string) bool {
	_, ok := p.Secret(SecretID{Name: name})
	return ok
}

// ShadowsPlain reports whether id is all that keeps a secret's plain value out of use.
func (p *Policy) ShadowsPlain(id SecretID) bool {
	return p.hasPlain(id.Name) && slices.Equal(p.index.envsOf[id.Name], []string{id.Env})
}

// Resolve returns the value that name means in env. A secret that varies never falls back to its plain value.
func (p *Policy) Resolve(name, env string) SecretID {
	if p.Varies(name) {
		return SecretID{Name: name, Env: env}
	}
	return SecretID{Name: name}
}
