package broker

import (
	"context"
	"time"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/preset"
)

// A permit is a call that the policy admits at this moment.
type permit struct {
	home.Confirmed
	grant *preset.Grant
}

// Do runs one call. If any step before the sending fails, nothing is sent.
//
//	lock → check → approve → check again → audit intent → read secret → send → scrub → shape → audit outcome
func (b *Broker) Do(ctx context.Context, client Client, call Call) Result {
	if call.Result != "" {
		return b.readOn(client, call)
	}
	p, consent, refusal := b.authorize(ctx, client, call)
	intent := describe(client, call, p.grant, consent)
	if refusal == nil {
		refusal = b.rates.take(p.Preset, time.Now())
	}
	if refusal != nil {
		return b.refuse(intent, refusal)
	}
	return b.perform(ctx, client, call, &hop{permit: p, intent: intent})
}

// authorize checks, asks a person if the preset says so, and checks again,
// since the policy may have changed while they thought.
func (b *Broker) authorize(ctx context.Context, client Client, call Call) (permit, consent, *preset.Refusal) {
	started := time.Now()
	var given consent
	for {
		p, refusal := b.check(call)
		switch {
		case refusal != nil:
			return p, given, refusal
		case given.covers(p):
			return p, given, nil
		case p.grant.Auto() && given.asked && client.tooLate(started, p):
			return p, given, ApprovalPending.Refuse("this call is now allowed, but too late to finish in time; nothing was sent, so repeat it")
		case p.grant.Auto():
			return p, consent{decision: audit.Auto}, nil
		}
		// A person should not be asked about a call that could not go.
		if refusal := b.rates.peek(p.Preset, time.Now()); refusal != nil {
			return p, given, refusal
		}
		if given, refusal = b.approve(ctx, client, p, started); refusal != nil {
			return p, given, refusal
		}
	}
}

// check reads no secret, and changes nothing.
func (b *Broker) check(call Call) (permit, *preset.Refusal) {
	confirmed, err := b.home.Usable(call.Preset)
	if err != nil {
		return permit{}, explain(call.Preset, err)
	}
	p := permit{Confirmed: confirmed}
	var refusal *preset.Refusal
	if p.grant, refusal = confirmed.Check(call.Request, time.Now()); refusal != nil {
		return p, refusal
	}
	if err := confirmed.Policy.CheckSecrets(confirmed.Preset); err != nil {
		return p, explain(call.Preset, err)
	}
	return p, nil
}
