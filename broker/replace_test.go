package broker_test

import (
	"context"
	"testing"

	"github.com/warden/warden/approval"
	"github.com/warden/warden/broker"
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/kindtest"
)

func TestAStepThatReplacesItsRequestMayWriteAndMustAsk(t *testing.T) {
	r, _ := newScriptedRig(t, "")
	stricter := &script{write: true, asks: true, run: saying("second", nil)}
	first := &script{run: saying("first", &kind.Step{Request: stricter, Replaces: true})}
	r.person.answer = approval.Deny
	expect(t, r.play(first), "^warden: approval_denied")
	r.person.answer = approval.Approve
	expect(t, r.play(first), "^second$")
}

func TestASecretCanBeScrubbedOnlyWithinOtherText(t *testing.T) {
	r, _ := newScriptedRig(t, "")
	got := r.play(&script{run: func(ctx context.Context, session kind.Session) (kind.Outcome, error) {
		inURL := func(value string) []string { return []string{":" + value + "@"} }
		value, err := session.SecretWithin(ctx, "key", inURL)
		return kind.Outcome{Body: []byte(value + " app:" + value + "@db")}, err
	}})
	if want := kindtest.Secret + " app[redacted]db"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestReservedRoomGoesWithTheResult(t *testing.T) {
	r, _ := newScriptedRig(t, "")
	// Each takes the whole budget, so a call that kept its first share would wait for itself.
	const size = 1 << 40
	twice := &script{run: func(ctx context.Context, session kind.Session) (kind.Outcome, error) {
		must(t, session.Reserve(ctx, size))
		return kind.Outcome{Body: []byte("done")}, session.Reserve(ctx, size)
	}}
	result := r.broker.Do(t.Context(), r.client, broker.Call{Tool: "scripted", Preset: "s", Request: twice})
	defer result.Share.Release()
	if result.Share == nil || result.String() != "done" {
		t.Errorf("got %q with the share %v", result, result.Share)
	}
}
