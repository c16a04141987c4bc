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
type Command []string

func (Command) String() string { return "command" }

// UserProgram returns a command for a program that the user has confirmed. It
// runs in a system folder, since an interpreter loads code from the one it is in.
func UserProgram(ctx context.Context, args []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, args[0], args[1:]...) //nolint:gosec // it is confirmed policy
	cmd.Dir, cmd.WaitDelay = systemFolder(), time.Second
	stopAsGroup(cmd)
	return cmd
}

// Ask takes exit status 0 for yes and 1 for no.
func (c Command) Ask(ctx context.Context, r Request) (Answer, error) {
	var input bytes.Buffer
	if err := send(&input, r); err != nil {
		return NoAnswer, err
	}
	cmd := UserProgram(ctx, c)
	cmd.Stdin = &input
	err := cmd.Run()
	if err == nil {
		return ApproveWindow, nil
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		return Deny, nil
	}
	return NoAnswer, fmt.Errorf("approval.command gave no answer: %w", err)
}
