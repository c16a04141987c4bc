package ssh

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/idle"
	"github.com/warden/warden/preset"
)

// maxTypedBytes is more than a person types by mistake while a command runs.
const maxTypedBytes = 256

const howToMoveFiles = "to move a file, use sftp, or scp without -O"

var (
	errInput = CommandNotAllowed.Refuse("a command gets no input, since no question would show it; " +
		"use `ssh -n` if it needs none, and " + howToMoveFiles)
	errLateInput = CommandNotAllowed.Refuse("a command gets no input, so it has not been given this; " +
		"if it waits for some, stop ssh")
	errFileCopier = CommandNotAllowed.Refuse("rsync and `scp -O` do not say which files they move; " + howToMoveFiles)
)

// A programCommand is a program's own command, which is checked as an agent's is.
type programCommand struct {
	call *programCall
	// inputEnded is closed once the program has closed its input without using it.
	inputEnded chan struct{}
	hasStarted atomic.Bool
}

// serveCommand runs a command that must do without input.
func (c *programCall) serveCommand(ctx context.Context) *preset.Refusal {
	if isFileCopier(c.Command) {
		return c.reject(errFileCopier)
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	request := &programCommand{call: c, inputEnded: make(chan struct{})}
	go request.watchInput(ctx, stop)
	// ssh looks at its input between two answers, so what was ready at the start is refused before anything is run.
	c.Ping()
	c.Ping()
	var refusal *preset.Refusal
	if !errors.Is(context.Cause(ctx), errInput) {
		refusal = c.do(ctx, request)
	}
	if errors.Is(context.Cause(ctx), errInput) && !request.hasStarted.Load() {
		return c.reject(errInput)
	}
	return refusal
}

// watchInput passes none of the program's input on. The command's own input is closed only when the program has closed
// its unused, so a command that ends by itself has never taken withheld input for an empty one.
func (r *programCommand) watchInput(ctx context.Context, stop context.CancelCauseFunc) {
	if n, _ := io.CopyN(io.Discard, r.call.Stdin, 1); n == 0 {
		close(r.inputEnded)
		return
	}
	// A stray key in a terminal must not kill a command halfway. A pipe's input goes on, or comes to an end.
	if r.hasStarted.Load() && ctx.Err() == nil {
		r.call.door.Reject(r.call.presets[0].name, turnedAway{Verb: "input", Object: r.call.Command}, errLateInput)
		r.call.Tell(errLateInput)
		_, _ = io.CopyN(io.Discard, r.call.Stdin, maxTypedBytes) // However it returns, the command is stopped.
	}
	stop(errInput)
}

// isFileCopier knows the far ends of rsync, and of scp's old protocol.
func isFileCopier(command string) bool {
	isToOrFrom := strings.Contains(command, " -t ") || strings.Contains(command, " -f ")
	return strings.HasPrefix(command, "scp ") && isToOrFrom || strings.Contains(command, "rsync --server ")
}

func (r *programCommand) Describe() kind.Action { return r.call.Describe() }

func (r *programCommand) check(p *Rules) (kind.Grant, *preset.Refusal) {
	action, refusal := p.checkCommand(r.call.Command)
	if refusal != nil {
		return nil, refusal
	}
	action.Streams = true
	action.NeedsCaller = true
	return &programGrant{programCommand: r, rules: p, action: action}, nil
}

// A programGrant is an admitted command whose output goes to a program.
type programGrant struct {
	*programCommand
	rules  *Rules
	action kind.Action
}

func (g *programGrant) Action() kind.Action { return g.action }

func (g *programGrant) Run(ctx context.Context, session kind.Session) (kind.Outcome, error) {
	r, err := g.rules.startRelay(ctx, session, g.action.Object, "")
	if err != nil {
		return kind.Outcome{}, err
	}
	defer r.close()
	g.hasStarted.Store(true)
	session.Sent()

	go func() {
		select {
		case <-g.inputEnded:
			_ = r.stdin.Close() // The command may have ended.
		case <-r.ctx.Done():
		}
	}()
	outcome, err := r.finish(g.call.Call)
	switch {
	case errors.Is(err, errInput):
		return outcome, errInput.Then(". The command had started, and was stopped")
	case errors.Is(err, idle.ErrStalled):
		return outcome, fmt.Errorf("%w, so the command was stopped; if it waited for input, use `ssh -n`", err)
	default:
		return outcome, err
	}
}
