package approval

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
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
func (t *Terminal) Ask(ctx context.Context, r Request) (Answer, error) {
	t.start.Do(func() {
		t.lines = make(chan string)
		go func() { // a read cannot be cancelled, so one reader serves every question
			defer close(t.lines)
			for scanner := bufio.NewScanner(t.In); scanner.Scan(); {
				t.lines <- scanner.Text()
			}
		}()
	})
	text, _ := r.brief(600)
	if _, err := fmt.Fprintf(t.Out, "%s\nApprove this call? [y/N] ", text); err != nil {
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
