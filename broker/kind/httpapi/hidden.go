package httpapi

import (
	"errors"
	"slices"
	"strings"

	"github.com/warden/warden/broker/internal/hide"
	"github.com/warden/warden/preset"
	"github.com/warden/warden/preset/tomlfile"
)

// Hide is a [[hide]] entry: fields that are hidden in the replies from some paths only. It admits nothing, and applies
// whichever rule admits a call.
type Hide struct {
	Path   string   `toml:"path" json:"path"`
	Fields []string `toml:"fields" json:"fields"`
}

// A hider is a compiled Hide.
type hider struct {
	path   preset.Pattern
	fields []string
}

// loadHide cleans the [[hide]] entries in place, and compiles them.
func (p *Rules) loadHide() error {
	for i := range p.Hide {
		entry := &p.Hide[i]
		entry.Path = strings.TrimSpace(entry.Path)
		path, err := compilePath(entry.Path)
		if err != nil {
			return &tomlfile.KeyError{Key: "hide.path", Index: i, Err: err}
		}
		fields := preset.TrimAll(entry.Fields)
		if len(fields) == 0 || slices.Contains(fields, "") {
			return &tomlfile.KeyError{Key: "hide.fields", Index: i, Err: errors.New("name each field to mask")}
		}
		p.hiders = append(p.hiders, hider{path: path, fields: fields})
	}
	return nil
}

// hiddenAt returns the names that are hidden in any reply from path. As with a denial, another spelling of a path does
// not get round its entry.
func (p *Rules) hiddenAt(path string) []string {
	names := p.HiddenFields
	for _, h := range p.hiders {
		if resembles(h.path, path) {
			names = slices.Concat(names, h.fields)
		}
	}
	return names
}

// hiddenFields says what is masked in the reply to g.
func (g *Grant) hiddenFields() hide.Fields {
	return hide.Fields{Names: slices.Concat(g.hiddenNames, g.hiddenKeys), OwnPath: g.url.Path}
}
