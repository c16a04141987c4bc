package broker

import (
	"cmp"
	"slices"
	"strings"

	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/preset"
)

// Scope is the part of a home that one client may touch.
type Scope struct {
	// DefaultEnv comes before the home's default_env.
	DefaultEnv string
	// Server is set if mcp.allowed_envs applies.
	Server bool
	// SecretTools is set if the client has them, once the settings turn them on.
	SecretTools bool

	// KeyHash, if set, is a key that must still be good when the call goes.
	KeyHash string

	envs    []envBound
	presets [][]string
}

type envBound struct {
	setting string
	allowed []string
}

// Narrow leaves only these environments and presets; nil leaves them all. A refusal names setting.
func (s *Scope) Narrow(setting string, envs, presets []string) {
	if envs != nil {
		s.envs = append(slices.Clip(s.envs), envBound{setting, envs})
	}
	if presets != nil {
		s.presets = append(slices.Clip(s.presets), presets)
	}
}

// BoundsEnvs reports whether Narrow has left out any environment.
func (s Scope) BoundsEnvs() bool { return len(s.envs) > 0 }

// HasPreset reports whether the client may know of a preset.
func (s Scope) HasPreset(name string) bool {
	return !slices.ContainsFunc(s.presets, func(allowed []string) bool { return !slices.Contains(allowed, name) })
}

func (s Scope) checkBounds(policy *home.Policy, env string) *preset.Refusal {
	bounds := s.envs
	if allowed := policy.Settings().MCP.AllowedEnvs; s.Server && allowed != nil {
		bounds = append([]envBound{{"mcp.allowed_envs", allowed}}, bounds...)
	}
	for _, bound := range bounds {
		if env != "" && !slices.Contains(bound.allowed, env) {
			return EnvNotAllowed.Refuse("environment %s is outside %s, which allows %s", env, bound.setting, orNone(bound.allowed))
		}
	}
	return nil
}

func orNone(names []string) string { return cmp.Or(strings.Join(names, ", "), "none") }

// Envs lists the environments that the client may use.
func (s Scope) Envs(policy *home.Policy) []string {
	return slices.DeleteFunc(slices.Clone(policy.Envs()), func(env string) bool { return s.checkBounds(policy, env) != nil })
}

func (s Scope) defaultEnv(policy *home.Policy) string {
	env := cmp.Or(s.DefaultEnv, policy.Settings().DefaultEnv)
	if declared := policy.Envs(); env == "" && len(declared) == 1 {
		return declared[0]
	}
	return env
}

// CheckDefault refuses a client whose own default is out of its bounds.
func (s Scope) CheckDefault(policy *home.Policy) *preset.Refusal {
	return s.checkBounds(policy, s.defaultEnv(policy))
}

// ResolveEnv returns the environment of a call that asked for one, or did not. It is empty if none is chosen.
func (s Scope) ResolveEnv(policy *home.Policy, asked string) (string, *preset.Refusal) {
	if _, good := policy.Key(s.KeyHash); s.KeyHash != "" && !good {
		return "", KeyRevoked.Refuse("this client's key was removed, or has expired")
	}
	env, err := preset.ParseEnv(asked)
	if err != nil {
		return "", UnknownEnv.Refuse("%v", err)
	}
	env = cmp.Or(env, s.defaultEnv(policy))
	if refusal := s.checkBounds(policy, env); refusal != nil {
		return env, refusal
	}
	if env == "" || slices.Contains(policy.Envs(), env) {
		return env, nil
	}
	if asked == "" && len(policy.Envs()) == 0 {
		return "", nil // a teammate's default, in a home where nothing differs
	}
	return env, UnknownEnv.Refuse("there is no environment %s; there are: %s", env, orNone(s.Envs(policy)))
}

func (s Scope) envRequired(policy *home.Policy, what string) *preset.Refusal {
	return EnvRequired.Refuse("%s %v; give env, one of: %s", what, home.ErrEnvRequired, orNone(s.Envs(policy)))
}

// varies reports whether it matters to p which environment a call is in.
func varies(p home.Confirmed) bool {
	return len(p.Overrides) > 0 || slices.ContainsFunc(p.Secrets(), p.Policy.Varies)
}

// Place returns p as it is in the environment of a call.
func (s Scope) Place(p home.Confirmed, asked string) (home.Confirmed, *preset.Refusal) {
	env, refusal := s.ResolveEnv(p.Policy, asked)
	if refusal == nil && env == "" && varies(p) {
		refusal = s.envRequired(p.Policy, "preset "+p.Name)
	}
	p.Preset = p.In(env)
	return p, refusal
}
