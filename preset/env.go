package preset

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/warden/warden/preset/tomlfile"
)

// Override is what a preset does differently in one environment.
type Override struct {
	BaseURL  string   `toml:"base_url,omitempty" json:"base_url,omitempty"`
	Approval Approval `toml:"approval,omitempty" json:"approval,omitempty"`
}

// ParseEnv returns an environment's name in lower case. It is empty only if name is.
func ParseEnv(name string) (string, error) {
	if name = strings.ToLower(strings.TrimSpace(name)); name != "" && (CheckName(name) != nil || strings.Contains(name, ".")) {
		return "", errors.New(`an environment's name is a short word of letters, digits, "_" or "-"`)
	}
	return name, nil
}

// ParseEnvs cleans a list in place. An empty list stays one, since it allows nothing.
func ParseEnvs(names []string) (err error) {
	for i := range names {
		if names[i], err = ParseEnv(names[i]); err != nil || names[i] == "" {
			return cmp.Or(err, errors.New("an environment's name is empty"))
		}
	}
	return nil
}

func (p *Preset) loadEnvs() error {
	written := p.Overrides
	p.Overrides, p.variants = map[string]Override{}, map[string]*Preset{}
	for _, key := range slices.Sorted(maps.Keys(written)) {
		env, err := ParseEnv(key)
		if err != nil || env == "" {
			return at("env."+key, cmp.Or(err, errors.New("needs a name")))
		}
		o, variant := written[key], &Preset{Name: p.Name, Spec: p.Spec}
		variant.Overrides = nil
		if variant.Approval = cmp.Or(o.Approval, p.Approval); o.BaseURL != "" {
			variant.BaseURL, variant.ServiceOrigins = o.BaseURL, nil // another service's
		}
		if fault, ok := errors.AsType[*tomlfile.KeyError](variant.load()); ok {
			return at(fmt.Sprintf("env.%s.%s", key, fault.Key), fault.Err)
		}
		if o.BaseURL != "" {
			o.BaseURL = variant.BaseURL
		}
		if o.Approval != "" {
			o.Approval = variant.Approval
		}
		if p.Approval == Deny {
			variant.Approval = Deny
		}
		p.Overrides[env], p.variants[env] = o, variant
	}
	return nil
}

// In returns the preset as it is in env.
func (p *Preset) In(env string) *Preset {
	if env == "" {
		return p
	}
	in := *cmp.Or(p.variants[env], p)
	in.env, in.Overrides, in.variants = env, nil, nil
	return &in
}

// Env returns the environment that In was given.
func (p *Preset) Env() string { return p.env }
