package home

import (
	"errors"
	"fmt"
	"time"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset/tomlfile"
)

// ErrStaleAllowance means that a preset has changed since a person was shown what would be added to it.
var ErrStaleAllowance = errors.New("the preset has changed since that was shown")

// An Allowance is a change to one preset that has been worked out, and can be shown before it is made.
type Allowance struct {
	kind.Allowance
	Preset string

	wish kind.Wish
	// stamp is the preset's when the change was worked out.
	stamp string
}

// PlanAllowance works out how the preset called name can grant a wish. It changes nothing.
func (p *Policy) PlanAllowance(name string, wish kind.Wish) (Allowance, error) {
	current, err := p.Preset(name)
	if err != nil {
		return Allowance{}, err
	}
	planned, err := current.PlanAllowance(wish, time.Now())
	return Allowance{Allowance: planned, Preset: name, wish: wish, stamp: current.Stamp}, err
}

// Allow writes and confirms an allowance in one transaction. It refuses a file with a hand edit, and a preset that is
// no longer the one that the allowance was worked out for.
func (h *Home) Allow(a Allowance) ([]Effect, error) {
	intent := audit.Intent{
		Action: "preset.allow",
		Preset: a.Preset,
		Verb:   a.Verb,
		Object: a.Object,
		Detail: "approval " + string(a.wish.Approval),
	}
	if a.wish.Read {
		intent.Detail += ", read"
	}
	return h.change(intent, a.apply)
}

func (a Allowance) apply(t *tx) error {
	revision := t.manifest.Presets[a.Preset].Revision
	onlyAdds := true
	err := t.editPreset(a.Preset, func(current Confirmed, text *tomlfile.File) error {
		if current.Stamp != a.stamp {
			return ErrStaleAllowance
		}
		// Another allowance may have come between, and left the stamp as it was.
		latest, err := current.PlanAllowance(a.wish, time.Now())
		if err != nil || latest.Entry == nil {
			return err
		}
		onlyAdds = latest.Admitted == nil
		if a.Admitted == nil && !onlyAdds {
			return ErrStaleAllowance
		}
		if err := latest.Write(text); err != nil {
			return err
		}
		return a.checkGranted(t, text.Bytes())
	})
	if err == nil && onlyAdds {
		// No call that was admitted is decided otherwise, so the preset's questions, windows and streams can go on.
		t.keepRevision(a.Preset, revision)
	}
	return err
}

// checkGranted makes sure that the new file really grants the wish.
func (a Allowance) checkGranted(t *tx, data []byte) error {
	file, err := t.home.presets.parse(a.Preset, data)
	if err != nil {
		return err
	}
	remaining, err := file.PlanAllowance(a.wish, time.Now())
	if err == nil && remaining.Entry != nil {
		return fmt.Errorf("preset %s would not admit the call as asked even with a rule for it", a.Preset)
	}
	return err
}

// keepRevision gives a preset that has just been confirmed the revision that it had before.
func (t *tx) keepRevision(name, revision string) {
	entry := t.manifest.Presets[name]
	entry.Revision = revision
	t.manifest.Presets[name] = entry
}
