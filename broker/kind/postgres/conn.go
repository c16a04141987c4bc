package postgres

import (
	"bufio"
	"context"
	"errors"
	"net"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/warden/warden/broker/kind/db"
	"github.com/warden/warden/preset"
)

const (
	cancelTime      = 2 * time.Second
	readBufferBytes = 32 << 10
)

// A conn implements db.Conn. pgconn only logs in, since it would hold a row of any size in memory.
type conn struct {
	login   db.Login
	process pgproto3.CancelRequest
	server  net.Conn
	in      *bufio.Reader
	out     *pgproto3.Frontend
	masker  masker
	rights  rights

	// unanswered counts the requests to which the server has yet to say that it is ready.
	unanswered int
	// hasHeard is set once the server has answered anything of this run.
	hasHeard   bool
	isPrepared bool
	isPooled   bool
	isSpent    bool

	// Between runs a goroutine reads. It gives cleaned the end of the clean-up, and closes woken at the next byte.
	cleaned chan error
	woken   chan struct{}
}

func connect(ctx context.Context, login db.Login) (db.Conn, error) {
	loggedIn, err := LogIn(ctx, login, map[string]string{"application_name": "warden", "client_encoding": "UTF8"})
	if err != nil {
		return nil, err
	}
	if err := loggedIn.SyncConn(ctx); err != nil {
		return nil, errors.Join(err, loggedIn.Conn().Close())
	}
	hijacked, err := loggedIn.Hijack()
	if err != nil {
		return nil, errors.Join(err, loggedIn.Conn().Close())
	}
	c := &conn{
		login:   db.Login{Dial: login.Dial, TLS: login.TLS},
		process: pgproto3.CancelRequest{ProcessID: hijacked.PID, SecretKey: hijacked.SecretKey},
		server:  hijacked.Conn,
		in:      bufio.NewReaderSize(hijacked.Conn, readBufferBytes),
		out:     pgproto3.NewFrontend(nil, hijacked.Conn),
		masker:  newMasker(login),
		rights:  lastingRights(majorVersion(loggedIn)),
	}
	return c, nil
}

// Close implements db.Conn. The server rolls back whatever is under way.
func (c *conn) Close() error {
	if !c.isSpent {
		// Without a farewell, the server's log may get a line. After a lock there is none.
		_ = c.server.SetWriteDeadline(time.Now().Add(cancelTime))
		_ = sendOne(c.server, &pgproto3.Terminate{})
	}
	return c.server.Close()
}

// Reusable implements db.Conn. The next run waits for the clean-up, and gets db.ErrStale if that has failed.
func (c *conn) Reusable() bool { return !c.isSpent }

// Run implements db.Conn.
func (c *conn) Run(ctx context.Context, statement db.Statement, result *db.Result, commit func() error) error {
	return c.use(ctx, func() error {
		if statement.Write {
			return c.write(statement, result, commit)
		}
		return c.read(statement, result)
	})
}

// use does one run's work, which must leave unanswered only its clean-up, or else set isSpent.
func (c *conn) use(ctx context.Context, work func() error) error {
	stopWatching := context.AfterFunc(ctx, func() { _ = c.server.SetDeadline(time.Now()) })
	err := c.wake()
	if err == nil {
		err = work()
	}
	if !stopWatching() {
		c.isSpent = true
	}
	if !c.isSpent {
		c.rest()
		return err
	}
	if c.unanswered > 0 && !errors.Is(err, db.ErrStale) {
		Cancel(ctx, c.login, &c.process)
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// rest reads the answers to the clean-up while the caller goes on, and then notices if the server hangs up.
func (c *conn) rest() {
	cleaned := make(chan error, 1)
	woken := make(chan struct{})
	c.cleaned = cleaned
	c.woken = woken
	go func() {
		defer close(woken)
		err := c.awaitCleanUp()
		cleaned <- err
		if err == nil {
			_, _ = c.in.Peek(1) // The next read meets the same error.
		}
	}()
}

func (c *conn) awaitCleanUp() error {
	for c.unanswered > 0 {
		if _, err := c.await(&collector{}); err != nil {
			return err
		}
	}
	return nil
}

// startCleanUp sends what has been queued, and leaves its answer to rest.
func (c *conn) startCleanUp() {
	c.endRequest()
	if c.flush() != nil {
		c.unanswered = 0 // The statement is over, so there is nothing to cancel.
	}
}

// wake takes the connection back from rest. An idle server speaks only to say that it is going.
func (c *conn) wake() error {
	if c.cleaned == nil {
		return nil
	}
	err := <-c.cleaned
	c.hasHeard = false
	select {
	case <-c.woken:
		err = db.ErrStale
	default:
	}
	if err != nil {
		c.isSpent = true
		return db.ErrStale
	}
	return nil
}

// staleIfBroken is for an error that came before any of the statement was sent.
func (c *conn) staleIfBroken(err error) error {
	_, isRefusal := errors.AsType[*preset.Refusal](err)
	if c.isSpent && c.cleaned != nil && !isRefusal {
		return db.ErrStale
	}
	return err
}
