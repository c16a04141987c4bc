package broker

import (
	"time"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/preset"
)

// finished completes the outcome of a task that was begun. refusal is nil if it went well.
func finished(outcome audit.Outcome, refusal *preset.Refusal, took time.Duration) audit.Outcome {
	outcome.Millis = float64(took.Microseconds()) / 1000
	if refusal != nil {
		outcome.Code = string(refusal.Code)
		outcome.Error = refusal.Logged
	}
	return outcome
}

// withUnloggedNote keeps the agent from repeating a call whose outcome is missing from the log.
func (r Result) withUnloggedNote() Result {
	if r.Refusal == nil {
		return r.withNote("this was carried out, but its outcome could not be logged; tell the user")
	}
	r.Refusal = r.Refusal.Then("; its outcome could not be logged, so tell the user")
	return r
}

// answer logs a task that needed no secret, and returns its result only if that worked.
func (b *Broker) answer(intent audit.Intent, result Result) Result {
	if result.Refusal != nil {
		return b.refuse(intent, result.Refusal)
	}
	if err := b.home.Log.Note(intent, audit.Outcome{}); err != nil {
		return Result{Refusal: auditFailure(err)}
	}
	return result
}

// refuse logs a task that is not carried out.
func (b *Broker) refuse(intent audit.Intent, refusal *preset.Refusal) Result {
	switch refusal.Code {
	case preset.ApprovalDenied:
		intent.Decision = audit.Denied
	case ApprovalPending:
		intent.Decision = audit.Pending
	default:
		intent.Decision = audit.Refused
	}
	outcome := audit.Outcome{Code: string(refusal.Code), Reason: refusal.Logged, Fixable: refusal.Fix != ""}
	if err := b.home.Log.Note(intent, outcome); err != nil {
		refusal = refusal.Then(" (and " + err.Error() + ")")
	}
	return Result{Refusal: refusal}
}

// Reject logs and answers a call that a front door could read only in part.
func (b *Broker) Reject(client Client, call Call, refusal *preset.Refusal) Result {
	return b.refuse(describeCall(client, call, Admitted{}), refusal)
}

// RejectAt logs a request for a host that a front door turned away before it had found a preset.
func (b *Broker) RejectAt(client Client, tool, host string, refusal *preset.Refusal) {
	intent := client.intent(tool)
	intent.Target = host
	intent.Detail = host
	b.refuse(intent, refusal)
}

// RejectTool logs a call to a tool that does not exist. The name is not the action, or an agent could write "unlock"
// into the log.
func (b *Broker) RejectTool(client Client, name string) {
	intent := client.intent("unknown_tool")
	intent.Detail = name
	b.refuse(intent, preset.InvalidRequest.Refuse("no such tool"))
}

// RejectCall logs and answers a call that was turned away before any tool got it. tool is the name that it gave, if
// that could be read.
func (b *Broker) RejectCall(client Client, tool string, refusal *preset.Refusal) Result {
	intent := client.intent("rejected_call")
	intent.Detail = tool
	return b.refuse(intent, refusal)
}
