// Package approval puts questions to a person, and remembers the windows that their answers open.
//
// Each server has a Desk, which holds its open questions and asks them on every Channel at once.
// An inbox reaches the desks of all of a home's servers over sockets, through Attend and Look.
package approval

import (
	"cmp"
	"errors"
	"time"
)

// Question is an action as a person sees it. Most of its text is an agent's,
// and must go through Escape on its way to a screen.
//
// Users' programs read its JSON, so no key may change its name or its place.
type Question struct {
	// ID and Time are set by the desk.
	ID   string    `json:"id"`
	Time time.Time `json:"time"`
	// Client is what the client calls itself, and is only a label. ClientID tells clients apart.
	Client   string `json:"client"`
	ClientID string `json:"client_id"`
	Folder   string `json:"folder"`
	Preset   string `json:"preset"`
	// Secret is set in place of Preset when a secret tool asks.
	Secret string `json:"secret,omitempty"`
	Env    string `json:"env,omitempty"`
	// Effect says in Warden's own words what will happen, where the action alone does not.
	Effect string `json:"effect,omitempty"`
	// Target is where the secret would go. Verb says what would be done there, and Object to what.
	Target  string   `json:"host"`
	Verb    string   `json:"method"`
	Object  string   `json:"path"`
	Details []Detail `json:"details"`
	// Body is the part of the body that can be shown, and BodyBytes is the size of all of it. SetBody sets both.
	Body      string `json:"body"`
	BodyBytes int    `json:"body_bytes"`
	// Read is true if the action changes nothing at its target.
	Read bool `json:"read"`
	// Window is the length, in seconds, of the window that an approval may open.
	Window int   `json:"window_seconds"`
	Stamp  Stamp `json:"stamp"`
	// Scope describes the calls that the window would cover. It covers a question whose Scope is the same.
	Scope string `json:"window_covers,omitempty"`
	// AlwaysKey identifies the exact request to whoever stores an "always allow". It is empty if none is offered.
	AlwaysKey string `json:"always_key,omitempty"`
	// Sentence says in plain words what the action does, and heads the question. It may be empty.
	Sentence string `json:"sentence,omitempty"`
	// Readable is the body in a form that is easier to judge, or empty if there is none. SetReadable sets it.
	Readable string `json:"body_readable,omitempty"`
	// PlainScope, if set, says in plain words what Scope does. Windows are not matched by it.
	PlainScope string `json:"window_sentence,omitempty"`
	// WholeBody is the caller's own bytes, for it to give to a Command. The desk does not keep them.
	WholeBody []byte `json:"-"`
	// NeedsWhole marks a question that a channel may approve only if it shows all of it.
	NeedsWhole bool `json:"-"`
	// NeedsCaller marks a question that ends with the call that waits on it. No repeat can join it.
	NeedsCaller bool        `json:"-"`
	Fingerprint Fingerprint `json:"-"`

	// dir is the private folder of the desk that asks, which its channels may use.
	dir string
}

// Detail is a list of further facts about an action. Each value is shown on a line of its own.
type Detail struct {
	// Key names the array of Values in a question's JSON. It must differ from the question's other keys.
	Key string
	// Label is shown beside each value. It is not escaped, so it must never be an agent's text.
	Label  string
	Values []string
}

// Fingerprint is equal only for byte-identical requests. It is how a repeat finds its question.
type Fingerprint [32]byte

// Stamp identifies the policy under which a call was checked.
type Stamp struct {
	// Policy changes with anything that bears on a call. A change ends questions, answers and windows.
	Policy string `json:"policy"`
	// Edits counts the reads that a person has chosen to always allow. A change ends only windows.
	Edits int `json:"edits"`
}

// MaxShownBody is how many bytes of a body an open question keeps, and so how many a person can see.
const MaxShownBody = 256 << 10

// ErrNoAlways means that a question cannot be answered with "always allow".
var ErrNoAlways = errors.New("only a read that is shown whole can be always allowed")

// SetBody copies only the part of body that can be shown.
func (q *Question) SetBody(body []byte) {
	q.Body = string(body[:min(len(body), MaxShownBody)])
	q.BodyBytes = len(body)
	q.WholeBody = body
}

// SetReadable keeps the readable form of the body, unless it is too long to be shown whole.
func (q *Question) SetReadable(text string) {
	// Laying a body out makes it longer.
	if len(text) <= 2*MaxShownBody {
		q.Readable = text
	}
}

func (q *Question) dropBody() {
	q.Body = ""
	q.Readable = ""
}

// BodyIsCut reports whether some of the body was left out. The length of Body
// cannot tell, since bytes that are not UTF-8 grow on their way to an inbox.
func (q *Question) BodyIsCut() bool { return q.BodyBytes > MaxShownBody }

// OffersWindow reports whether an approval of q can open a window.
func (q *Question) OffersWindow() bool { return q.Window > 0 && q.Scope != "" }

// ShownScope returns the scope in the plainest words that there are for it. The text is not yet escaped.
func (q *Question) ShownScope() string { return cmp.Or(q.PlainScope, q.Scope) }

// WindowCovers says what that window would let through. The text is not yet escaped.
func (q *Question) WindowCovers() string {
	if q.Read {
		return "this client's " + q.ShownScope() + " on this preset"
	}
	return "this client's later " + q.ShownScope()
}

// OffersAlways reports whether q can be answered with "always allow".
func (q *Question) OffersAlways() bool { return q.Read && q.AlwaysKey != "" }

// AlwaysCovers says what that answer would let through.
func (*Question) AlwaysCovers() string { return "this exact request, for all agents" }
