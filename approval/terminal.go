package approval

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"
)

// Terminal asks on the terminal of the process that makes the call.
// From the first question on, it consumes everything that comes from In.
type Terminal struct {
	In  io.Reader
	Out io.Writer

	start sync.Once
	lines chan string
}

func (*Terminal) String() string { return "terminal" }

// exactKey shows the exact bytes of the body.
const exactKey = "x"

// Ask takes any line but a yes or exactKey for a no. The end of the input is no answer.
func (t *Terminal) Ask(ctx context.Context, q Question) (Answer, error) {
	t.start.Do(t.startReading)
	text, offersExact := q.terminalText()
	for {
		line, ok, err := t.prompt(ctx, text)
		switch {
		case err != nil || !ok:
			return NoAnswer, err
		case line == "y" || line == "yes":
			return Approve, nil
		case line == exactKey && offersExact:
			text = q.terminalExactText()
		default:
			return Deny, nil
		}
	}
}

// prompt prints text, and returns the line that is typed in reply, in lower case. ok is false if there is none.
func (t *Terminal) prompt(ctx context.Context, text string) (line string, ok bool, err error) {
	if _, err := fmt.Fprintln(t.Out, text); err != nil {
		return "", false, err
	}
	if !t.awaitGuard(ctx) {
		return "", false, nil
	}
	if _, err := fmt.Fprint(t.Out, "Approve this call? [y/N] "); err != nil {
		return "", false, err
	}
	select {
	case <-ctx.Done():
		_, err := fmt.Fprintln(t.Out)
		return "", false, err
	case line, ok := <-t.lines:
		return strings.ToLower(strings.TrimSpace(line)), ok, nil
	}
}

// startReading starts the one reader that serves every question, since a read cannot be cancelled.
func (t *Terminal) startReading() {
	t.lines = make(chan string)
	go func() {
		defer close(t.lines)
		scanner := bufio.NewScanner(t.In)
		for scanner.Scan() {
			t.lines <- scanner.Text()
		}
	}()
}

// awaitGuard discards lines that were typed ahead, or meant for an earlier question,
// until none has come for the guard's time. It returns false if no answer can follow.
func (t *Terminal) awaitGuard(ctx context.Context) bool {
	for {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(Guard):
			return true
		case _, ok := <-t.lines:
			if !ok {
				return false
			}
		}
	}
}
