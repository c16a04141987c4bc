// Package approval asks a person about a call, and remembers the windows that they open.
package approval

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Question is a call as a person sees it. Most of its text is an agent's, and
// must go through Escape on its way to a screen.
type Question struct {
	ID       string    `json:"id"`
	Time     time.Time `json:"time"`
	Client   string    `json:"client"` // what the client calls itself
	ClientID string    `json:"client_id"`
	Folder   string    `json:"folder"`
	Preset   string    `json:"preset"`
	Secret   string    `json:"secret,omitempty"` // set in place of Preset for the secret tools
	Env      string    `json:"env,omitempty"`
	Effect   string    `json:"effect,omitempty"` // in Warden's words, where the call alone does not say
	Target   string    `json:"host"`
	Verb     string    `json:"method"`
	Object   string    `json:"path"`
	Details  []Detail  `json:"details"`
	// Body is as much as can be shown of the BodyBytes that there are. SetBody sets both.
	Body      string `json:"body"`
	BodyBytes int    `json:"body_bytes"`
	Read      bool   `json:"read"`
	// Window is how many seconds an approval may cover later calls for.
	Window int   `json:"window_seconds"`
	Stamp  Stamp `json:"stamp"`
	// Scope says which calls that window would cover: those whose Scope is the same.
	Scope string `json:"window_covers,omitempty"`
	// AlwaysKey identifies the exact call to whoever stores an "always allow". It is empty if none can be given.
	AlwaysKey string `json:"always_key,omitempty"`
	// WholeBody is the caller's own bytes, for a Command. The desk does not keep them.
	WholeBody []byte `json:"-"`
	// NeedsCaller marks a request that ends with the connection that waits on it, and that no repeat joins.
	NeedsCaller bool        `json:"-"`
	Fingerprint Fingerprint `json:"-"`

	// dir is the private folder of the desk that asks, which its channels may use.
	dir string
}

// Detail is a list of further facts about an action.
type Detail struct {
	// Key names the array of Values in a question's JSON. It must differ from the question's other keys.
	Key string
	// Label is shown beside each value.
	Label  string
	Values []string
}

// Fingerprint is equal only for byte-identical calls.
type Fingerprint [32]byte

// MaxShownBody is how many bytes of a body a waiting request keeps, and a person can see.
const MaxShownBody = 256 << 10

// SetBody copies only the part of body that can be shown.
func (r *Question) SetBody(body []byte) {
	r.Body = string(body[:min(len(body), MaxShownBody)])
	r.BodyBytes = len(body)
	r.WholeBody = body
}

// BodyIsCut reports whether some of the body was left out. The length of Body
// cannot tell, since bytes that are not UTF-8 grow on their way to an inbox.
func (r *Question) BodyIsCut() bool { return r.BodyBytes > MaxShownBody }

// OffersWindow reports whether an approval of r can open a window.
func (r *Question) OffersWindow() bool { return r.Window > 0 && r.Scope != "" }

// WindowCovers says what that window would let through. It is not yet escaped.
func (r *Question) WindowCovers() string {
	if r.Read {
		return "this client's " + r.Scope + " on this preset"
	}
	return "this client's later " + r.Scope
}

// OffersAlways reports whether r can be always allowed.
func (r *Question) OffersAlways() bool { return r.Read && r.AlwaysKey != "" }

// AlwaysCovers says what always allowing r would let through.
func (*Question) AlwaysCovers() string { return "this exact request, for all agents" }

// ErrNoAlways means that a request cannot be always allowed.
var ErrNoAlways = errors.New("only a read that is shown whole can be always allowed")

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
	Ask(ctx context.Context, r Question) (Answer, error)
	// String names the channel in the log.
	String() string
}

type choice struct {
	answer Answer
	label  string
}

// choices returns a popup's buttons.
func (r *Question) choices() []choice {
	choices := []choice{{Approve, "Approve"}}
	if r.popupWindowLine() != "" {
		const longest = 32 // a desktop cuts a long label, and may not mark the cut
		covers := oneLine(r.Scope)
		if len(covers) > longest {
			covers = "see Window"
		}
		choices = append(choices, choice{ApproveWindow, fmt.Sprintf("Allow for %d s (%s)", r.Window, covers)})
	}
	return append(choices, choice{Deny, "Deny"})
}
