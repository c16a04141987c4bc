package keychain

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

// This test runs on a fake clock. Each step is one operation, which begins when the last has returned.
func TestHowLongAnOperationIsWaitedFor(t *testing.T) {
	type step struct {
		// takes is how long the keychain needs, and waited is how long the caller should wait for it.
		takes  time.Duration
		waited time.Duration
		want   error
	}
	const s = time.Second
	for name, c := range map[string]struct {
		state keychainState
		steps []step
	}{
		"a hung keychain":      {silent, []step{{60 * s, 4 * s, errSilent}, {0, 4 * s, errSilent}}},
		"an answered prompt":   {prompting, []step{{39 * s, 39 * s, nil}}},
		"an unanswered prompt": {prompting, []step{{60 * s, 40 * s, errUnanswered}, {0, 4 * s, errUnanswered}}},
		"two prompts in a row": {prompting, []step{{30 * s, 30 * s, nil}, {30 * s, 10 * s, errUnanswered}}},
		"a late answer":        {prompting, []step{{41 * s, 40 * s, errUnanswered}, {30 * s, 31 * s, nil}}},
		"a keychain that quit": {gone, []step{{60 * s, s, errGone}, {0, 0, nil}}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				turns := newTurns()
				findState := func() keychainState { return c.state }
				connect := func() (probe, error) { return findState, nil }
				for i, step := range c.steps {
					started := time.Now()
					_, err := turns.run(connect, func() (string, error) {
						time.Sleep(step.takes)
						return "", nil
					})
					waited := time.Since(started)
					if waited != step.waited || !errors.Is(err, step.want) {
						t.Errorf("step %d: got %v after %s, want %v after %s", i, err, waited, step.want, step.waited)
					}
				}
				time.Sleep(time.Hour) // This lets the operations that were given up finish.
			})
		})
	}
}
