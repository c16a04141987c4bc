package approval

import (
	"context"
	"net"
	"sync"
	"time"
)

const (
	// Lifetime is how long a question waits for an answer, and how long an answer then waits for the repeat.
	Lifetime = 5 * time.Minute
	// MaxWaiting is how many of one client's questions may wait at once.
	MaxWaiting = 32

	pollInterval = 200 * time.Millisecond
)

// Desk holds one server's open questions and windows. Set its fields before the first Ask.
type Desk struct {
	// Dir is the folder where a home's desks and inboxes find each other.
	Dir string
	// Stamp returns the present stamp of a preset or secret, or the zero stamp if it cannot be used.
	Stamp func(preset, secret, env string) Stamp
	// Now reads the clocks by which questions and windows expire.
	Now func() Instant
	// Warn is told when a channel or the desk's socket fails.
	Warn func(error)

	// channels counts the questions that a channel is still showing.
	channels sync.WaitGroup

	// mu guards the fields below, and whatever changes in an open question.
	mu        sync.Mutex
	questions []*openQuestion // The oldest is first.
	windows   []*openWindow
	listener  net.Listener
	watching  bool
}

// Wait says how one call waits.
type Wait struct {
	Channels []Channel
	// Until is when the call stops waiting. The question stays open for a repeat, unless it needs its caller.
	Until time.Time
	// UseBy is when an approval becomes too late for this call, and is kept for its repeat.
	UseBy time.Time
}

// A call is the state of one Ask.
type call struct {
	Question
	// hasWaited is set once the call has waited on an open question.
	hasWaited bool
	// isLate is set once an approval would have to be kept for the repeat.
	isLate bool
}

// Ask returns what a person says to q, or what they said to an identical question that is still open.
// The caller must send nothing unless the outcome is Approved or Windowed.
func (d *Desk) Ask(ctx context.Context, q Question, wait Wait) Decision {
	ctx, cancel := context.WithDeadline(ctx, wait.Until)
	defer cancel()
	q.WholeBody = nil
	c := &call{Question: q}
	if c.NeedsCaller {
		defer d.dropQuestionsOf(c)
	}
	// An approval lets only one call go. If an identical call takes it first, this one asks again.
	for {
		open, decision := d.decideOrJoin(c, wait.Channels)
		if open == nil {
			return decision
		}
		outcome, ended := d.awaitEnd(ctx, open)
		if !ended {
			return Decision{Outcome: outcome, ID: open.ID}
		}
		if decision, refused := d.takeRefusal(open); refused {
			return decision
		}
		c.hasWaited = true
		c.isLate = time.Now().After(wait.UseBy)
	}
}

// Covering returns the question whose window covers q, and the channel that answered it. It asks nobody.
func (d *Desk) Covering(q Question) (id, via string, ok bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.expireLocked()
	window := d.findWindowLocked(&q)
	if window == nil {
		return "", "", false
	}
	return window.ID, window.via, true
}

// Close withdraws every question, and returns once the channels have cleared them.
func (d *Desk) Close() {
	d.mu.Lock()
	for len(d.questions) > 0 {
		d.withdrawLocked(d.questions[0])
	}
	d.windows = nil
	if d.listener != nil {
		_ = d.listener.Close()
		d.listener = nil
	}
	d.mu.Unlock()
	d.channels.Wait()
}

// decideOrJoin returns the question that c must wait on. If that is nil, the decision is already made.
func (d *Desk) decideOrJoin(c *call, channels []Channel) (*openQuestion, Decision) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.expireLocked()

	open := d.findLocked(func(open *openQuestion) bool { return open.isFor(c) })
	if open != nil && open.answer != NoAnswer {
		return nil, d.useAnswerLocked(open, c)
	}

	// A write that has had to wait needs an answer of its own, even if an identical write opened a window.
	isNew := open == nil && !c.hasWaited
	window := d.findWindowLocked(&c.Question)
	if window != nil && (c.Read || isNew) {
		if c.isLate {
			return nil, window.decision(Kept)
		}
		return nil, window.decision(Windowed)
	}

	if open != nil {
		return open, Decision{}
	}
	if d.countWaitingLocked(c.ClientID) >= MaxWaiting {
		return nil, Decision{Outcome: Full}
	}
	return d.openLocked(c, channels), Decision{}
}

// useAnswerLocked gives the answer of open to c. That uses it up, unless it is an approval and c is late.
func (d *Desk) useAnswerLocked(open *openQuestion, c *call) Decision {
	switch {
	case open.answer == Deny:
		d.dropLocked(open)
		return open.decision(Denied)
	case c.isLate:
		return open.decision(Kept)
	default:
		d.dropLocked(open)
		return open.decision(Approved)
	}
}

// awaitEnd waits until open is answered or dropped. If it gives up first, the outcome says why.
func (d *Desk) awaitEnd(ctx context.Context, open *openQuestion) (outcome Outcome, ended bool) {
	channelsDone := open.channelsDone
	var poll <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return Pending, false
		case <-open.asking.Done():
			// A call that has given up must leave the answer for its repeat.
			return Pending, ctx.Err() == nil
		case <-channelsDone:
			channelsDone = nil
		case <-poll:
		}
		// Only an inbox can answer now, so the call waits for as long as one is open.
		if open.asking.Err() == nil && !inboxIsOpen(d.Dir) {
			return NoChannel, false
		}
		poll = time.After(pollInterval)
	}
}

// takeRefusal gives a denial or a withdrawal to every call that waited on open.
// An approval is left for whichever call reaches decideOrJoin first.
func (d *Desk) takeRefusal(open *openQuestion) (decision Decision, refused bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case open.withdrawn:
		return Decision{Outcome: Withdrawn, ID: open.ID}, true
	case open.answer == Deny:
		d.dropLocked(open)
		return open.decision(Denied), true
	default:
		return Decision{}, false
	}
}

func (d *Desk) dropQuestionsOf(c *call) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.dropMatchingLocked(func(open *openQuestion) bool { return open.owner == c })
}
