package home

import (
	"errors"
	"strings"

	"github.com/warden/warden/audit"
)

// ErrStaleReview means that a review no longer shows what confirming it would do.
var ErrStaleReview = errors.New("the policy changed while you were reading")

// Check returns a VacatedError if confirming would overwrite what a moved home may still need.
func (r Review) Check() error { return refuseIfVacated(r.Lost, r.Afresh) }

func refuseIfVacated(lost error, afresh bool) error {
	if _, isVacated := errors.AsType[*VacatedError](lost); isVacated && !afresh {
		return lost
	}
	return nil
}

// Confirmable returns the names of the changes that have no fault.
func (r Review) Confirmable() []string {
	var names []string
	for _, change := range r.Changes {
		if change.Fault == nil {
			names = append(names, change.Name)
		}
	}
	return names
}

// Confirm puts the changes in review that have no fault into force, as they were when they were reviewed.
func (h *Home) Confirm(review Review) error {
	intent := audit.Intent{Action: "confirm"}
	names := review.Confirmable()
	if len(names) == 1 && names[0] != ConfigFile {
		intent.Preset = names[0]
	} else {
		intent.Detail = strings.Join(names, ", ")
	}
	_, err := h.changeEvenIfLost(intent, review.apply)
	return err
}

func (r Review) apply(t *tx) error {
	if err := refuseIfVacated(t.lost, r.Afresh); err != nil {
		return err
	}
	wasLost := r.Lost != nil
	isLost := t.lost != nil
	if t.Digest() != r.digest || wasLost != isLost {
		return ErrStaleReview
	}
	if err := t.recoverSecrets(); err != nil {
		return err
	}
	for _, change := range r.Changes {
		if change.Fault != nil {
			continue
		}
		if err := change.apply(t); err != nil {
			return err
		}
	}
	return nil
}
