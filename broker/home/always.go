package home

import (
	"errors"

	"github.com/warden/warden/approval"
	"github.com/warden/warden/audit"
	"github.com/warden/warden/preset"
	"github.com/warden/warden/preset/tomlfile"
)

// AllowAlways stops a preset from asking about the read in r, unless it has changed since r was asked.
func (h *Home) AllowAlways(r approval.Request) error {
	name, call := r.Preset, preset.Always{Method: r.Method, Path: r.Path, Env: r.Env}
	intent := audit.Intent{Action: "preset.always", Preset: name, Env: call.Env, Method: call.Method, Path: call.Path}
	_, err := h.change(intent, func(t *tx) error {
		revision := t.manifest.Presets[name].Revision
		err := t.editPreset(name, func(current Confirmed, text *tomlfile.File) error {
			if current.Stamp != r.Stamp.Policy {
				return errors.New("the preset has changed since that request")
			}
			return text.Append("always", call)
		})
		// The preset's other requests are still the ones that were shown.
		entry := t.manifest.Presets[name]
		entry.Revision = revision
		t.manifest.Presets[name] = entry
		return err
	})
	return err
}
