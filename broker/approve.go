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

func (c consent) covers(p permit) bool { return c.decision != "" && c.stamp == p.Stamp }

func stampOf(c home.Confirmed) approval.Stamp {
	return approval.Stamp{Policy: c.Stamp, Edits: len(c.Always)}
}

// useBy is the last moment at which a call can be sent and still end before its client gives up.
func (c Client) useBy(started time.Time, p permit) time.Time {
	if c.Patience == 0 {
		return started.Add(c.ApprovalWait + time.Hour)
	}
	// A long timeout never fits, and a repeat would gain nothing on an answer that came at once.
	return started.Add(max(c.Patience-p.TimeLimit(), 3*time.Second))
}

func (c Client) tooLate(started time.Time, p permit) bool {
	return time.Now().After(c.useBy(started, p))
}

// approve returns neither consent nor a refusal if the policy changed meanwhile.
func (b *Broker) approve(ctx context.Context, client Client, p permit, started time.Time) (consent, *preset.Refusal) {
	wait := approval.Wait{Channels: []approval.Channel{b.desktop}, Until: started.Add(client.ApprovalWait), UseBy: client.useBy(started, p)}
	if command := p.Policy.Settings().Approval.Command; len(command) > 0 {
		wait.Channels = append(wait.Channels, approval.Command(command))
	}
	if client.Channel != nil {
		wait.Channels = append(wait.Channels, client.Channel)
	}
	stop := client.reportWaiting()
	verdict := b.desk.Ask(ctx, question(client, p), wait)
	stop()

	c := consent{asked: true, stamp: p.Stamp, id: verdict.ID, via: verdict.Via}
	switch verdict.Result {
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
	case approval.Unheard:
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
