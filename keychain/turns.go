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

// A keychainState is why a keychain has not finished an operation.
type keychainState int

const (
	// silent means that no prompt can be showing.
	silent keychainState = iota
	// prompting means that a prompt may be showing.
	prompting
	// gone means that the operation will never finish.
	gone
)

// A probe finds a keychain's state, within patience.
type probe func() keychainState

// turns lets one operation run at a time. So a hung keychain holds one
// goroutine and not one a call, and a person sees one prompt at a time.
type turns struct {
	// taken holds a token while an operation runs.
	taken chan struct{}

	mu sync.Mutex
	// promptedAt is when a prompt may last have been showing.
	promptedAt time.Time
	// promptDeadline is when the person's time runs out.
	// Prompts in a row share it, since one call can raise several.
	promptDeadline time.Time
}

func newTurns() *turns { return &turns{taken: make(chan struct{}, 1)} }

// An outcome is what an operation returned.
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
			turn = nil // A nil channel is never ready, so the turn is taken only once.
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
		done <- outcome{text: text, err: err}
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

// notePrompt records that a prompt may be showing, and starts the person's time unless it follows another.
func (t *turns) notePrompt() {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	if now.Sub(t.promptedAt) > patience {
		// The prompt has been showing since the operation began, one probe ago.
		t.promptDeadline = now.Add(promptPatience - probeInterval)
	}
	t.promptedAt = now
}

// noteAnswer gives the next prompt its full time if this answer came too late, since a new call will raise it.
func (t *turns) noteAnswer() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Now().After(t.promptDeadline) {
		t.promptedAt = time.Time{}
	}
}

// timeLeft returns how much longer to wait for a person, or else the reason to give up.
func (t *turns) timeLeft() (time.Duration, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	untilSilent := time.Until(t.promptedAt.Add(patience))
	untilDeadline := time.Until(t.promptDeadline)
	switch {
	case untilSilent <= 0:
		return 0, errSilent
	case untilDeadline <= 0:
		return 0, errUnanswered
	default:
		return min(untilSilent, untilDeadline), nil
	}
}
