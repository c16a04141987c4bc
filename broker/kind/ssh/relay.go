package ssh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/warden/warden/broker/internal/scrub"
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/idle"
	"github.com/warden/warden/broker/kind/ssh/internal/server"
)

var errNoExit = errors.New("the connection ended first, so it is not known how far the command got")

// A relay is a command on the server whose output streams to a program.
type relay struct {
	// stdin is the command's. stdout may be read from, or wrapped, before finish.
	stdin  io.WriteCloser
	stdout io.Reader
	stderr io.Reader

	remote  *remote
	session kind.Session
	ctx     context.Context //nolint:containedctx // A relay lasts for one run.
	// stop kills the command, and has finish return the cause.
	stop context.CancelCauseFunc

	idle        *idle.Timer
	hasFinished bool
}

// startRelay starts command, with GIT_PROTOCOL if gitProtocol is not "". The command is killed when ctx ends, or
// nothing has moved for the preset's timeout. The caller must close the relay, and its action must have Streams set.
func (p *Rules) startRelay(ctx context.Context, session kind.Session, command, gitProtocol string) (*relay, error) {
	r := &relay{session: session}
	r.ctx, r.stop = context.WithCancelCause(ctx)
	var err error
	if r.remote, err = p.openRemote(r.ctx, session); err != nil {
		r.stop(nil)
		return nil, err
	}
	r.idle = idle.Start(p.idleSeconds, r.stop)
	if err := r.start(command, gitProtocol); err != nil {
		err = cmp.Or(context.Cause(r.ctx), err)
		r.close()
		return nil, err
	}
	return r, nil
}

func (r *relay) start(command, gitProtocol string) error {
	stdin, badStdin := r.remote.StdinPipe()
	stdout, badStdout := r.remote.StdoutPipe()
	stderr, badStderr := r.remote.StderrPipe()
	if err := errors.Join(badStdin, badStdout, badStderr); err != nil {
		return err
	}
	r.stdin = watchedWriter{stdin, r.idle}
	r.stdout = watchedReader{stdout, r.idle}
	r.stderr = watchedReader{stderr, r.idle}
	if gitProtocol != "" {
		_ = r.remote.Setenv("GIT_PROTOCOL", gitProtocol) // If the server declines it, git speaks its first version.
	}
	if err := r.remote.Start(command); err != nil {
		return fmt.Errorf("the server did not say that the command has started: %w", err)
	}
	r.idle.Moved()
	return nil
}

// finish scrubs the command's output on its way to the program, and gives call its exit.
func (r *relay) finish(call *server.Call) (kind.Outcome, error) {
	stream := func(to scrub.Flusher, from io.Reader) (int, error) {
		return r.session.Stream(to, io.NopCloser(from), scrub.Open)
	}
	return r.finishWith(call, stream, stream)
}

// A scrubbingCopy passes one stream on, less the secrets, and returns how many there were.
type scrubbingCopy func(to scrub.Flusher, from io.Reader) (redactions int, err error)

// finishWith is finish for a protocol that has its own way to be scrubbed.
func (r *relay) finishWith(call *server.Call, stdout, stderr scrubbingCopy) (kind.Outcome, error) {
	var streamed, redactions atomic.Int64
	copied := make(chan struct{}, 2)
	wait := sync.OnceValue(func() *exit { return exitOf(r.remote.Wait()) })
	copyTo := func(to *server.Output, from io.Reader, pass scrubbingCopy) {
		count, err := pass(countedOutput{to, &streamed}, io.MultiReader(from, exitProbe(wait)))
		redactions.Add(int64(count))
		if err != nil {
			r.stop(err)
		}
		copied <- struct{}{}
	}
	go copyTo(call.Stdout, r.stdout, stdout)
	go copyTo(call.Stderr, r.stderr, stderr)
	for range cap(copied) {
		select {
		case <-copied:
		case <-r.ctx.Done(): // A program that does not read cannot hold the call open.
		}
	}
	ended := wait()

	outcome := kind.Outcome{Streamed: int(streamed.Load()), Redactions: int(redactions.Load())}
	if cause := context.Cause(r.ctx); cause != nil {
		return outcome, cause
	}
	if ended == nil {
		return outcome, errNoExit
	}
	r.hasFinished = true
	signal, _ := r.session.Scrubber().String(ended.signal)
	call.Exit(ended.status, signal)
	outcome.Status = ended.status
	outcome.Failed = ended.status != 0
	return outcome, nil
}

// discard drops the command's output, and returns its exit status.
func (r *relay) discard() (status int, err error) {
	go func() { _, _ = io.Copy(io.Discard, r.stderr) }() // Each ends with the command.
	_, _ = io.Copy(io.Discard, r.stdout)
	ended := exitOf(r.remote.Wait())
	if ended == nil {
		return 0, cmp.Or(context.Cause(r.ctx), errNoExit)
	}
	r.hasFinished = true
	return ended.status, nil
}

// An exitProbe waits for the command's exit, and then reads as empty. With no exit it fails, since a stream that was
// cut could end in part of a secret.
type exitProbe func() *exit

func (wait exitProbe) Read([]byte) (int, error) {
	if wait() == nil {
		return 0, errNoExit
	}
	return 0, io.EOF
}

// close kills the command, unless it has finished.
func (r *relay) close() {
	r.idle.Stop()
	r.remote.release(r.hasFinished)
	r.stop(nil)
}

type watchedReader struct {
	source io.Reader
	idle   *idle.Timer
}

func (w watchedReader) Read(p []byte) (int, error) {
	n, err := w.source.Read(p)
	if n > 0 {
		w.idle.Moved()
	}
	return n, err
}

type watchedWriter struct {
	io.WriteCloser
	idle *idle.Timer
}

func (w watchedWriter) Write(p []byte) (int, error) {
	defer w.idle.Moved()
	return w.WriteCloser.Write(p)
}

type countedOutput struct {
	*server.Output
	count *atomic.Int64
}

func (c countedOutput) Write(p []byte) (int, error) {
	n, err := c.Output.Write(p)
	c.count.Add(int64(n))
	return n, err
}
