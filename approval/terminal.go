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

// Ask takes any line but a yes for a no. The end of the input is no answer.
func (t *Terminal) Ask(ctx context.Context, q Question) (Answer, error) {
	const lineWidth = 600
	t.start.Do(t.startReading)
	text, _ := q.summary(lineWidth, "")
	if _, err := fmt.Fprintln(t.Out, text); err != nil {
		return NoAnswer, err
	}
	if !t.awaitGuard(ctx) {
		return NoAnswer, nil
	}
	if _, err := fmt.Fprint(t.Out, "Approve this call? [y/N] "); err != nil {
		return NoAnswer, err
	}
	select {
	case <-ctx.Done():
		_, err := fmt.Fprintln(t.Out)
		return NoAnswer, err
	case line, ok := <-t.lines:
		if !ok {
			return NoAnswer, nil
		}
		return parseAnswer(line), nil
	}
}

func parseAnswer(line string) Answer {
	switch strings.ToLower(strings.TrimSpace(line)) {
	case "y", "yes":
		return Approve
	default:
		return Deny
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
