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
type Terminal struct {
	In  io.Reader
	Out io.Writer

	start sync.Once
	lines chan string
}

func (*Terminal) String() string { return "terminal" }

// Ask takes anything but a yes for a no.
func (t *Terminal) Ask(ctx context.Context, r Question) (Answer, error) {
	t.start.Do(func() {
		t.lines = make(chan string)
		go func() { // a read cannot be cancelled, so one reader serves every question
			defer close(t.lines)
			for scanner := bufio.NewScanner(t.In); scanner.Scan(); {
				t.lines <- scanner.Text()
			}
		}()
	})
	text, _ := r.brief(600, "")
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
	case line, open := <-t.lines:
		if line = strings.ToLower(strings.TrimSpace(line)); line == "y" || line == "yes" {
			return Approve, nil
		} else if open {
			return Deny, nil
		}
		return NoAnswer, nil
	}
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
		case _, open := <-t.lines:
			if !open {
				return false
			}
		}
	}
}
