package preset

import "slices"

// Always spares one read, in one environment, the asking. Path is literal, and it admits nothing
// that the rest of the preset does not.
type Always struct {
	Method string `toml:"method" json:"method"`
	Path   string `toml:"path" json:"path"`
	Env    string `toml:"env,omitempty" json:"env,omitempty"`
}

func (g *Grant) isAlwaysAllowed() bool {
	return g.read && slices.Contains(g.preset.Always, Always{Method: g.method, Path: g.path, Env: g.preset.env})
}
