package approval

import (
	"slices"
	"time"
)

// Window lets one client's calls of one scope, on one preset, through for a time.
type Window struct {
	// ID names the question whose approval opened the window.
	ID     string `json:"id"`
	Client string `json:"client"`
	Preset string `json:"preset"`
	Env    string `json:"env,omitempty"`
	// Scope is the ShownScope of that question. It is not yet escaped.
	Scope       string  `json:"covers"`
	SecondsLeft float64 `json:"seconds_left"`
}

// An openWindow is a Window with what its desk needs to match calls against it.
type openWindow struct {
	Window
	// scope is what calls are matched by.
	scope    string
	clientID string
	stamp    Stamp
	via      string
	expiry   countdown
	// excluded holds the writes that were already waiting. Each needs its own
	// answer, even if it is repeated after its question was denied or has expired.
	excluded []Fingerprint
}

func (w *openWindow) covers(q *Question) bool {
	return q.OffersWindow() &&
		q.ClientID == w.clientID &&
		q.Preset == w.Preset &&
		q.Env == w.Env &&
		q.Stamp == w.stamp &&
		q.Scope == w.scope &&
		!slices.Contains(w.excluded, q.Fingerprint)
}

func (w *openWindow) decision(outcome Outcome) Decision {
	return Decision{Outcome: outcome, ID: w.ID, Via: w.via}
}

// openWindowLocked opens the window that approved offers, and lets the waiting reads that it covers go.
func (d *Desk) openWindowLocked(approved *openQuestion) {
	window := &openWindow{
		Window: Window{
			ID:     approved.ID,
			Client: approved.Client,
			Preset: approved.Preset,
			Env:    approved.Env,
			Scope:  approved.ShownScope(),
		},
		scope:    approved.Scope,
		clientID: approved.ClientID,
		stamp:    approved.Stamp,
		via:      approved.via,
		expiry:   countdown{start: d.Now(), length: time.Duration(approved.Window) * time.Second},
	}
	for _, other := range d.questions {
		if other != approved && !other.Read && other.ClientID == approved.ClientID {
			window.excluded = append(window.excluded, other.Fingerprint)
		}
	}
	d.windows = append(d.windows, window)
	d.dropMatchingLocked(func(other *openQuestion) bool {
		return other.answer == NoAnswer && window.covers(&other.Question)
	})
}

// findWindowLocked returns a window that covers q, or nil.
func (d *Desk) findWindowLocked(q *Question) *openWindow {
	for _, window := range d.windows {
		if window.covers(q) {
			return window
		}
	}
	return nil
}
