package home

import (
	"cmp"

	"github.com/warden/warden/audit"
)

// An edit makes a change within a transaction.
type edit func(*tx) error

// change logs and commits what apply does, and returns its effects.
func (h *Home) change(intent audit.Intent, apply edit) ([]Effect, error) {
	return h.changeEvenIfLost(intent, unlessLost(apply))
}

// changeEvenIfLost is change for a confirmation, which alone may build on a manifest that was started afresh.
// A change whose intent cannot be logged is not made.
func (h *Home) changeEvenIfLost(intent audit.Intent, apply edit) ([]Effect, error) {
	intent.Client = cmp.Or(intent.Client, h.Actor)
	intent.Actor = h.Actor
	var effects []Effect
	err := h.folder.exclusively(func() error {
		t, err := h.prepare(apply)
		if err != nil {
			intent.Decision = audit.Refused
			_ = h.Log.Note(intent, outcomeOf(err)) // The refusal is the error to show.
			return err
		}
		ref, err := h.Log.Begin(intent, true)
		if err != nil {
			return err
		}
		err = t.commit()
		logErr := h.Log.End(ref, outcomeOf(err))
		if err != nil {
			return err
		}
		if logErr != nil {
			t.note(Effect{Type: OutcomeUnlogged, Detail: logErr.Error()})
		}
		effects = t.effects
		return nil
	})
	return effects, err
}

// changeUnlogged is change for a caller that has logged its intent, and will log the outcome.
func (h *Home) changeUnlogged(apply edit) error {
	return h.folder.exclusively(func() error {
		t, err := h.prepare(unlessLost(apply))
		if err != nil {
			return err
		}
		return t.commit()
	})
}

// prepare begins a transaction and applies a change to it. The caller must hold the policy's lock file.
func (h *Home) prepare(apply edit) (*tx, error) {
	t, err := begin(h)
	if err != nil {
		return nil, err
	}
	t.manifest.Serial++
	if err := apply(t); err != nil {
		return nil, err
	}
	return t, nil
}

// unlessLost refuses to build on a manifest that was started afresh.
func unlessLost(apply edit) edit {
	return func(t *tx) error {
		if t.lost != nil {
			return t.lost
		}
		return apply(t)
	}
}

func outcomeOf(err error) audit.Outcome {
	if err == nil {
		return audit.Outcome{}
	}
	return audit.Outcome{Code: "failed", Error: err.Error()}
}
