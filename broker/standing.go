package broker

import (
	"context"
	"sync"

	"github.com/warden/warden/approval"
)

// standingAnswers holds what a person has said to requests whose answer stands for all their repeats by one client.
type standingAnswers struct {
	mu    sync.Mutex
	byKey map[standingKey]*standingAnswer
}

// A standingKey is one request by one client. The stamp changes with the preset and at a lock, so an answer does not
// outlast either.
type standingKey struct {
	clientID, preset, env, stamp string
	fingerprint                  approval.Fingerprint
}

type standingAnswer struct {
	// turn is held by the one call that may ask, and guards decision.
	turn chan struct{}
	// decision is nil until a person has answered.
	decision *approval.Decision
}

func (all *standingAnswers) find(q approval.Question) *standingAnswer {
	all.mu.Lock()
	defer all.mu.Unlock()
	key := standingKey{
		clientID: q.ClientID, preset: q.Preset, env: q.Env, stamp: q.Stamp.Policy, fingerprint: q.Fingerprint,
	}
	if all.byKey == nil {
		all.byKey = map[standingKey]*standingAnswer{}
	}
	if all.byKey[key] == nil {
		all.byKey[key] = &standingAnswer{turn: make(chan struct{}, 1)}
	}
	return all.byKey[key]
}

// decide returns the answer that stands for q, and calls ask if there is none yet. Calls that come meanwhile wait for
// that one, which had begun before them and so gives up first.
func (all *standingAnswers) decide(
	ctx context.Context, q approval.Question, ask func() approval.Decision,
) approval.Decision {
	answer := all.find(q)
	select {
	case answer.turn <- struct{}{}:
		defer func() { <-answer.turn }()
	case <-ctx.Done():
		return approval.Decision{Outcome: approval.Pending}
	}
	if answer.decision != nil {
		return *answer.decision
	}
	decision := ask()
	switch decision.Outcome {
	case approval.Approved:
		answer.decision = &approval.Decision{Outcome: approval.Windowed, ID: decision.ID, Via: decision.Via}
	case approval.Denied:
		answer.decision = &decision
	default:
	}
	return decision
}
