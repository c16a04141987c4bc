package broker

import (
	"context"
	"errors"

	"github.com/warden/warden/approval"
	"github.com/warden/warden/audit"
	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/broker/internal/scrub"
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

// A step is the task of one request through a preset: the first of a call, or a redirect or retry after it.
type step struct {
	call    *presetCall
	request kind.Request
	// previous is the step whose outcome led to this one, or nil.
	previous *step

	admitted Admitted

	// The rest is set by act.
	begun   bool
	consent consent
	reply   reply
	next    *kind.Step
	// mayStartAgain is set for a read that failed, if a repeat would ask nobody and no reply has begun.
	mayStartAgain bool
}

// A reply is an outcome that has been scrubbed.
type reply struct {
	kind.View
	head   string
	failed bool
	recall map[string]string
}

func (s *step) intent() audit.Intent {
	call := s.call.Call
	call.Request = s.request
	return describeCall(s.call.client, call, s.admitted)
}

func (s *step) check(policy *home.Policy) (plan, *preset.Refusal) {
	env := s.call.Env
	if s.previous != nil {
		env = s.previous.admitted.Env // The default may have changed since.
	}
	p, refusal := s.call.client.usable(policy, s.call.Preset, env)
	s.admitted = Admitted{Confirmed: p}
	if refusal != nil {
		return plan{}, refusal
	}
	if s.admitted, refusal = admit(p, s.call.Tool, s.request); refusal != nil {
		return plan{}, refusal
	}
	action := &s.admitted.Action
	how := plan{
		policy: p.Policy, stamp: p.Stamp, limit: p.TimeLimit(), counted: p.Preset.Preset,
		durable: !action.Read, answerStands: action.AnswerStands, act: s.act,
	}
	if action.Approval != preset.Auto {
		how.question = s.question
		how.advice = action.Advice
	}
	if s.previous != nil {
		return s.checkFollowing(how)
	}
	return how, nil
}

// checkFollowing holds a step that the upstream brought about to less than an agent may ask for.
func (s *step) checkFollowing(how plan) (plan, *preset.Refusal) {
	before := s.previous.admitted
	if s.admitted.Stamp != before.Stamp || s.admitted.Env != before.Env {
		return plan{}, presetChanged(before.Name)
	}
	if s.previous.next.Replaces {
		return how, nil
	}
	if !s.admitted.Action.Read {
		return plan{}, NotFollowed.Refuse("only a read may follow from another request")
	}
	how.unattended = true
	if s.previous.next.Continues && s.previous.consent.decision != audit.Auto {
		how.inherited = s.previous.consent
	}
	return how, nil
}

func (s *step) question() approval.Question {
	return describeQuestion(s.call.broker.newQuestion(s.call.client), s.admitted)
}

// act has the kind run its grant within a session, and scrubs what comes back.
func (s *step) act(ctx context.Context, given consent) (Result, audit.Outcome) {
	s.begun = true
	s.consent = given
	session, refusal := s.call.openSession(ctx, s.admitted)
	if refusal != nil {
		return Result{Refusal: refusal}, audit.Outcome{}
	}
	defer session.close()

	outcome, err := s.admitted.Grant.Run(session.ctx, session)
	logged := audit.Outcome{
		Status: outcome.Status, Code: string(outcome.Code), ResponseBytes: outcome.Streamed,
		Redactions: outcome.Redactions, Rows: outcome.Rows, RowsChanged: outcome.RowsChanged,
	}
	if err != nil {
		action := &s.admitted.Action
		s.mayStartAgain = given.decision == audit.Auto && !action.Streams && action.Read && !action.Once
		return Result{Refusal: s.explainFailure(session, err)}, logged
	}
	s.reply = scrubOutcome(outcome, session.Scrubber())
	s.next = outcome.Next
	if cut := outcome.CutShort; cut != nil {
		logged.Code = string(cut.Code)
		logged.Error, _ = session.Scrubber().String(cut.Logged)
	}
	logged.ResponseBytes += len(outcome.Body)
	logged.Redactions += s.reply.Redactions
	return Result{}, logged
}

func scrubOutcome(outcome kind.Outcome, scrubber *scrub.Scrubber) reply {
	head, inHead := scrubber.String(outcome.Head)
	body, inBody := scrubber.Bytes(outcome.Body)
	view := kind.View{Body: body}
	if outcome.Shape != nil {
		view = outcome.Shape(body)
	}
	var inNote int
	view.Note, inNote = scrubber.String(view.Note)
	view.Redactions += inHead + inBody + inNote
	return reply{View: view, head: head, failed: outcome.Failed, recall: outcome.Recall}
}

// explainFailure makes a run's error into a refusal that holds no secret.
func (s *step) explainFailure(session *session, err error) *preset.Refusal {
	refusal, isRefusal := errors.AsType[*preset.Refusal](err)
	// Whatever failed after the session had ended, failed because it had.
	if cause := context.Cause(session.ctx); cause != nil && !isRefusal {
		err = cause
		refusal, isRefusal = errors.AsType[*preset.Refusal](cause)
	}
	scrubber := session.Scrubber()
	if !isRefusal {
		// The text is scrubbed before it is cut, since a cut secret would not be found.
		text, _ := scrubber.String(err.Error())
		refusal = preset.UpstreamFailed.Refuse("%s: %.400s", preset.Loggable(s.admitted.Action.Target), text)
	}
	clean := *refusal
	clean.Reason, _ = scrubber.String(refusal.Reason)
	clean.Logged, _ = scrubber.String(refusal.Logged)
	return &clean
}
