// Package approval asks a person about a call, and remembers the windows that they open.
package approval

import (
	"context"
	"fmt"
	"time"
)

// Request is a call as a person sees it. Most of its text is an agent's, and
// must go through Escape on its way to a screen.
type Request struct {
	ID       string    `json:"id"`
	Time     time.Time `json:"time"`
	Client   string    `json:"client"` // what the client calls itself
	ClientID string    `json:"client_id"`
	Folder   string    `json:"folder"`
	Preset   string    `json:"preset"`
	Secret   string    `json:"secret,omitempty"` // set in place of Preset for the secret tools
	Env      string    `json:"env,omitempty"`
	Effect   string    `json:"effect,omitempty"` // in Warden's words, where the call alone does not say
	Host     string    `json:"host"`
	Method   string    `json:"method"`
	Path     string    `json:"path"`
	Query    []string  `json:"query"`
	Headers  []string  `json:"headers"`
	// Body is shorter than BodyBytes when the rest was left out.
	Body      string `json:"body"`
	BodyBytes int    `json:"body_bytes"`
	Read      bool   `json:"read"`
	// Window is how many seconds an approval may cover later calls for.
	Window int   `json:"window_seconds"`
	Stamp  Stamp `json:"stamp"`
	// Held marks a request that ends with the connection that waits on it, and that no repeat joins.
	Held bool `json:"-"`
	// Fingerprint is equal only for byte-identical calls.
	Fingerprint [32]byte `json:"-"`
}

// Stamp identifies the policy under which a call was checked.
type Stamp struct {
	// Policy changes with anything that bears on a call. Requests and answers end with it.
	Policy string `json:"policy"`
	// Edits counts the changes that only spare some other call the asking. Windows end with those too.
	Edits int `json:"edits"`
}

// Answer is what a person said. The zero value is no answer.
type Answer string

// The answers.
const (
	NoAnswer      Answer = ""
	Approve       Answer = "approve"
	ApproveWindow Answer = "window"
	Deny          Answer = "deny"
)

// A Channel is one way to ask.
type Channel interface {
	// Ask returns once the person has answered, ctx has ended, or no answer can
	// come this way. It clears whatever it showed.
	Ask(ctx context.Context, r Request) (Answer, error)
	// String names the channel in the log.
	String() string
}

type choice struct {
	answer Answer
	label  string
}

func (r *Request) choices() []choice {
	choices := []choice{{Approve, "Approve"}}
	if r.Window > 0 {
		choices = append(choices, choice{ApproveWindow, fmt.Sprintf("Allow for %d s", r.Window)})
	}
	return append(choices, choice{Deny, "Deny"})
}
