package broker

import (
	"context"
	"time"

	"github.com/warden/warden/approval"
	"github.com/warden/warden/audit"
	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/preset"
)

// consent is what came of asking. Its zero value covers nothing.
type consent struct {
	asked    bool
	decision audit.Decision
	stamp    string // of the policy that the person answered under
	id, via  string
}

func (c consent) covers(t terms) bool { return c.decision != "" && c.stamp == t.stamp }

func stampOf(c home.Confirmed) approval.Stamp {
	return approval.Stamp{Policy: c.Stamp, Edits: len(c.Always)}
}

// stamp tells the desk whether what it asked about still stands.
func (b *Broker) stamp(presetName, secret, env string) approval.Stamp {
	if secret != "" {
		if policy, err := b.home.Unlocked(); err == nil {
			return approval.Stamp{Policy: policy.SecretStamp(home.SecretID{Name: secret, Env: env})}
		}
	} else if confirmed, err := b.home.Usable(presetName); err == nil && !confirmed.Expired(time.Now()) {
		return stampOf(confirmed)
	}
	return approval.Stamp{}
}

// useBy is the last moment at which a call can be sent and still end before its client gives up.
func (c Client) useBy(started time.Time, t terms) time.Time {
	if c.Patience == 0 {
		return started.Add(c.ApprovalWait + time.Hour)
	}
	// A long timeout never fits, and a repeat would gain nothing on an answer that came at once.
	return started.Add(max(c.Patience-t.limit, 3*time.Second))
}

// approve returns neither consent nor a refusal if the policy changed meanwhile.
func (b *Broker) approve(ctx context.Context, client Client, action checked, started time.Time) (consent, *preset.Refusal) {
	t := action.terms()
	question := action.question(client)
	wait := approval.Wait{
		Channels: []approval.Channel{b.desktop},
		Until:    started.Add(client.ApprovalWait),
		UseBy:    client.useBy(started, t),
	}
	if args := t.policy.Settings().Approval.Command; len(args) > 0 {
		wait.Channels = append(wait.Channels, &approval.Command{Args: args, WholeBody: question.WholeBody})
	}
	if client.Channel != nil {
		wait.Channels = append(wait.Channels, client.Channel)
	}
	stop := client.reportWaiting()
	verdict := b.desk.Ask(ctx, question, wait)
	stop()

	c := consent{asked: true, stamp: t.stamp, id: verdict.ID, via: verdict.Via}
	if question.NeedsCaller && (verdict.Outcome == approval.NoChannel || verdict.Outcome == approval.Pending) {
		return c, ApprovalPending.Refuse("this needs the user's approval while it waits; nothing was sent. Ask the user to open Warden's inbox, then try again")
	}
	switch verdict.Outcome {
	case approval.Approved:
		c.decision = audit.Approved
	case approval.Windowed:
		c.decision = audit.Windowed
	case approval.Withdrawn:
	case approval.Denied:
		return c, preset.ApprovalDenied.Refuse("the user denied this call; do not repeat it unless they ask you to")
	case approval.Kept:
		return c, ApprovalPending.Refuse("the user approved this call, too late for it to finish in time; nothing was sent, so repeat the same call now")
	case approval.Full:
		return c, TooManyPending.Refuse("%d of your calls already wait for approval; ask the user to answer them first", approval.MaxWaiting)
	case approval.NoChannel:
		return c, ApprovalPending.Refuse("this call needs the user's approval, and Warden has no way to reach them; nothing was sent. " + repeatAdvice)
	default:
		return c, ApprovalPending.Refuse("the user has not answered yet; nothing was sent. " + repeatAdvice)
	}
	return c, nil
}

const repeatAdvice = "Ask the user to approve it in Warden's inbox, then repeat exactly the same call within 5 minutes"

// reportWaiting calls c.Waiting until stop returns. A call that a window covers is over before the first.
func (c Client) reportWaiting() (stop func()) {
	if c.Waiting == nil {
		return func() {}
	}
	quit, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		for pause := 250 * time.Millisecond; ; pause = 2 * time.Second {
			select {
			case <-quit:
				return
			case <-time.After(pause):
				c.Waiting()
			}
		}
	}()
	return func() { close(quit); <-done }
}
