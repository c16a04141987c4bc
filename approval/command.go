package approval

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"time"
)

// Command asks through the user's own program, which reads the request as JSON.
type Command struct {
	Args []string
	// Dir is where it runs: never the agent's folder, whose files it might load.
	Dir string
}

func (Command) String() string { return "command" }

// Ask takes exit status 0 for yes and 1 for no.
func (c Command) Ask(ctx context.Context, r Request) (Answer, error) {
	var input bytes.Buffer
	if err := send(&input, r); err != nil {
		return NoAnswer, err
	}
	cmd := exec.CommandContext(ctx, c.Args[0], c.Args[1:]...) //nolint:gosec // the command is confirmed policy
	cmd.Dir, cmd.Stdin, cmd.WaitDelay = c.Dir, &input, time.Second
	stopAsGroup(cmd)
	err := cmd.Run()
	if err == nil {
		return ApproveWindow, nil
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		return Deny, nil
	}
	return NoAnswer, fmt.Errorf("approval.command gave no answer: %w", err)
}
