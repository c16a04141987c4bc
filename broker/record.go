package broker

import (
	"time"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/preset"
)

// record runs act between its intent and its outcome, and not at all if the intent cannot be logged.
func (b *Broker) record(intent audit.Intent, durable bool, act func() (audit.Outcome, *preset.Refusal)) (result Result) {
	ref, err := b.home.Log.Begin(intent, durable)
	if err != nil {
		return Result{Refusal: auditFailure(err)}
	}
	started := time.Now()
	var outcome audit.Outcome
	if outcome, result.Refusal = act(); result.Refusal != nil {
		outcome.Code, outcome.Error = string(result.Refusal.Code), result.Refusal.Reason
	}
	outcome.Millis = float64(time.Since(started).Microseconds()) / 1000
	if err := b.home.Log.End(ref, outcome); err != nil {
		return result.unlogged()
	}
	return result
}

// unlogged keeps the agent from repeating a call whose outcome is missing from the log.
func (r Result) unlogged() Result {
	if r.Refusal == nil {
		return r.noting("the request was sent, but its outcome could not be logged; tell the user")
	}
	r.Refusal = r.Refusal.Code.Refuse("%s; its outcome could not be logged, so tell the user", r.Refusal.Reason)
	return r
}

// answer logs a call that needed no secret, and returns its result only if that worked.
func (b *Broker) answer(intent audit.Intent, result Result) Result {
	if result.Refusal != nil {
		return b.refuse(intent, result.Refusal)
	}
	intent.Decision = audit.Auto
	if err := b.home.Log.Note(intent, audit.Outcome{}); err != nil {
		return Result{Refusal: auditFailure(err)}
	}
	return result
}

// refuse logs a call that is not sent.
func (b *Broker) refuse(intent audit.Intent, refusal *preset.Refusal) Result {
	switch refusal.Code {
	case preset.ApprovalDenied:
		intent.Decision = audit.Denied
	case ApprovalPending:
		intent.Decision = audit.Pending
	default:
		intent.Decision = audit.Refused
	}
	// The reason stays out of the log, since it can quote a value.
	if err := b.home.Log.Note(intent, audit.Outcome{Code: string(refusal.Code)}); err != nil {
		refusal = refusal.Code.Refuse("%s (and %v)", refusal.Reason, err)
	}
	return Result{Refusal: refusal}
}

// Reject logs and answers a call that a front door could read only in part.
func (b *Broker) Reject(client Client, call Call, refusal *preset.Refusal) Result {
	return b.refuse(describe(client, call, permit{}, consent{}), refusal)
}

// RejectTool logs a call to a tool that does not exist. The name is not the
// action, or an agent could write "unlock" into the log.
func (b *Broker) RejectTool(client Client, name string) {
	intent := client.intent("unknown_tool")
	intent.Detail = name
	b.refuse(intent, preset.InvalidRequest.Refuse("no such tool"))
}

// Cancelled is the code of a call that its client gave up before its turn came.
const Cancelled preset.Code = "cancelled"

// RejectCall logs and answers a call that was turned away before any tool got it. tool is the name that it gave,
// if that could be read.
func (b *Broker) RejectCall(client Client, tool string, refusal *preset.Refusal) Result {
	intent := client.intent("rejected_call")
	intent.Detail = tool
	return b.refuse(intent, refusal)
}
