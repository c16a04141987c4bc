package ssh

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"golang.org/x/crypto/ssh"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

// maxStderrBytes is small, since stderr is held outside the memory budget.
const maxStderrBytes = 1 << 20

// A commandGrant is an admitted command whose output goes to an agent.
type commandGrant struct {
	rules   *Rules
	action  kind.Action
	command string
	// recall is the tool's "command" argument.
	recall string
	// hasQuotes is set if quoting is all that keeps a value from being run.
	hasQuotes bool
}

func (g *commandGrant) Action() kind.Action { return g.action }

// An outputLimit is the cause of a command's end if it wrote too much.
type outputLimit struct {
	stream string
	bytes  int64
}

func (l outputLimit) Error() string { return fmt.Sprintf("its %s passed %d bytes", l.stream, l.bytes) }

func (g *commandGrant) Run(ctx context.Context, session kind.Session) (kind.Outcome, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	r, err := g.rules.openRemote(ctx, session)
	if err != nil {
		return kind.Outcome{}, err
	}
	var out output
	defer func() { r.release(out.exit != nil) }()
	if g.hasQuotes && bytes.Contains(r.conn.client.ServerVersion(), []byte("Windows")) {
		return kind.Outcome{}, CommandNotAllowed.Refuse("a Windows server would not read the value as one word")
	}
	stdout, badStdout := r.StdoutPipe()
	stderr, badStderr := r.StderrPipe()
	if err := errors.Join(badStdout, badStderr); err != nil {
		return kind.Outcome{}, err
	}
	if err := r.Start(g.command); err != nil {
		return kind.Outcome{}, fmt.Errorf("the server did not say that the command has started: %w", err)
	}
	session.Sent()

	stderrRead := make(chan []byte, 1)
	go func() {
		text, _ := io.ReadAll(limit(stderr, outputLimit{"stderr", maxStderrBytes}, stop)) // It can only end.
		stderrRead <- text
	}()
	most := g.rules.downloadLimit()
	if out.stdout, err = session.Hold(ctx, limit(stdout, outputLimit{"stdout", most}, stop), -1, most); err != nil {
		return kind.Outcome{}, err
	}
	out.stderr = <-stderrRead
	exit := exitOf(r.Wait())

	out.stopped = context.Cause(ctx)
	if refusal, isRefusal := errors.AsType[*preset.Refusal](out.stopped); isRefusal {
		return kind.Outcome{}, refusal
	}
	if out.stopped == nil {
		out.exit = exit
	}
	outcome := out.outcome(session.Scrubber())
	outcome.Recall = map[string]string{"command": g.recall}
	return outcome, nil
}

// An exit is how a server said that a command has ended.
type exit struct {
	status int
	// signal is the server's own text, if a signal ended the command.
	signal string
}

// exitOf reads the result of waiting for a command. It returns nil if the server did not say how that ended.
func exitOf(waited error) *exit {
	if waited == nil {
		return &exit{}
	}
	if ended, isExit := errors.AsType[*ssh.ExitError](waited); isExit {
		return &exit{status: ended.ExitStatus(), signal: ended.Signal()}
	}
	return nil
}

// limit returns the start of stream. If there is more, it calls stop.
func limit(stream io.Reader, most outputLimit, stop context.CancelCauseFunc) io.Reader {
	return io.MultiReader(io.LimitReader(stream, most.bytes), overflowProbe{stream, func() { stop(most) }})
}

// An overflowProbe reads as empty, and calls overflowed if its stream is not.
type overflowProbe struct {
	stream     io.Reader
	overflowed func()
}

func (p overflowProbe) Read([]byte) (int, error) {
	if n, _ := io.CopyN(io.Discard, p.stream, 1); n > 0 {
		p.overflowed()
	}
	return 0, io.EOF
}
