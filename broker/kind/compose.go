package kind

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/warden/warden/preset"
	"github.com/warden/warden/preset/tomlfile"
)

const emptyPreset = "# After editing this file, run `warden confirm`.\nversion = 1\n"

// A composition is the settings that a user gave for a new preset.
type composition struct {
	keys  []preset.Key
	given []preset.Setting
}

// gives reports whether the user set a key for which match holds.
func (c composition) gives(match func(preset.Key) bool) bool {
	return slices.ContainsFunc(c.keys, func(key preset.Key) bool {
		return match(key) && slices.ContainsFunc(c.given, func(s preset.Setting) bool { return s.Key == key.Name })
	})
}

// isWhole reports whether the settings make a preset by themselves. Such a preset inherits nothing, whatever its name,
// since a template's rules would admit more than the user said.
func (c composition) isWhole() bool {
	return c.gives(func(key preset.Key) bool { return key.Role == preset.Address }) &&
		c.gives(func(key preset.Key) bool { return key.Role == preset.AllowList }) &&
		c.gives(func(key preset.Key) bool { return key.Type == preset.SecretName })
}

// displaces reports whether key belongs to one choice, and the user has made another.
func (c composition) displaces(key preset.Key) bool {
	return key.Choice != "" && c.gives(func(other preset.Key) bool {
		return other.Choice != "" && other.Choice != key.Choice
	})
}

// ChooseTemplate returns what a new preset starts from: the template called named, or else the one called name, or
// else nothing. An error is the user's to mend on the command line.
func (s Set) ChooseTemplate(name, named string, given []preset.Setting) (preset.Template, error) {
	c := composition{s.Keys(), given}
	wanted := cmp.Or(named, name)
	template, exists := preset.FindTemplate(strings.ToLower(wanted))
	startsAfresh := c.gives(func(key preset.Key) bool { return key.Role == preset.Address || key.Name == "type" })
	if named == "" && (!exists && startsAfresh || c.isWhole()) {
		return preset.Template{Data: []byte(emptyPreset)}, nil
	}
	if !exists {
		return template, fmt.Errorf("%s is not a template; give --base-url, "+
			"or --template with a file's path or a name that `warden preset templates` lists", wanted)
	}
	return template, s.CheckNeeds(template, given)
}

// CheckNeeds refuses settings that lack one for which the template has no default.
func (s Set) CheckNeeds(template preset.Template, given []preset.Setting) error {
	c := composition{s.Keys(), given}
	for _, flag := range template.Needs {
		at := slices.IndexFunc(c.keys, func(key preset.Key) bool {
			return key.Help != "" && "--"+key.FlagName() == flag
		})
		if at < 0 {
			return fmt.Errorf("template %s needs %s, which is no flag that sets a key", template.Name, flag)
		}
		key := c.keys[at]
		isGiven := slices.ContainsFunc(given, func(s preset.Setting) bool {
			return s.Key == key.Name || strings.HasPrefix(s.Key, key.Name+".")
		})
		if !isGiven && !c.displaces(key) {
			return fmt.Errorf("template %s needs %s", template.Name, strings.Join(template.Needs, ", "))
		}
	}
	return nil
}

// SkipsAsking reports whether p, as Parse returned it, lets any call go with nobody asked, in any environment.
func (p *Preset) SkipsAsking() bool {
	approvals := append([]preset.Approval{p.Approval}, p.Rules.About().OwnApprovals...)
	for env := range p.Overrides {
		approvals = append(approvals, p.Preset.In(env).Approval)
	}
	return len(p.Always) > 0 || slices.ContainsFunc(approvals, preset.Approval.SkipsAsking)
}

// Compose writes settings into a template, and keeps its comments. It does not check the result.
func (s Set) Compose(template preset.Template, given []preset.Setting) ([]byte, error) {
	file, err := tomlfile.Open(cmp.Or(template.Name, "the preset"), template.Data)
	if err != nil {
		return nil, err
	}
	c := composition{s.Keys(), given}
	var settings []preset.Setting
	for _, key := range c.keys {
		if c.displaces(key) {
			settings = append(settings, preset.Setting{Key: key.Name})
		}
	}
	// The empty preset does not parse, and needs no fitting.
	if original, err := s.Parse("template", template.Data); err == nil && original.Kind.FitTemplate != nil {
		if given, err = original.Kind.FitTemplate(original.Rules, given); err != nil {
			return nil, err
		}
	}
	for _, setting := range append(settings, given...) {
		if err := file.Set(setting.Key, setting.Value); err != nil {
			return nil, err
		}
	}
	return file.Bytes(), nil
}
