package approval

import "time"

// Window lets one client's calls on one preset through, for a time.
type Window struct {
	ID     string `json:"id"` // of the request whose approval opened it
	Client string `json:"client"`
	Preset string `json:"preset"`
	Env    string `json:"env,omitempty"`
	// Write is the one method that is covered beside reads, if any.
	Write       string  `json:"write,omitempty"`
	SecondsLeft float64 `json:"seconds_left"`
}

type window struct {
	Window
	clientID string
	stamp    Stamp
	via      string
	span     span
}

func newWindow(r *Request, via string, now Instant) *window {
	w := &window{
		Window:   Window{ID: r.ID, Client: r.Client, Preset: r.Preset, Env: r.Env},
		clientID: r.ClientID, stamp: r.Stamp, via: via,
		span: span{now, time.Duration(r.Window) * time.Second},
	}
	if !r.Read {
		w.Write = r.Method
	}
	return w
}

func (w *window) covers(r *Request) bool {
	return r.Window > 0 && w.clientID == r.ClientID && w.Preset == r.Preset && w.Env == r.Env && w.stamp == r.Stamp &&
		(r.Read || w.Write != "" && w.Write == r.Method)
}
