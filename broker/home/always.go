package home

import (
	"errors"
	"slices"

	"github.com/warden/warden/approval"
	"github.com/warden/warden/audit"
	"github.com/warden/warden/preset"
	"github.com/warden/warden/preset/tomlfile"
)

// AllowAlways stops a preset from asking any client about the exact read in r,
// unless the preset has changed since r was asked.
func (h *Home) AllowAlways(r approval.Question) error {
	if !r.OffersAlways() {
		return approval.ErrNoAlways
	}
	call := preset.Always{Verb: r.Verb, Object: r.Object, Env: r.Env, Digest: r.AlwaysKey}
	// The digest and the approval's id lead from an entry in the file to the call that it was made for.
	intent := audit.Intent{
		Action: "preset.always", Preset: r.Preset, Env: r.Env, Verb: r.Verb, Object: r.Object,
		Approval: r.ID, Detail: "digest " + call.Digest,
	}
	_, err := h.change(intent, func(t *tx) error {
		revision := t.manifest.Presets[r.Preset].Revision
		err := t.editPreset(r.Preset, func(current Confirmed, text *tomlfile.File) error {
			if current.Stamp != r.Stamp.Policy {
				return errors.New("the preset has changed since that request")
			}
			if slices.Contains(current.Always, call) {
				return nil
			}
			return text.Append("always", call)
		})
		if err != nil {
			return err
		}
		// The preset's other requests are still the ones that were shown.
		entry := t.manifest.Presets[r.Preset]
		entry.Revision = revision
		t.manifest.Presets[r.Preset] = entry
		return nil
	})
	return err
}
