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

	envs, presets []bound
}

// A bound is a list of the only names that are allowed, and the setting that says so.
type bound struct {
	setting string
	allowed []string
}

// firstAgainst returns the first of bounds that leaves name out, or nil.
func firstAgainst(bounds []bound, name string) *bound {
	for i := range bounds {
		if !slices.Contains(bounds[i].allowed, name) {
			return &bounds[i]
		}
	}
	return nil
}

// NarrowEnvs leaves only these environments, and nil leaves them all. A refusal names setting.
func (s *Scope) NarrowEnvs(setting string, envs []string) {
	if envs != nil {
		s.envs = append(slices.Clip(s.envs), bound{setting, envs})
	}
}

// NarrowPresets leaves only these presets, and nil leaves them all. Only the log names setting.
func (s *Scope) NarrowPresets(setting string, presets []string) {
	if presets != nil {
		s.presets = append(slices.Clip(s.presets), bound{setting, presets})
	}
}

// BoundsEnvs reports whether NarrowEnvs has left any environment out.
func (s Scope) BoundsEnvs() bool { return len(s.envs) > 0 }

// HasPreset reports whether the client may know of a preset.
func (s Scope) HasPreset(name string) bool { return firstAgainst(s.presets, name) == nil }

func (s Scope) checkBounds(policy *home.Policy, env string) *preset.Refusal {
	bounds := s.envs
	if allowed := policy.Settings().MCP.AllowedEnvs; s.Server && allowed != nil {
		bounds = append([]bound{{"mcp.allowed_envs", allowed}}, bounds...)
	}
	if against := firstAgainst(bounds, env); env != "" && against != nil {
		return EnvNotAllowed.Refuse("environment %s is outside %s, which allows %s",
			preset.Loggable(env), preset.Loggable(against.setting), preset.Loggable(orNone(against.allowed)))
	}
	return nil
}

func orNone(names []string) string { return cmp.Or(strings.Join(names, ", "), "none") }

// Envs lists the environments that the client may use.
func (s Scope) Envs(policy *home.Policy) []string {
	isOutside := func(env string) bool { return s.checkBounds(policy, env) != nil }
	return slices.DeleteFunc(slices.Clone(policy.Envs()), isOutside)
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

// checkStillAllowed refuses a client whose key is no longer good, or whose bounds leave env out.
func (s Scope) checkStillAllowed(policy *home.Policy, env string) *preset.Refusal {
	if _, isGood := policy.Key(s.KeyHash); s.KeyHash != "" && !isGood {
		return KeyRevoked.Refuse("this client's key was removed, or has expired")
	}
	return s.checkBounds(policy, env)
}

// ResolveEnv returns the environment of a call that asked for one, or did not. It is empty if none is chosen.
func (s Scope) ResolveEnv(policy *home.Policy, asked string) (string, *preset.Refusal) {
	env, err := preset.ParseEnv(asked)
	if err != nil {
		return "", UnknownEnv.Refuse("%v", preset.Loggable(err))
	}
	env = cmp.Or(env, s.defaultEnv(policy))
	if refusal := s.checkStillAllowed(policy, env); refusal != nil {
		return env, refusal
	}
	if env == "" || slices.Contains(policy.Envs(), env) {
		return env, nil
	}
	// A default that a teammate set does no harm in a home where nothing differs.
	if asked == "" && len(policy.Envs()) == 0 {
		return "", nil
	}
	return env, UnknownEnv.Refuse("there is no environment %s; there are: %s",
		preset.Loggable(env), preset.Loggable(orNone(s.Envs(policy))))
}

func (s Scope) envRequired(policy *home.Policy, what string) *preset.Refusal {
	return EnvRequired.Refuse("%s %v; give env, one of: %s",
		preset.Loggable(what), preset.Loggable(home.ErrEnvRequired), preset.Loggable(orNone(s.Envs(policy))))
}

// varies reports whether it matters to p which environment a call is in.
func varies(p home.Confirmed) bool {
	return len(p.Overrides) > 0 || slices.ContainsFunc(p.Secrets(), p.Policy.Varies)
}

// usable returns the confirmed preset called name, as it is in the environment of a call.
func (s Scope) usable(policy *home.Policy, name, env string) (home.Confirmed, *preset.Refusal) {
	return s.find(policy.Usable, name, env)
}

// find reads a preset with load. It answers for one outside the scope just as for one that does not exist.
func (s Scope) find(load func(string) (home.Confirmed, error), name, env string) (home.Confirmed, *preset.Refusal) {
	if against := firstAgainst(s.presets, name); against != nil {
		refusal := explain(home.UnknownPreset(name))
		if preset.CheckName(name) == nil {
			refusal = refusal.LoggedAs("preset %s is outside %s", name, against.setting)
		}
		return home.Confirmed{}, refusal
	}
	p, err := load(name)
	if err != nil {
		return home.Confirmed{}, explain(err)
	}
	return s.InEnv(p, env)
}

// InEnv returns p as it is in the environment of a call that asked for one, or did not.
func (s Scope) InEnv(p home.Confirmed, asked string) (home.Confirmed, *preset.Refusal) {
	env, refusal := s.ResolveEnv(p.Policy, asked)
	if refusal == nil && env == "" && varies(p) {
		refusal = s.envRequired(p.Policy, "preset "+p.Name)
	}
	p.Preset = p.In(env)
	return p, refusal
}
