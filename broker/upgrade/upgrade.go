// Package upgrade brings a preset up to date with the template that it was copied from.
//
// A copy records a digest of each part of its template. That is enough to merge three ways without the old template:
// a part that still has its digest follows the template, and any other is the user's.
package upgrade

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
	"github.com/warden/warden/preset/tomlfile"
)

// ErrNoTemplate means that a preset follows no template.
var ErrNoTemplate = errors.New("was not made from a template")

// Load returns the built-in template called name, or the file at that path. The file is read once, so that what a
// person is shown is what is used.
func Load(name string) (preset.Template, error) {
	if !preset.NamesFile(name) {
		template, exists := preset.FindTemplate(name)
		if !exists {
			return template, fmt.Errorf("there is no built-in template called %.80q", name)
		}
		return template, nil
	}
	path, err := filepath.Abs(name)
	if err != nil {
		return preset.Template{}, err
	}
	data, err := home.ReadLimited(path, tomlfile.MaxSize)
	if err != nil {
		return preset.Template{}, fmt.Errorf("the template cannot be read: %w", err)
	}
	file, err := tomlfile.Open(path, data)
	if err != nil {
		return preset.Template{}, err
	}
	return preset.NewTemplate(path, file.Bytes()), nil
}

// A Comparer compares the presets of one policy with their templates. It reads each template once.
type Comparer struct {
	kinds     kind.Set
	keys      []preset.Key
	policy    *home.Policy
	templates map[string]source
}

// A source is a template as it is now, or why it cannot be had.
type source struct {
	preset.Template
	parts parts
	err   error
}

// NewComparer returns a Comparer, which is not safe for concurrent use.
func NewComparer(kinds kind.Set, policy *home.Policy) *Comparer {
	return &Comparer{kinds: kinds, keys: kinds.Keys(), policy: policy, templates: map[string]source{}}
}

func (c *Comparer) source(name string) source {
	s, isRead := c.templates[name]
	if isRead {
		return s
	}
	s.Template, s.err = Load(name)
	if s.err == nil {
		s.parts, s.err = readParts(c.keys, s.Name, s.Data)
	}
	c.templates[name] = s
	return s
}

// A Copy is a confirmed preset beside its template.
type Copy struct {
	// Template is the template's name or path.
	Template string
	// Due is set if the template has changed in a rule, or in a setting for which the user has made no choice.
	Due bool

	kinds   kind.Set
	current *kind.Preset
	data    []byte
	// yesOpensWindow is set if the home has an approval command, whose every yes opens a window if there is one.
	yesOpensWindow bool
	// ours and theirs are the copy and the template as they are now, and base is the template as it was.
	ours   parts
	theirs source
	base   state
	// kept names the parts that the user chose, and edited the rules that differ from base for another reason.
	kept, edited []string
}

// Compare looks at the preset called name, which must be confirmed. A template that is not empty takes the place of
// the one on record.
func (c *Comparer) Compare(name, template string) (*Copy, error) {
	current, data, err := c.policy.PresetText(name)
	if err != nil {
		return nil, err
	}
	own := &Copy{
		Template: current.Template, kinds: c.kinds, current: current.Preset, data: data,
		base: parseState(current.TemplateState), yesOpensWindow: len(c.policy.Settings().Approval.Command) > 0,
	}
	hasRecord := current.Template != ""
	if original, isKnown := recognise(data, current.Description); isKnown && !hasRecord {
		own.Template = original.name
		own.base = original.state
	}
	if template != "" {
		own.Template = template
	}
	if own.Template == "" || own.Template == Detached {
		return nil, fmt.Errorf("preset %s %w", name, ErrNoTemplate)
	}
	own.theirs = c.source(own.Template)
	if own.theirs.err != nil {
		return nil, fmt.Errorf("preset %s: %w", name, own.theirs.err)
	}
	own.Template = own.theirs.Name
	if template == "" && own.base.isOf(own.theirs.parts) {
		return own, nil // This is the usual case, and needs no second reading of the copy.
	}
	if own.ours, err = readParts(c.keys, name+".toml", data); err != nil {
		return nil, err
	}
	own.sortParts(func(p part) bool { return !hasRecord && p.isAsByFlag(c.keys, data) })
	own.Due = own.Due || template != "" && own.Template != current.Template
	return own, nil
}

// sortParts finds out whose each part is.
func (c *Copy) sortParts(looksChosen func(part) bool) {
	for _, name := range namesIn(c.ours, c.theirs.parts) {
		ours := c.ours[name]
		theirs := c.theirs.parts[name]
		base := c.base.of(name)
		differs := ours.digest != base.digest
		changedByTemplate := theirs.digest != base.digest && theirs.digest != ours.digest
		isRule := ours.isRule || theirs.isRule
		if base.chosen || differs && (!isRule || looksChosen(ours)) {
			c.kept = append(c.kept, name)
			// The user's list may have to take in a denial that the template has gained.
			c.Due = c.Due || isRule && changedByTemplate
			continue
		}
		if differs {
			c.edited = append(c.edited, name)
		}
		if changedByTemplate {
			c.Due = true
		}
	}
}
