package keychain

import (
	"fmt"
	"sync"
	"time"
)

const (
	// patience is how long a keychain may stay silent. go-keyring has no timeout of its own.
	patience = 4 * time.Second
	// promptPatience is how long a person has for the keychain's prompts. MCP clients give up soon after.
	promptPatience = 40 * time.Second
	// probeInterval is how often a keychain that keeps an operation waiting is asked for its state.
	probeInterval = time.Second
)

var (
	errSilent     = fmt.Errorf("%w: it did not answer within %s; restart it", ErrUnreachable, patience)
	errUnanswered = fmt.Errorf("%w: its prompt is waiting for the user; answer it, and try again", ErrUnreachable)
	errGone       = fmt.Errorf("%w: it stopped before it answered; start it, and try again", ErrUnreachable)
)

// state is why a keychain has not finished an operation.
type state int

const (
	silent    state = iota // no prompt can be showing
	prompting              // a prompt may be showing
	gone                   // the operation will never finish
)

// A probe finds a keychain's state, within patience.
type probe func() state

// turns lets one operation run at a time. So a hung keychain holds one
// goroutine and not one a call, and a person sees one prompt at a time.
type turns struct {
	taken chan struct{}

	mu sync.Mutex
	// prompted is when a prompt may last have been showing.
	prompted time.Time
	// limit is when the person's time runs out. Prompts in a row share it, since one call can raise several.
	limit time.Time
}

func newTurns() *turns { return &turns{taken: make(chan struct{}, 1)} }

type outcome struct {
	text string
	err  error
}

// run calls connect and then operation. It stops waiting after patience, unless a prompt may be showing.
// An operation that has started may still take effect after that.
func (t *turns) run(connect func() (probe, error), operation func() (string, error)) (string, error) {
	timeout := time.NewTimer(patience)
	defer timeout.Stop()
	done := make(chan outcome, 1)
	turn := t.taken
	for {
		select {
		case turn <- struct{}{}:
			turn = nil
			go func() {
				done <- t.supervise(connect, operation)
				<-t.taken
			}()
		case result := <-done:
			return result.text, result.err
		case <-timeout.C:
			left, err := t.timeLeft()
			if err != nil {
				return "", err
			}
			timeout.Reset(left)
		}
	}
}

// supervise runs operation, and probes the keychain for as long as that takes.
func (t *turns) supervise(connect func() (probe, error), operation func() (string, error)) outcome {
	findState, err := connect()
	if err != nil {
		return outcome{err: err}
	}
	done := make(chan outcome, 1)
	go func() {
		text, err := operation()
		done <- outcome{text, err}
	}()
	for {
		select {
		case result := <-done:
			t.noteAnswer()
			return result
		case <-time.After(probeInterval):
		}
		switch findState() {
		case prompting:
			t.notePrompt()
		case gone:
			return outcome{err: errGone}
		}
	}
}

func (t *turns) notePrompt() {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	if now.Sub(t.prompted) > patience {
		t.limit = now.Add(promptPatience - probeInterval)
	}
	t.prompted = now
}

// noteAnswer gives the next prompt its full time if this answer came too late, since a new call will raise it.
func (t *turns) noteAnswer() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Now().After(t.limit) {
		t.prompted = time.Time{}
	}
}

// timeLeft returns how much longer to wait for a person, or else the reason to give up.
func (t *turns) timeLeft() (time.Duration, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	untilSilent := time.Until(t.prompted.Add(patience))
	untilLimit := time.Until(t.limit)
	switch {
	case untilSilent <= 0:
		return 0, errSilent
	case untilLimit <= 0:
		return 0, errUnanswered
	default:
		return min(untilSilent, untilLimit), nil
	}
}
