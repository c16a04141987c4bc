package kind

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/warden/warden/preset"
	"github.com/warden/warden/preset/tomlfile"
)

// Set is the kinds that a program has. The first is the default type, and its tools are always listed.
type Set []*Kind

// Find returns the kind of this type, or nil.
func (s Set) Find(kindType string) *Kind {
	if i := slices.IndexFunc(s, func(k *Kind) bool { return k.Type == kindType }); i >= 0 {
		return s[i]
	}
	return nil
}

// Types lists the kinds' types.
func (s Set) Types() []string {
	var types []string
	for _, k := range s {
		types = append(types, k.Type)
	}
	return types
}

// Tool returns the tool called name, or nil.
func (s Set) Tool(name string) *Tool {
	for _, k := range s {
		if tool := k.Tool(name); tool != nil {
			return tool
		}
	}
	return nil
}

// Tool returns the kind's tool called name, or nil.
func (k *Kind) Tool(name string) *Tool {
	if i := slices.IndexFunc(k.Tools, func(t Tool) bool { return t.Name == name }); i >= 0 {
		return &k.Tools[i]
	}
	return nil
}

// ToolNames lists the kind's tools.
func (k *Kind) ToolNames() []string {
	var names []string
	for _, tool := range k.Tools {
		names = append(names, tool.Name)
	}
	return names
}

// Keys returns the shared keys and those of every kind, in the order of a file. Kinds may have a key in common.
func (s Set) Keys() []preset.Key {
	keys := slices.Clone(preset.LeadingKeys)
	for _, k := range s {
		for _, key := range k.Keys {
			at := slices.IndexFunc(keys, func(other preset.Key) bool { return other.Name == key.Name })
			if at < 0 {
				keys = append(keys, key)
			} else if keys[at].EnvHelp == "" {
				keys[at].EnvHelp = key.EnvHelp
			}
		}
	}
	return append(keys, preset.TrailingKeys...)
}

// Parse loads the preset called name from its file's content. An error names the line at fault.
func (s Set) Parse(name string, data []byte) (*Preset, error) {
	file, err := tomlfile.Open(name+".toml", data)
	if err != nil {
		return nil, err
	}
	var p *Preset
	err = file.DecodeInParts(func(decode func(into any) error) (err error) {
		p, err = s.load(name, decode)
		return err
	})
	if err != nil {
		return nil, err
	}
	// Read in the local zone, a time would mean one thing in a shell and another under a client.
	if !p.Expires.IsZero() && file.IsLocalTime("expires") {
		return nil, file.Locate(tomlfile.Errorf("expires", "needs an offset, as in 2030-01-31T09:00:00Z"))
	}
	return p, nil
}

func (s Set) load(name string, decode func(into any) error) (*Preset, error) {
	shared, err := preset.Load(name, s[0].Type, decode)
	if err != nil {
		return nil, err
	}
	k := s.Find(shared.Type)
	if k == nil {
		return nil, tomlfile.Errorf("type", "%q is not a type; use %s", shared.Type, strings.Join(s.Types(), ", "))
	}
	p, err := k.load(shared, decode)
	if err != nil {
		return nil, err
	}
	for _, env := range slices.Sorted(maps.Keys(shared.Overrides)) {
		p.byEnv[env], err = k.loadEnv(shared.In(env), decode)
		if fault, ok := errors.AsType[*tomlfile.KeyError](err); ok {
			return nil, preset.AtKey("env."+env+"."+fault.Key, fault.Err)
		}
		if err != nil {
			return nil, err
		}
	}
	return p, nil
}

func (k *Kind) loadEnv(in *preset.Preset, decode func(into any) error) (*Preset, error) {
	for _, name := range slices.Sorted(maps.Keys(in.Override)) {
		if !slices.Contains(k.envKeys(), name) {
			return nil, preset.AtKey(name, tomlfile.ErrUnknownKey)
		}
	}
	return k.load(in, decode)
}

// envKeys lists the keys that an [env.NAME] table may have.
func (k *Kind) envKeys() []string {
	var names []string
	for _, key := range (Set{k}).Keys() {
		if key.EnvHelp != "" {
			names = append(names, key.Name)
		}
	}
	return names
}
