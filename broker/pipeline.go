package broker

import (
	"context"
	"time"

	"github.com/warden/warden/approval"
	"github.com/warden/warden/audit"
	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/preset"
)

// A task is one thing that a client asks for, and that the log records.
type task interface {
	// check says whether policy admits the task at this moment. It reads no secret, and changes nothing.
	check(policy *home.Policy) (plan, *preset.Refusal)
	// intent describes the task for the log, as far as its last check got.
	intent() audit.Intent
}

// A plan is how an admitted task is to be carried out.
type plan struct {
	policy *home.Policy
	// stamp changes with anything in the policy that bears on the task.
	stamp string
	// question is nil if nobody need be asked.
	question func() approval.Question
	// advice is for the agent, if the question gets no yes.
	advice string
	// unattended is set if no person may be asked, so that only an open window can approve the task.
	unattended bool
	// answerStands is set if one answer serves each identical task of the client's.
	answerStands bool
	// inherited is the consent that was given to an earlier step, which this one only finishes.
	inherited consent
	// limit is how long act can take.
	limit time.Duration
	// counted is the preset whose rate limit applies, if any.
	counted *preset.Preset
	// durable is set if the intent must be on the disk before act begins.
	durable bool

	// act does the work: read secret → last look → send → scrub.
	act func(context.Context, consent) (Result, audit.Outcome)
	// answer takes the place of act for a task that needs no secret and no upstream.
	answer Result
}

// run is the pipeline. Every task comes through here, and if a step before act fails, nothing is sent.
//
//	lock → check → approve → check again → rate limit → audit intent → act → audit outcome
func (b *Broker) run(ctx context.Context, client Client, t task) Result {
	started := time.Now()
	p, refusal := b.check(t)
	given := p.inherited
	for refusal == nil && !given.covers(p) {
		given, refusal = b.approve(ctx, client, p, given, started)
		if refusal == nil && given.asked {
			p, refusal = b.check(t) // The policy may have changed while the person thought.
		}
	}
	if refusal == nil {
		refusal = b.rates.take(p.counted, time.Now())
	}

	intent := given.describe(t.intent())
	if refusal != nil {
		return b.refuse(intent, refusal)
	}
	if p.act == nil {
		return b.answer(intent, p.answer)
	}
	ref, err := b.home.Log.Begin(intent, p.durable)
	if err != nil {
		return Result{Refusal: auditFailure(err)}
	}
	begun := time.Now()
	result, outcome := p.act(ctx, given)
	if err := b.home.Log.End(ref, finished(outcome, result.Refusal, time.Since(begun))); err != nil {
		return result.withUnloggedNote()
	}
	return result
}

// check looks at the lock, and then at the task.
func (b *Broker) check(t task) (plan, *preset.Refusal) {
	policy, err := b.home.Policy()
	if err != nil {
		return plan{}, explain(err)
	}
	// The status tool answers while Warden is locked, in order to say so.
	if policy.Locked() && t.intent().Action != ToolStatus {
		return plan{}, explain(home.ErrLocked)
	}
	return t.check(policy)
}
