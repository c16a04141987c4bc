package broker

import (
	"context"
	"time"

	"github.com/warden/warden/approval"
	"github.com/warden/warden/audit"
	"github.com/warden/warden/broker/budget"
	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/preset"
)

// Do runs one call. If any step before the sending fails, nothing is sent.
//
//	lock → check → approve → check again → audit intent → read secret → send → scrub → shape → audit outcome
func (b *Broker) Do(ctx context.Context, client Client, call Call) Result {
	if call.Result != "" {
		return b.readOn(ctx, client, call)
	}
	h, refused := b.admit(ctx, client, call)
	if h == nil {
		return refused
	}
	return b.perform(ctx, client, call, h)
}

// admit takes a call up to the point where it may be sent, or else logs its refusal.
func (b *Broker) admit(ctx context.Context, client Client, call Call) (*hop, Result) {
	p, consent, refusal := authorize(ctx, b, client, func() (permit, *preset.Refusal) {
		p, refusal := b.check(client, call)
		if refusal == nil && !p.grant.Auto() { // a person should not be asked about a call that could not go
			refusal = b.rates.peek(p.Preset, time.Now())
		}
		return p, refusal
	})
	intent := describe(client, call, p, consent)
	if refusal == nil {
		refusal = b.rates.take(p.Preset, time.Now())
	}
	if refusal != nil {
		return nil, b.refuse(intent, refusal)
	}
	return &hop{permit: p, intent: intent}, Result{}
}

// checked is any action that the policy admits at this moment.
type checked interface {
	terms() terms
	question(Client) approval.Question
}

type terms struct {
	policy *home.Policy
	stamp  string
	auto   bool
	limit  time.Duration // how long the action can take
}

// authorize checks, asks a person if the policy says so, and checks again,
// since the policy may have changed while they thought.
func authorize[C checked](ctx context.Context, b *Broker, client Client, check func() (C, *preset.Refusal)) (C, consent, *preset.Refusal) {
	started := time.Now()
	var given consent
	for {
		c, refusal := check()
		if refusal != nil {
			return c, given, refusal
		}
		switch t := c.terms(); {
		case given.covers(t):
			return c, given, nil
		case t.auto && given.asked && time.Now().After(client.useBy(started, t)):
			return c, given, ApprovalPending.Refuse("this call is now allowed, but too late to finish in time; nothing was sent, so repeat it")
		case t.auto:
			return c, consent{decision: audit.Auto}, nil
		}
		asking, stop := client.Request.UntilNeeded(ctx)
		given, refusal = b.approve(asking, client, c, started)
		stop()
		if refusal != nil {
			return c, given, refusal
		}
	}
}

// A permit is a call through a preset, in its environment.
type permit struct {
	home.Confirmed
	grant *preset.Grant
}

func (p permit) terms() terms { return terms{p.Policy, p.Stamp, p.grant.Auto(), p.TimeLimit()} }

// check reads no secret, and changes nothing.
func (b *Broker) check(client Client, call Call) (p permit, refusal *preset.Refusal) {
	if p.Confirmed, refusal = b.usable(client, call.Preset, call.Env); refusal != nil {
		return p, refusal
	}
	defer budget.Parsing(len(call.Body))()
	if p.grant, refusal = p.Check(call.Request, time.Now()); refusal != nil {
		return p, refusal
	}
	if err := p.Policy.CheckSecrets(p.Preset); err != nil {
		return p, explain(call.Preset, err)
	}
	return p, nil
}

// usable answers for a preset outside the client's scope just as for one that does not exist.
func (b *Broker) usable(client Client, name, env string) (home.Confirmed, *preset.Refusal) {
	confirmed, err := b.home.Usable(name)
	if !client.HasPreset(name) {
		if _, err = b.home.Unlocked(); err == nil {
			err = home.UnknownPreset(name)
		}
	}
	if err != nil {
		return home.Confirmed{}, explain(name, err)
	}
	return client.Place(confirmed, env)
}
