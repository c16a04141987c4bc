package approval

import (
	"slices"
	"time"
)

// Window lets one client's calls of one scope, on one preset, through for a time.
type Window struct {
	ID     string `json:"id"` // of the request whose approval opened it
	Client string `json:"client"`
	Preset string `json:"preset"`
	Env    string `json:"env,omitempty"`
	// Scope is that of the request. It is not yet escaped.
	Scope       string  `json:"covers"`
	SecondsLeft float64 `json:"seconds_left"`
}

type window struct {
	Window
	clientID string
	stamp    Stamp
	via      string
	span     span
	// excluded holds the writes that were already waiting. Each needs its own
	// answer, even if it is repeated after its request was denied or has expired.
	excluded []Fingerprint
}

// newWindow returns the window that an approval of opener opens, while tickets are at the desk.
func newWindow(opener *ticket, tickets []*ticket, now Instant) *window {
	w := &window{
		Window: Window{
			ID: opener.ID, Client: opener.Client, Preset: opener.Preset, Env: opener.Env, Scope: opener.Scope,
		},
		clientID: opener.ClientID,
		stamp:    opener.Stamp,
		via:      opener.via,
		span:     span{now, time.Duration(opener.Window) * time.Second},
	}
	for _, t := range tickets {
		if t != opener && !t.Read && t.ClientID == opener.ClientID {
			w.excluded = append(w.excluded, t.Fingerprint)
		}
	}
	return w
}

func (w *window) covers(r *Question) bool {
	samePlace := w.clientID == r.ClientID && w.Preset == r.Preset && w.Env == r.Env && w.stamp == r.Stamp
	return samePlace && r.OffersWindow() && w.Scope == r.Scope && !slices.Contains(w.excluded, r.Fingerprint)
}
