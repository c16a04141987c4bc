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

const maxEnvs = 64

// Override is an [env.NAME] table: the keys that have another value in one environment.
type Override map[string]string

// UnmarshalTOML takes a number or a boolean as its text, so that a table can spell a key as the preset does.
func (o *Override) UnmarshalTOML(data any) error {
	table, isTable := data.(map[string]any)
	if !isTable {
		return errors.New("an environment must be a table")
	}
	*o = Override{}
	for key, value := range table {
		switch value.(type) {
		case string, int64, bool:
			(*o)[key] = fmt.Sprint(value)
		default:
			return fmt.Errorf("%s must be text, a whole number, true or false", key)
		}
	}
	return nil
}

// ParseEnv returns an environment's name in lower case. It is empty only if name is.
func ParseEnv(name string) (string, error) {
	name = strings.ToLower(strings.TrimSpace(name))
	if name != "" && (CheckName(name) != nil || strings.Contains(name, ".")) {
		return "", errors.New(`an environment's name is a short word of letters, digits, "_" or "-"`)
	}
	return name, nil
}

// ParseEnvs cleans a list of names in place. An empty list stays one, since it allows nothing.
func ParseEnvs(names []string) error {
	for i, name := range names {
		env, err := ParseEnv(name)
		if err != nil {
			return err
		}
		if env == "" {
			return errors.New("an environment's name is empty")
		}
		names[i] = env
	}
	return nil
}

// loadOverrides gives each table a clean name, and keys in lower case. A key with an empty value is not set.
func (p *Preset) loadOverrides() error {
	if len(p.Overrides) > maxEnvs {
		return tomlfile.Errorf("env", "a preset has at most %d environments", maxEnvs)
	}
	written := p.Overrides
	p.Overrides = map[string]Override{}
	p.copies = 1 + len(written)
	for _, name := range slices.Sorted(maps.Keys(written)) {
		env, err := ParseEnv(name)
		if err != nil {
			return AtKey("env."+name, err)
		}
		if env == "" {
			return tomlfile.Errorf("env."+name, "needs a name")
		}
		override := Override{}
		for key, value := range written[name] {
			if value != "" {
				override[strings.ToLower(key)] = value
			}
		}
		if text, ok := override["approval"]; ok {
			approval, err := ParseApproval(text)
			if err != nil {
				return AtKey("env."+name+".approval", err)
			}
			override["approval"] = string(approval)
		}
		p.Overrides[env] = override
	}
	return nil
}

// In returns the shared keys as env's table sets them.
func (p *Preset) In(env string) *Preset {
	in := *p
	in.Env = env
	in.Override = p.Overrides[env]
	in.Overrides = nil
	in.Approval = cmp.Or(Approval(in.Override["approval"]), p.Approval)
	return &in
}
