package approval

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"sync"
)

// ErrGone means that a question was answered elsewhere, was withdrawn or has expired.
var ErrGone = errors.New("that request is no longer waiting")

// An openQuestion is a question at a desk, from when it is first asked until its answer is used.
//
// Here and throughout the package, the caller of a method whose name ends in Locked must hold its receiver's mu.
type openQuestion struct {
	Question
	// owner is the one call that may use the answer. It is nil unless the question needs its caller.
	owner     *call
	expiry    countdown
	answer    Answer
	via       string
	withdrawn bool
	// asking ends when the question is answered or dropped, which makes the channels clear it.
	asking     context.Context //nolint:containedctx // It is the question's own lifetime.
	stopAsking context.CancelFunc
	// channelsDone is closed once every channel has returned.
	channelsDone chan struct{}
}

// isFor reports whether an answer to q is an answer to c.
func (q *openQuestion) isFor(c *call) bool {
	if q.NeedsCaller || c.NeedsCaller {
		return q.owner == c
	}
	return q.ClientID == c.ClientID &&
		q.Preset == c.Preset &&
		q.Env == c.Env &&
		q.Stamp.Policy == c.Stamp.Policy &&
		q.Fingerprint == c.Fingerprint
}

func (q *openQuestion) decision(outcome Outcome) Decision {
	return Decision{Outcome: outcome, ID: q.ID, Via: q.via}
}

// openLocked adds the question of c to the desk, and starts to ask it.
func (d *Desk) openLocked(c *call, channels []Channel) *openQuestion {
	now := d.Now()
	open := &openQuestion{
		Question:     c.Question,
		expiry:       countdown{start: now, length: Lifetime},
		channelsDone: make(chan struct{}),
	}
	open.ID = randomName(12)
	open.Time = now.Wall
	open.dir = d.Dir
	open.asking, open.stopAsking = context.WithCancel(context.Background())
	if c.NeedsCaller {
		open.owner = c
	}
	d.questions = append(d.questions, open)
	d.listenLocked()
	d.startWatchingLocked()

	// The channels run without the lock, so they get a copy.
	question := open.Question
	var running sync.WaitGroup
	for _, channel := range channels {
		running.Go(func() { d.askOn(open.asking, channel, question) })
	}
	d.channels.Go(func() {
		running.Wait()
		close(open.channelsDone)
	})
	return open
}

// askOn asks q on one channel, and records its answer. A channel that fails gives no answer.
func (d *Desk) askOn(ctx context.Context, channel Channel, q Question) {
	answer, err := channel.Ask(ctx, q)
	if err == nil {
		_ = d.recordAnswer(q.ID, answer, channel.String()) // There may be none, or another channel was first.
		return
	}
	if ctx.Err() == nil && !errors.Is(err, errNoDesktop) {
		d.Warn(err)
	}
}

// recordAnswer answers the question called id. The first answer wins, and later ones get ErrGone.
func (d *Desk) recordAnswer(id string, answer Answer, via string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.expireLocked()
	open := d.findLocked(func(open *openQuestion) bool { return open.ID == id && open.answer == NoAnswer })
	if open == nil || !answer.isValid() {
		return ErrGone
	}
	open.answer = answer
	open.via = via
	open.expiry = countdown{start: d.Now(), length: Lifetime}
	open.dropBody() // Nobody is shown it again.
	open.stopAsking()
	if answer == ApproveWindow && open.OffersWindow() {
		d.openWindowLocked(open)
	}
	return nil
}

func (d *Desk) findLocked(match func(*openQuestion) bool) *openQuestion {
	i := slices.IndexFunc(d.questions, match)
	if i < 0 {
		return nil
	}
	return d.questions[i]
}

func (d *Desk) countWaitingLocked(clientID string) int {
	count := 0
	for _, open := range d.questions {
		if open.ClientID == clientID && open.answer == NoAnswer {
			count++
		}
	}
	return count
}

func (d *Desk) withdrawLocked(open *openQuestion) {
	open.withdrawn = true
	d.dropLocked(open)
}

func (d *Desk) dropLocked(open *openQuestion) {
	d.dropMatchingLocked(func(other *openQuestion) bool { return other == open })
}

// dropMatchingLocked removes questions from the desk, which clears their channels and wakes their calls.
func (d *Desk) dropMatchingLocked(match func(*openQuestion) bool) {
	d.questions = slices.DeleteFunc(d.questions, func(open *openQuestion) bool {
		if !match(open) {
			return false
		}
		open.stopAsking()
		return true
	})
}

// randomName returns length random lower-case letters and digits. The length can be at most 26.
func randomName(length int) string { return strings.ToLower(rand.Text()[:length]) }
