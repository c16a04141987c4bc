package ssh

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/idle"
	"github.com/warden/warden/broker/kind/ssh/internal/files"
	"github.com/warden/warden/broker/kind/ssh/internal/remotefs"
	"github.com/warden/warden/preset"
)

// serveFiles answers scp and sftp.
func (c *programCall) serveFiles(ctx context.Context) *preset.Refusal {
	c.Exit(0, "")
	return files.Serve(ctx, files.Program{
		Reader: c.Stdin, Writer: c.Stdout, Tell: c.Tell, Open: c.openFiles,
		Do: func(ctx context.Context, r *files.Request) *preset.Refusal { return c.do(ctx, r) },
		Reject: func(asked kind.Action, refusal *preset.Refusal) {
			c.door.Reject(c.presets[0].name, turnedAway(asked), refusal)
		},
	})
}

// describeFiles adds to about what a program may do unasked although the preset asks.
func (p *Rules) describeFiles(about *kind.About) {
	if len(p.files) > 0 && p.approval.For(true) == preset.Prompt {
		about.Notes = append(about.Notes,
			"So that a copy is one question, a program may look up an allowed path's size, mode and time unasked.")
	}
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
	timer := idle.Start(g.rules.idleSeconds, stop)
	defer timer.Stop()
	if err := r.startFiles(g.rules.files); err != nil {
		stop(fmt.Errorf("the server did not start SFTP: %w", err))
		return kind.Outcome{}, context.Cause(ctx)
	}
	return g.request.Run(ctx, files.Run{
		FS: r.conn.files, Session: session, Limit: g.rules.downloadLimit(),
		Moved:   timer.Moved,
		OnAbort: func(cleanUp func()) func() { return wire.onAbort(cleanUp, stop) },
	})
}

// startFiles makes r's channel the connection's SFTP session, unless that has one. Then the channel has only shown that
// the server still answers.
func (r *remote) startFiles(allowed remotefs.Allowed) (err error) {
	if r.conn.files != nil && !r.conn.files.HasEnded() {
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
