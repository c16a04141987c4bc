package ssh

import (
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

const (
	// inputPatience is how long a silent command's input stays open, while the program neither uses nor closes it.
	// It is no round number, so that it is not when a `sleep` ends.
	inputPatience = 3400 * time.Millisecond
	// reactionTime is how soon a command that waits for input ends, once the server has closed that.
	reactionTime = 200 * time.Millisecond
)

const howToMoveFiles = "to move a file, use sftp, or scp without -O"

var (
	errInput = CommandNotAllowed.Refuse("a command gets no input, since no question would show it; " +
		"use `ssh -n` if it needs none, and " + howToMoveFiles)
	errFileCopier = CommandNotAllowed.Refuse("rsync and `scp -O` do not say which files they move; " + howToMoveFiles)
)

// A programCommand is a program's own command, which is checked as an agent's is.
type programCommand struct {
	call *programCall
	// inputEnded is closed once the program has closed its input without using it.
	inputEnded chan struct{}
	hasStarted bool
}

// serveCommand runs a command that must do without input.
func (c *programCall) serveCommand(ctx context.Context) *preset.Refusal {
	if isFileCopier(c.Command) {
		return c.reject(errFileCopier)
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	request := &programCommand{call: c, inputEnded: make(chan struct{})}
	go func() {
		if n, _ := io.CopyN(io.Discard, c.Stdin, 1); n > 0 {
			stop(errInput)
		} else {
			close(request.inputEnded)
		}
	}()
	// ssh looks at its input between two answers, so what was ready at the start is refused before anything is run.
	c.Ping()
	c.Ping()
	var refusal *preset.Refusal
	if !errors.Is(context.Cause(ctx), errInput) {
		refusal = c.do(ctx, request)
	}
	if errors.Is(context.Cause(ctx), errInput) && !request.hasStarted {
		return c.reject(errInput)
	}
	return refusal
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
	g.hasStarted = true
	session.Sent()

	ended := make(chan struct{})
	waitedForInput := make(chan bool, 1)
	go func() { waitedForInput <- g.closeInput(r, ended) }()
	outcome, err := r.finish(g.call.Call)
	close(ended)
	switch {
	case errors.Is(err, errInput):
		return outcome, errInput.Then(". The command had started, and was stopped")
	case err == nil && <-waitedForInput:
		return outcome, errInput.Then(". The command seemed to wait for some, and has run without it")
	default:
		return outcome, err
	}
}

// closeInput closes the command's input when the program does. If the program is slow to, it does so itself, or a
// command that reads would hang. It then reports whether that ended the command, which must not pass for a success:
// the program's input may yet come.
func (g *programGrant) closeInput(r *relay, ended <-chan struct{}) (endedCommand bool) {
	for wait := inputPatience; wait > 0; wait = inputPatience - time.Since(time.Unix(0, r.movedAt.Load())) {
		select {
		case <-ended:
			return false
		case <-g.inputEnded:
			_ = r.stdin.Close() // The command may have ended.
			return false
		case <-time.After(wait):
		}
	}
	_ = r.stdin.Close()
	// The answer shows that the server has got that far.
	_, _ = r.remote.SendRequest("keepalive@openssh.com", true, nil)
	select {
	case <-ended:
		return true
	case <-time.After(reactionTime):
		return false
	}
}
