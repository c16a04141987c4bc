package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/upgrade"
	"github.com/warden/warden/cmd/warden/internal/listing"
	"github.com/warden/warden/cmd/warden/internal/ui"
	"github.com/warden/warden/preset"
	"github.com/warden/warden/preset/tomlfile"
)

// chooseTemplate returns what the preset called name starts from. named is the value of --template.
func chooseTemplate(name, named string, given []preset.Setting) (preset.Template, error) {
	if !preset.NamesFile(named) {
		template, err := kinds.ChooseTemplate(name, named, given)
		if err != nil {
			return template, usageError{err}
		}
		return template, nil
	}
	template, err := upgrade.Load(named)
	if err != nil {
		return template, err
	}
	if err := kinds.CheckNeeds(template, given); err != nil {
		return template, usageError{err}
	}
	return template, nil
}

// blame words a fault in a new preset as one in the flag or in the team's file that it came from.
func blame(err error, template preset.Template, given []preset.Setting) error {
	if !template.IsFile() {
		return asFlagError(err)
	}
	fault, isKeyError := errors.AsType[*tomlfile.KeyError](err)
	if isKeyError && slices.ContainsFunc(given, func(s preset.Setting) bool { return s.Key == fault.Key }) {
		return asFlagError(err)
	}
	if file, openErr := tomlfile.Open(template.Name, template.Data); openErr == nil && isKeyError {
		return file.Locate(fault)
	}
	return fmt.Errorf("%s, with the flags: %w", template.Name, err)
}

// reviewTemplateFile shows all of a preset that comes from a team's file, since an agent may have written to that.
// A person who is there is asked.
func reviewTemplateFile(p *kind.Preset, confirmAuto, yes bool) error {
	text, err := upgrade.Meaning(p)
	if err != nil {
		return err
	}
	if err := ui.Print(listing.NewPreset(text)); err != nil {
		return err
	}
	if p.SkipsAsking() && !confirmAuto {
		return usagef("%s lets some calls go out with nobody asked; add --confirm-auto if you mean that", p.Template)
	}
	origins := p.Binding()
	for env := range p.Overrides {
		origins = append(origins, p.In(env).Binding()...)
	}
	if len(p.Secrets()) > 0 {
		slices.Sort(origins)
		ui.Say(fmt.Sprintf("It lets the secret %s go to %s.",
			strings.Join(p.Secrets(), ", "), strings.Join(slices.Compact(origins), ", ")))
	}
	if !yes && ui.Interactive() && !ui.Confirm("Add this as preset "+p.Name+"?") {
		return fmt.Errorf("preset %s was not added", p.Name)
	}
	return nil
}
