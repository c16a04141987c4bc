package kind

import (
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/warden/warden/preset"
)

// Summary is what an agent is told about a preset. It has no place for a secret's name.
type Summary struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	// Tools are those that call the preset. They are left out for the default kind, whose tool is always listed.
	Tools       []string                  `json:"tools,omitempty"`
	Unavailable string                    `json:"unavailable,omitempty"`
	DefaultEnv  string                    `json:"default_env,omitempty"`
	Envs        map[string]jsontext.Value `json:"envs,omitempty"`
	Approval    preset.Approval           `json:"approval"`
	Window      int                       `json:"window_seconds,omitzero"`
	RateLimit   int                       `json:"rate_limit_per_minute,omitzero"`
	Expires     time.Time                 `json:"expires,omitzero"`
	// Own holds the members that the kind adds.
	Own jsontext.Value `json:",embed"` //nolint:staticcheck // It does not know this option.
}

// Summary describes the preset with its defaults filled in.
func (p *Preset) Summary() (Summary, error) {
	s := Summary{
		Name: p.Name, Description: p.Description, Approval: p.Approval,
		Window: p.Window, RateLimit: p.RateLimit, Expires: p.Expires,
	}
	var err error
	if s.Envs, err = p.overridesAsJSON(); err != nil {
		return s, err
	}
	s.Own, err = p.rulesSummary()
	return s, err
}

// EnvSummary returns the values that the preset has for the keys that can differ by environment.
func (p *Preset) EnvSummary() (jsontext.Value, error) {
	whole, err := p.Kind.merge(&p.Spec, p.Rules.Spec())
	if err != nil {
		return nil, err
	}
	var members map[string]jsontext.Value
	if err := json.Unmarshal(whole, &members); err != nil {
		return nil, err
	}
	envKeys := p.Kind.envKeys()
	maps.DeleteFunc(members, func(name string, _ jsontext.Value) bool { return !slices.Contains(envKeys, name) })
	return p.Kind.merge(members)
}
