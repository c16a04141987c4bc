package broker

import (
	"context"
	"time"

	"github.com/warden/warden/approval"
	"github.com/warden/warden/audit"
	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/preset"
)

// consent is what lets a task go: the preset itself, a person's answer or a window. Its zero value covers nothing.
type consent struct {
	decision audit.Decision
	// stamp is that of the policy under which it was given.
	stamp string
	// asked is set if the task has just waited for a person.
	asked bool
	// questionID and via name the question that was answered, and where.
	questionID, via string
}

func (c consent) covers(p plan) bool { return c.decision != "" && c.stamp == p.stamp }

func (c consent) describe(intent audit.Intent) audit.Intent {
	intent.Decision = c.decision
	intent.Approval = c.questionID
	intent.Via = c.via
	return intent
}

// approve gets consent for p. before is what the task had until now. If the policy changes while a person thinks, it
// returns neither a decision nor a refusal, and the caller must check the task again.
func (b *Broker) approve(
	ctx context.Context, client Client, p plan, before consent, started time.Time,
) (consent, *preset.Refusal) {
	switch {
	case p.question == nil && before.asked && time.Now().After(client.useBy(started, p.limit)):
		return before, ApprovalPending.Refuse(
			"this call is now allowed, but too late to finish in time; nothing was sent, so repeat it")
	case p.question == nil:
		return consent{decision: audit.Auto, stamp: p.stamp}, nil
	case p.unattended:
		id, via, isCovered := b.desk.Covering(p.question())
		if !isCovered {
			return consent{}, NotFollowed.Refuse("it needs an approval of its own")
		}
		return consent{decision: audit.Windowed, stamp: p.stamp, questionID: id, via: via}, nil
	}
	// A person should not be asked about a call that could not go.
	if refusal := b.rates.peek(p.counted, time.Now()); refusal != nil {
		return consent{}, refusal
	}
	question := p.question()
	decision := b.ask(ctx, client, p, question, started)
	given := consent{stamp: p.stamp, asked: true, questionID: decision.ID, via: decision.Via}
	switch decision.Outcome {
	case approval.Approved:
		given.decision = audit.Approved
	case approval.Windowed:
		given.decision = audit.Windowed
	case approval.Withdrawn:
	default:
		refusal := explainDecision(decision, question)
		if p.advice != "" && decision.Outcome != approval.Kept {
			refusal.Reason += ".\n" + p.advice
		}
		return given, refusal
	}
	return given, nil
}

// ask puts a question on every channel that there is.
func (b *Broker) ask(
	ctx context.Context, client Client, p plan, question approval.Question, started time.Time,
) approval.Decision {
	wait := approval.Wait{Until: started.Add(client.ApprovalWait), UseBy: client.useBy(started, p.limit)}
	if b.Desktop != nil {
		wait.Channels = append(wait.Channels, b.Desktop)
	}
	if args := p.policy.Settings().Approval.Command; len(args) > 0 {
		wait.Channels = append(wait.Channels, &approval.Command{Args: args, WholeBody: question.WholeBody})
	}
	if client.Channel != nil {
		wait.Channels = append(wait.Channels, client.Channel)
	}
	ctx, stopAsking := client.Request.UntilNeeded(ctx)
	defer stopAsking()
	stopReporting := client.reportWaiting()
	defer stopReporting()
	askDesk := func() approval.Decision { return b.desk.Ask(ctx, question, wait) }
	if p.answerStands {
		return b.answers.decide(ctx, question, askDesk)
	}
	return askDesk()
}

// explainDecision tells an agent what to do about a decision that lets nothing go.
func explainDecision(decision approval.Decision, question approval.Question) *preset.Refusal {
	const repeatAdvice = "Ask the user to approve it in Warden's inbox, " +
		"then repeat exactly the same call within 5 minutes"
	switch {
	case decision.Outcome == approval.Denied:
		return preset.ApprovalDenied.Refuse("the user denied this call; do not repeat it unless they ask you to").
			LoggedAs("denied by the user, via %s", decision.Via)
	case decision.Outcome == approval.Kept:
		return ApprovalPending.Refuse("the user approved this call, too late for it to finish in time; " +
			"nothing was sent, so repeat the same call now").LoggedAs("approved too late, and kept for a repeat")
	case decision.Outcome == approval.Full:
		return TooManyPending.Refuse("%d of your calls already wait for approval; ask the user to answer them first",
			approval.MaxWaiting).LoggedAs("%d of the client's calls already wait", approval.MaxWaiting)
	case question.NeedsCaller:
		return ApprovalPending.Refuse("this needs the user's approval while it waits; nothing was sent. " +
			"Ask the user to open Warden's inbox, then try again").LoggedAs("nobody answered while it waited")
	case decision.Outcome == approval.NoChannel:
		return ApprovalPending.Refuse("this call needs the user's approval, and Warden has no way to reach them; " +
			"nothing was sent. " + repeatAdvice).LoggedAs("there was no way to ask")
	default:
		return ApprovalPending.Refuse("the user has not answered yet; nothing was sent. " + repeatAdvice).
			LoggedAs("nobody answered in time")
	}
}

// newQuestion returns a question from client. It has an empty list for each of the default kind's groups of details,
// since users' programs rely on those keys being there.
func (b *Broker) newQuestion(client Client) approval.Question {
	question := approval.Question{Client: client.Name, ClientID: client.ID, Folder: client.Folder}
	for _, group := range b.home.Kinds[0].DetailGroups {
		question.Details = append(question.Details, approval.Detail{Key: group.Key, Label: group.Label})
	}
	return question
}

func stampOf(p home.Confirmed) approval.Stamp {
	return approval.Stamp{Policy: p.Stamp, Edits: len(p.Always)}
}

// presentStamp tells the desk whether what it asked about still stands. It is zero if that cannot be used at all.
func (b *Broker) presentStamp(presetName, secret, env string) approval.Stamp {
	policy, err := b.home.Unlocked()
	if err != nil {
		return approval.Stamp{}
	}
	if secret != "" {
		return approval.Stamp{Policy: policy.SecretStamp(home.SecretID{Name: secret, Env: env})}
	}
	p, err := policy.Usable(presetName)
	if err != nil || p.Expired(time.Now()) {
		return approval.Stamp{}
	}
	return stampOf(p)
}
