package broker

import (
	"context"

	"github.com/warden/warden/broker/budget"
	"github.com/warden/warden/broker/internal/secrets"
	"github.com/warden/warden/broker/kind"
)

const (
	// maxSteps is a first request, and five that follow from it.
	maxSteps    = 6
	maxAttempts = 4
)

// A presetCall is what the steps of one call have in common.
type presetCall struct {
	Call
	broker *Broker
	client Client

	// known grows as the steps read secrets, so that a later step's reply is scrubbed of an earlier step's.
	known *secrets.Known
	// clock is nil until the first step is sent.
	clock *clock
	// share is the room that the last reply takes.
	share *budget.Share
}

// CallTool runs a call of a kind's tool, from its JSON arguments.
func (b *Broker) CallTool(ctx context.Context, client Client, tool *kind.Tool, arguments []byte) Result {
	call, refusal := ReadCall(tool, arguments)
	if refusal != nil {
		return b.Reject(client, call, refusal)
	}
	return b.Do(ctx, client, call)
}

// Do runs one call through a preset. Its first request, and each that follows from it, goes through the pipeline by
// itself. The caller must release the result's share.
func (b *Broker) Do(ctx context.Context, client Client, call Call) Result {
	if call.Result != "" {
		return b.readOn(ctx, client, call)
	}
	c := &presetCall{Call: call, broker: b, client: client}
	defer func() { c.share.Release() }()

	current, result := c.runFirst(ctx)
	notes := result.Notes
	for count := 1; result.Refusal == nil && current.next != nil && count < maxSteps; count++ {
		next := &step{call: c, request: current.next.Request, previous: current}
		nextResult := b.run(ctx, client, next)
		if !next.begun && !current.next.Continues && !current.next.Replaces {
			break // The step was refused, so the agent gets the reply that led to it.
		}
		current = next
		result = nextResult
		notes = append(notes, result.Notes...)
	}
	if result.Refusal != nil {
		return result
	}
	result = c.present(current)
	result.Notes = append(result.Notes, notes...)
	result.Share = c.share
	c.share = nil
	return result
}

// runFirst runs the call's first step. If a person changes the preset under it, it starts again where that does no
// harm, so that an edit does not make a working agent's call fail.
func (c *presetCall) runFirst(ctx context.Context) (*step, Result) {
	for attempt := 1; ; attempt++ {
		first := &step{call: c, request: c.Request}
		result := c.broker.run(ctx, c.client, first)
		wasOvertaken := result.Refusal != nil && result.Refusal.Code == PresetChanged
		if !wasOvertaken || !first.mayStartAgain || attempt == maxAttempts {
			return first, result
		}
	}
}
