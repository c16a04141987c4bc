// Package audit is the append-only, hash-chained log that a home's processes share.
//
// Whoever can edit the log's files can also compute new hashes, so the chain's ends are copied to an Anchor that is
// kept elsewhere. Together they show a record that was changed, removed or moved, and a log that was cut short or
// rewritten.
package audit

import "time"

// Decision says what let a call through, or stopped it. A change that a person makes on the command line has none.
type Decision string

const (
	// Auto means that the preset let the call through with no question.
	Auto Decision = "auto"
	// Approved means that a person allowed the call.
	Approved Decision = "approved"
	// Windowed means that an earlier answer's window let the call through.
	Windowed Decision = "windowed"
	// Denied means that the answer to the question was no.
	Denied Decision = "denied"
	// Pending means that the call ended while its question had no answer.
	Pending Decision = "pending"
	// Refused means that Warden itself said no.
	Refused Decision = "refused"
)

// Decisions lists every Decision.
var Decisions = []Decision{Auto, Approved, Windowed, Denied, Pending, Refused}

// Intent is what someone set out to do. It holds no secret, and none of the values in a request.
// Each text is cut to the length in its `max` tag, or else to 128 bytes.
type Intent struct {
	Action   string `json:"action,omitempty"`
	Client   string `json:"client,omitempty"`
	ClientID string `json:"client_id,omitempty"`
	// Actor is the person on whose behalf a secret or the policy is touched.
	Actor  string `json:"actor,omitempty"`
	Env    string `json:"env,omitempty"`
	Preset string `json:"preset,omitempty"`
	Secret string `json:"secret,omitempty"`

	// Verb, Target and Object say what is done, where, and to what. Their keys are the ones that scripts rely on.
	Verb      string  `json:"method,omitempty"`
	Target    string  `json:"host,omitempty" max:"2048"`
	Object    string  `json:"path,omitempty" max:"8192"`
	Details   Details `json:",embed"` //nolint:staticcheck // It does not know this option of the JSON library.
	BodyBytes int     `json:"body_bytes,omitzero"`

	Decision Decision `json:"decision,omitempty"`
	// Approval is the id of the question that a person answered, and Via is where they answered it.
	Approval string `json:"approval,omitempty"`
	Via      string `json:"via,omitempty"`
	// Detail is whatever else a person needs in order to understand the record.
	Detail string `json:"detail,omitempty" max:"2048"`
}

// Outcome is how an intent ended. Its texts are cut as an Intent's are.
type Outcome struct {
	Status        int     `json:"status,omitzero"`
	ResponseBytes int     `json:"response_bytes,omitzero"`
	Redactions    int     `json:"redactions,omitzero"`
	Millis        float64 `json:"ms,omitzero"`
	Code          string  `json:"code,omitempty"`
	// Rows and RowsChanged count what a statement returned and changed.
	Rows        *int64 `json:"rows,omitzero"`
	RowsChanged *int64 `json:"rows_changed,omitzero"`
	// Reason says why a call was refused, in words that hold none of the request's values.
	Reason string `json:"reason,omitempty" max:"512"`
	Error  string `json:"error,omitempty" max:"512"`
	// Fixable marks a call that was refused for want of a rule, and that none denies.
	Fixable bool `json:"fixable,omitzero"`
}

// A record is one line: an intent, its outcome, or both at once. The sealer writes the first fields by hand.
type record struct {
	Version int       `json:"v"`
	Seq     uint64    `json:"seq"`
	Time    time.Time `json:"time"`
	// Open marks an intent whose outcome is to follow, and Ref is the number of the intent that an outcome belongs to.
	Open bool   `json:"open,omitzero"`
	Ref  uint64 `json:"ref,omitzero"`
	Intent
	Outcome
	// Hash is empty until the record is read back, since seal adds the hash to the encoded line.
	Hash string `json:"hash,omitempty"`
}
