package ssh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/ssh/internal/files"
	"github.com/warden/warden/broker/kind/ssh/internal/remotefs"
	"github.com/warden/warden/preset"
)

// serveFiles answers scp and sftp.
func (c *programCall) serveFiles(ctx context.Context) *preset.Refusal {
	c.Exit(0, "")
	return files.Serve(ctx, files.Program{
		Reader: c.Stdin, Writer: c.Stdout, Tell: c.Tell,
		Do: func(ctx context.Context, r *files.Request) *preset.Refusal { return c.do(ctx, r) },
		Reject: func(asked kind.Action, refusal *preset.Refusal) {
			c.door.Reject(c.presets[0].name, turnedAway(asked), refusal)
		},
	})
}

func (p *Rules) checkFile(r *files.Request) (kind.Grant, *preset.Refusal) {
	action, refusal := r.Check(files.Rules{
		Name: p.name, Target: p.server().String(), Approval: p.approval, Allowed: p.files, Patterns: p.SFTPAllowedPaths,
	})
	if refusal != nil {
		return nil, refusal
	}
	return &fileGrant{rules: p, action: action, request: r}, nil
}

type fileGrant struct {
	rules   *Rules
	action  kind.Action
	request *files.Request
}

func (g *fileGrant) Action() kind.Action { return g.action }

func (g *fileGrant) Run(ctx context.Context, session kind.Session) (kind.Outcome, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	r, err := g.rules.openRemote(ctx, session)
	if err != nil {
		return kind.Outcome{}, err
	}
	if !r.stopWatching() {
		return kind.Outcome{}, context.Cause(ctx)
	}
	// There is no command to kill, but there can be a temporary file to remove.
	wire := r.conn.wire
	abort := sync.OnceFunc(wire.abortUndoing)
	stopWatching := context.AfterFunc(ctx, abort)
	defer func() {
		if stopWatching() && ctx.Err() == nil {
			r.idle.Put(r.conn)
		} else {
			abort() // This waits for the one that is under way.
		}
	}()
	idleLimit := cmp.Or(g.rules.idleLimit, defaultIdle)
	idle := time.AfterFunc(idleLimit, func() { stop(fmt.Errorf("nothing moved for %s", idleLimit)) })
	defer idle.Stop()
	if err := r.startFiles(g.rules.files); err != nil {
		stop(fmt.Errorf("the server did not start SFTP: %w", err))
		return kind.Outcome{}, context.Cause(ctx)
	}
	return g.request.Run(ctx, files.Run{
		FS: r.conn.files, Session: session, Limit: g.rules.downloadLimit(),
		Moved:   func() { idle.Reset(idleLimit) },
		OnAbort: func(cleanUp func()) func() { return wire.onAbort(cleanUp, stop) },
	})
}

// startFiles makes r's channel the connection's SFTP session, unless that has one.
func (r *remote) startFiles(allowed remotefs.Allowed) (err error) {
	if r.conn.files != nil && r.conn.files.Ping() == nil {
		return r.Close()
	}
	stdin, badStdin := r.StdinPipe()
	stdout, badStdout := r.StdoutPipe()
	stderr, badStderr := r.StderrPipe()
	if err := errors.Join(badStdin, badStdout, badStderr, r.RequestSubsystem("sftp")); err != nil {
		return err
	}
	go func() { _, _ = io.Copy(io.Discard, stderr) }() // It ends with the channel.
	r.conn.files, err = remotefs.Start(stdout, stdin, allowed)
	return err
}

// An undoingConn can undo a run's work when a lock ends it. SSH cannot go on after a failed write, so while there is
// something to undo, a write that the last look refuses ends the run, and waits to go out just before the undoing.
type undoingConn struct {
	kind.KeptConn
	undo atomic.Pointer[undo]
}

type undo struct {
	cleanUp func()
	stop    context.CancelCauseFunc
	// settled is closed when the abort has begun, or there is nothing to undo any more.
	settled chan struct{}
	settle  func()
}

// onAbort implements files.Run.OnAbort. stop must lead to abortUndoing.
func (c *undoingConn) onAbort(cleanUp func(), stop context.CancelCauseFunc) (keep func()) {
	u := &undo{cleanUp: cleanUp, stop: stop, settled: make(chan struct{})}
	u.settle = sync.OnceFunc(func() { close(u.settled) })
	c.undo.Store(u)
	return func() {
		c.undo.Store(nil)
		u.settle()
	}
}

func (c *undoingConn) Write(p []byte) (int, error) {
	n, err := c.KeptConn.Write(p)
	refusal, isRefusal := errors.AsType[*preset.Refusal](err)
	u := c.undo.Load()
	if !isRefusal || u == nil {
		return n, err
	}
	u.stop(refusal)
	<-u.settled
	return c.KeptConn.Write(p)
}

func (c *undoingConn) abortUndoing() {
	u := c.undo.Load()
	if u == nil {
		_ = c.Close() // It may be closed already.
		return
	}
	defer u.settle()
	c.Abort(func() {
		u.settle()
		u.cleanUp()
	})
}
