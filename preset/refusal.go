package preset

import (
	"fmt"
	"io"
)

// Code is the stable first word of a refusal. Agents and scripts match on it.
type Code string

// The codes that every kind may use. The broker and the kinds add their own.
const (
	InvalidRequest    Code = "invalid_request"
	TooLarge          Code = "too_large"
	PresetExpired     Code = "preset_expired"
	ApprovalDenied    Code = "approval_denied"
	SecretUnavailable Code = "secret_unavailable"
	UpstreamFailed    Code = "upstream_failed"
)

// Refusal is Warden's own answer to a call.
type Refusal struct {
	Code Code
	// Reason is for the agent, so it never spells out a command that would widen access.
	Reason string
	// Logged is the reason for the log. It holds no value from the call.
	Logged string `json:"-"`
	// Fix is the command that would allow the call, and is shown only to a person. It is set only if a rule is
	// missing, and none denies.
	Fix string `json:"-"`
}

func (r *Refusal) Error() string { return string(r.Code) + ": " + r.Reason }

// Refuse returns a Refusal with this code. In the log, each argument is left out unless it is an int or Loggable, so
// a value that nobody has thought about stays private.
func (c Code) Refuse(format string, args ...any) *Refusal {
	logged := make([]any, len(args))
	for i, arg := range args {
		switch arg.(type) {
		case loggable, int:
			logged[i] = arg
		default:
			logged[i] = leftOut{}
		}
	}
	return &Refusal{Code: c, Reason: fmt.Sprintf(format, args...), Logged: fmt.Sprintf(format, logged...)}
}

// Then returns the refusal with words added to both of its reasons. The words must be Warden's own.
func (r *Refusal) Then(words string) *Refusal {
	longer := *r
	longer.Reason += words
	longer.Logged += words
	return &longer
}

// LoggedAs returns the refusal with another reason for the log: one that the agent may not know, or has no use for.
// All of args are logged.
func (r *Refusal) LoggedAs(format string, args ...any) *Refusal {
	reworded := *r
	reworded.Logged = fmt.Sprintf(format, args...)
	return &reworded
}

// Loggable marks an argument of Refuse as fit for the log: a name, a rule, or a sentence of Warden's own.
func Loggable(arg any) fmt.Formatter { return loggable{arg} }

type loggable struct{ arg any }

func (l loggable) Format(f fmt.State, verb rune) { fmt.Fprintf(f, fmt.FormatString(f, verb), l.arg) }

type leftOut struct{}

func (leftOut) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, "…") }
