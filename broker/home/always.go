package home

import (
	"errors"
	"slices"

	"github.com/warden/warden/approval"
	"github.com/warden/warden/audit"
	"github.com/warden/warden/preset"
	"github.com/warden/warden/preset/tomlfile"
)

// AllowAlways stops a preset from asking any client about the exact read in q.
// It refuses if the preset has changed since q was asked.
func (h *Home) AllowAlways(q approval.Question) error {
	if !q.OffersAlways() {
		return approval.ErrNoAlways
	}
	read := preset.Always{Verb: q.Verb, Object: q.Object, Env: q.Env, Digest: q.AlwaysKey}
	appendRead := func(current Confirmed, text *tomlfile.File) error {
		if current.Stamp != q.Stamp.Policy {
			return errors.New("the preset has changed since that request")
		}
		if slices.Contains(current.Always, read) {
			return nil
		}
		return text.Append("always", read)
	}
	// The digest and the approval's id lead from an entry in the file to the call that it was made for.
	intent := audit.Intent{
		Action:   "preset.always",
		Preset:   q.Preset,
		Env:      q.Env,
		Verb:     q.Verb,
		Object:   q.Object,
		Approval: q.ID,
		Detail:   "digest " + read.Digest,
	}
	_, err := h.change(intent, func(t *tx) error {
		revision := t.manifest.Presets[q.Preset].Revision
		if err := t.editPreset(q.Preset, appendRead); err != nil {
			return err
		}
		// The revision stays, since the preset's other questions still mean what they showed.
		t.keepRevision(q.Preset, revision)
		return nil
	})
	return err
}
