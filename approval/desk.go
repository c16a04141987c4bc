package approval

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// Lifetime is how long a request waits for an answer, and an answer for the repeat.
	Lifetime = 5 * time.Minute
	// MaxWaiting is how many of one client's requests may wait at once.
	MaxWaiting = 32

	pollInterval = 200 * time.Millisecond
)

// Desk holds one server's open requests and windows. Set its fields before the first Ask.
type Desk struct {
	// Dir is the folder where a home's desks and inboxes find each other.
	Dir string
	// Stamp returns the stamp of a preset or secret now, or the zero one if it cannot be used.
	Stamp func(preset, secret, env string) Stamp
	Now   func() Instant
	// Warn hears of a channel that failed.
	Warn func(error)

	mu       sync.Mutex
	tickets  []*ticket // oldest first
	windows  []*window
	listener net.Listener
	watching bool
	channels sync.WaitGroup
}

// A ticket is a request from when it is first asked until its answer is used.
type ticket struct {
	Question
	// owner is the one call that a held request belongs to, and nil for any other request.
	owner  *call
	span   span
	answer Answer
	via    string
	// asking ends, and clears the channels, at an answer or when the ticket is dropped.
	asking context.Context //nolint:containedctx // it is the ticket's own lifetime
	settle context.CancelFunc
	// deserted is closed once no channel is left that could answer.
	deserted  chan struct{}
	withdrawn bool
}

// Outcome is how an Ask ended. The zero value lets nothing through.
type Outcome int

// The results. Only Approved and Windowed let a call go.
const (
	Pending   Outcome = iota // nobody answered in time
	NoChannel                // there is no channel to ask on
	Kept                     // approved, too late for this call; its repeat may go
	Withdrawn                // the policy changed meanwhile
	Full                     // too many requests wait already
	Denied
	Approved
	Windowed
)

// Decision is a Outcome, with the request that was answered and the channel that answered it.
type Decision struct {
	Outcome Outcome
	ID      string
	Via     string
}

// Wait says how one call waits.
type Wait struct {
	Channels []Channel
	// Until is when the call stops waiting. The request stays open.
	Until time.Time
	// UseBy is when an approval becomes too late for this call, and is kept for its repeat.
	UseBy time.Time
}

// A call is one Ask.
type call struct {
	Question
	// waited is set once the call has waited on a ticket.
	waited bool
	// late is set once an approval has to be kept for the repeat.
	late bool
}

// Ask returns what a person says to r, or said to the same request a moment ago.
func (d *Desk) Ask(ctx context.Context, r Question, w Wait) Decision {
	ctx, cancel := context.WithDeadline(ctx, w.Until)
	defer cancel()
	r.WholeBody = nil
	c := &call{Question: r}
	if r.NeedsCaller {
		defer func() {
			d.mu.Lock()
			defer d.mu.Unlock()
			d.dropAll(func(t *ticket) bool { return t.owner == c })
		}()
	}
	for {
		t, verdict := d.enter(c, w.Channels)
		if t == nil {
			return verdict
		}
		if result, settled := d.await(ctx, t); !settled {
			return Decision{Outcome: result, ID: t.ID}
		}
		if verdict, over := d.leave(t); over {
			return verdict
		}
		c.waited = true
		c.late = time.Now().After(w.UseBy)
	}
}

// isFor reports whether an answer to t is an answer to c.
func (t *ticket) isFor(c *call) bool {
	if t.NeedsCaller || c.NeedsCaller {
		return t.owner == c
	}
	samePlace := t.ClientID == c.ClientID && t.Preset == c.Preset && t.Env == c.Env
	return samePlace && t.Stamp.Policy == c.Stamp.Policy && t.Fingerprint == c.Fingerprint
}

// enter returns the ticket to wait on, or else the verdict that is already there.
func (d *Desk) enter(c *call, channels []Channel) (*ticket, Decision) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.expire()
	t := d.find(func(t *ticket) bool { return t.isFor(c) })
	// A write that has had to wait needs an answer of its own, even if it is the twin of one that opened a window.
	var covering *window
	if c.Read || t == nil && !c.waited {
		covering = d.covering(&c.Question)
	}
	switch {
	case t != nil && t.answer == Deny:
		d.drop(t)
		return nil, Decision{Denied, t.ID, t.via}
	case t != nil && t.answer != NoAnswer && c.late:
		return nil, Decision{Kept, t.ID, t.via}
	case t != nil && t.answer != NoAnswer:
		d.drop(t)
		return nil, Decision{Approved, t.ID, t.via}
	case covering != nil && c.late:
		return nil, Decision{Kept, covering.ID, covering.via}
	case covering != nil:
		return nil, Decision{Windowed, covering.ID, covering.via}
	case t != nil:
		return t, Decision{}
	case d.waitingFor(c.ClientID) >= MaxWaiting:
		return nil, Decision{Outcome: Full}
	default:
		return d.open(c, channels), Decision{}
	}
}

// Covering returns the request whose window covers r, and where it was answered. It asks nobody.
func (d *Desk) Covering(r Question) (id, via string, ok bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.expire()
	if w := d.covering(&r); w != nil {
		return w.ID, w.via, true
	}
	return "", "", false
}

// await blocks until t is settled, ctx ends, or there is nobody to ask.
func (d *Desk) await(ctx context.Context, t *ticket) (result Outcome, settled bool) {
	for deserted := t.deserted; ; {
		select {
		case <-ctx.Done():
			return Pending, false
		case <-t.asking.Done():
			return Pending, ctx.Err() == nil
		case <-deserted:
			if t.asking.Err() == nil && !inboxIsOpen(d.Dir) {
				return NoChannel, false
			}
			again := make(chan struct{})
			time.AfterFunc(pollInterval, func() { close(again) })
			deserted = again
		}
	}
}

// leave gives a denial or a withdrawal to every call that waited on t. An
// approval is for one call only, and goes to whichever enters first.
func (d *Desk) leave(t *ticket) (Decision, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case t.withdrawn:
		return Decision{Outcome: Withdrawn, ID: t.ID}, true
	case t.answer == Deny:
		d.drop(t)
		return Decision{Denied, t.ID, t.via}, true
	default:
		return Decision{}, false
	}
}

func (d *Desk) open(c *call, channels []Channel) *ticket {
	now := d.Now()
	r := c.Question
	r.ID = strings.ToLower(rand.Text()[:12])
	r.Time = now.Wall
	r.dir = d.Dir
	t := &ticket{Question: r, span: span{now, Lifetime}, deserted: make(chan struct{})}
	if c.NeedsCaller {
		t.owner = c
	}
	t.asking, t.settle = context.WithCancel(context.Background())
	d.tickets = append(d.tickets, t)
	d.listen()
	if !d.watching {
		d.watching = true
		go d.watch()
	}
	var asked sync.WaitGroup
	for _, channel := range channels {
		asked.Go(func() {
			answer, err := channel.Ask(t.asking, r)
			if err == nil && answer != NoAnswer {
				_ = d.answer(r.ID, answer, channel.String()) // another channel may have been first
			} else if err != nil && t.asking.Err() == nil && !errors.Is(err, errAbsent) {
				d.Warn(err)
			}
		})
	}
	d.channels.Go(func() {
		asked.Wait()
		close(t.deserted)
	})
	return t
}

// ErrGone means that a request was answered elsewhere, withdrawn or has expired.
var ErrGone = errors.New("that request is no longer waiting")

// answer settles the request called id. The first answer wins.
func (d *Desk) answer(id string, answer Answer, via string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.expire()
	t := d.find(func(t *ticket) bool { return t.ID == id && t.answer == NoAnswer })
	if t == nil || !slices.Contains([]Answer{Approve, ApproveWindow, Deny}, answer) {
		return ErrGone
	}
	t.answer, t.via, t.span, t.Body = answer, via, span{d.Now(), Lifetime}, ""
	t.settle()
	if answer == ApproveWindow && t.OffersWindow() {
		w := newWindow(t, d.tickets, d.Now())
		d.windows = append(d.windows, w)
		d.dropAll(func(t *ticket) bool { return t.answer == NoAnswer && w.covers(&t.Question) })
	}
	return nil
}

// watch ends requests and windows whose policy has changed, for as long as there are any.
func (d *Desk) watch() {
	for {
		time.Sleep(pollInterval)
		d.mu.Lock()
		d.expire()
		tickets, windows := slices.Clone(d.tickets), slices.Clone(d.windows)
		d.watching = len(tickets)+len(windows) > 0
		d.mu.Unlock()
		if len(tickets)+len(windows) == 0 {
			return
		}
		// Stamp can wait on the keychain, so it runs outside the lock.
		stamps := make([]Stamp, len(tickets))
		for i, t := range tickets {
			stamps[i] = d.Stamp(t.Preset, t.Secret, t.Env)
		}
		windows = slices.DeleteFunc(windows, func(w *window) bool { return d.Stamp(w.Preset, "", w.Env) == w.stamp })
		d.mu.Lock()
		for i, t := range tickets {
			if t.Stamp.Edits = stamps[i].Edits; t.Stamp != stamps[i] {
				d.withdraw(t)
			}
		}
		d.windows = slices.DeleteFunc(d.windows, func(w *window) bool { return slices.Contains(windows, w) })
		d.mu.Unlock()
	}
}

// Close withdraws every request, and returns once the channels have cleared them.
func (d *Desk) Close() {
	d.mu.Lock()
	d.withdraw(slices.Clone(d.tickets)...)
	d.windows = nil
	if d.listener != nil {
		_ = d.listener.Close()
		d.listener = nil
	}
	d.mu.Unlock()
	d.channels.Wait()
}

// The methods below need d.mu.

func (d *Desk) find(match func(*ticket) bool) *ticket {
	if i := slices.IndexFunc(d.tickets, match); i >= 0 {
		return d.tickets[i]
	}
	return nil
}

func (d *Desk) covering(r *Question) *window {
	if i := slices.IndexFunc(d.windows, func(w *window) bool { return w.covers(r) }); i >= 0 {
		return d.windows[i]
	}
	return nil
}

func (d *Desk) waitingFor(clientID string) (count int) {
	for _, t := range d.tickets {
		if t.ClientID == clientID && t.answer == NoAnswer {
			count++
		}
	}
	return count
}

func (d *Desk) expire() {
	now := d.Now()
	d.dropAll(func(t *ticket) bool { return t.span.left(now) == 0 })
	d.windows = slices.DeleteFunc(d.windows, func(w *window) bool { return w.span.left(now) == 0 })
}

func (d *Desk) withdraw(tickets ...*ticket) {
	for _, t := range tickets {
		t.withdrawn = true
		d.drop(t)
	}
}

func (d *Desk) drop(t *ticket) { d.dropAll(func(other *ticket) bool { return other == t }) }

func (d *Desk) dropAll(match func(*ticket) bool) {
	d.tickets = slices.DeleteFunc(d.tickets, func(t *ticket) bool {
		if !match(t) {
			return false
		}
		t.settle()
		return true
	})
}
