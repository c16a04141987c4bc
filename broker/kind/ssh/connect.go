package ssh

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/pool"
	"github.com/warden/warden/broker/kind/ssh/internal/remotefs"
	"github.com/warden/warden/broker/kind/sshkey"
)

const (
	// staleAfter is how long a kept connection has to answer, before a new one is made in its place.
	staleAfter = 5 * time.Second
	// loginTime bounds the login of a program's request, which has no timeout. A hardware key waits for a touch.
	loginTime = 2 * time.Minute
)

// A connection is logged in to the preset's server.
type connection struct {
	client *ssh.Client
	// wire leads to the first hop, so closing it ends them all.
	wire *undoingConn
	// files is its SFTP session, once it has had a use for one.
	files *remotefs.FS
}

func (c *connection) Close() error { return c.wire.Close() }

// A remote is a channel on the server that has yet to be given a command. It has its connection to itself.
type remote struct {
	*ssh.Session
	conn *connection
	idle *pool.Pool[*connection]
	// stopWatching reports whether the run's context had yet to end.
	stopWatching func() bool
	// endsWithInput is set for a command that needs no signal, since a closed connection ends it.
	endsWithInput atomic.Bool
}

// openRemote returns a channel on a kept connection, or else on a new one. No command has been sent by then, so
// nothing is ever repeated. When ctx ends, so does what runs on the channel. The caller must release it.
func (p *Rules) openRemote(ctx context.Context, session kind.Session) (*remote, error) {
	credential, err := p.Read(ctx, session)
	if err != nil {
		return nil, err
	}
	r := &remote{idle: pool.Of[*connection](session.Lease())}
	if kept, found := r.idle.Take(); found {
		soon, cancel := context.WithTimeout(ctx, staleAfter)
		defer cancel()
		if r.openOn(soon, kept) == nil {
			r.stopWatching = context.AfterFunc(ctx, r.abort)
			return r, nil
		}
	}
	if err := r.idle.RecentRejection(); err != nil {
		return nil, err
	}
	inTime, cancel := context.WithTimeout(ctx, loginTime)
	defer cancel()
	conn, err := p.connect(inTime, session.Lease(), credential)
	if _, isPassword := credential.Password(); isPassword && errors.Is(err, errRejected) {
		r.idle.NoteRejection(err)
	}
	if err != nil {
		return nil, err
	}
	if err := r.openOn(inTime, conn); err != nil {
		return nil, err
	}
	r.stopWatching = context.AfterFunc(ctx, r.abort)
	return r, nil
}

// openOn opens the channel, or closes conn.
func (r *remote) openOn(ctx context.Context, conn *connection) error {
	r.conn = conn
	return closingOnFailure(ctx, conn.wire, func() (err error) {
		r.Session, err = conn.client.NewSession()
		return err
	})
}

// closingOnFailure runs work, which waits on wire. It closes wire if that fails, or to wake it when ctx ends.
func closingOnFailure(ctx context.Context, wire net.Conn, work func() error) error {
	stop := context.AfterFunc(ctx, func() { _ = wire.Close() }) // The cause is what to report.
	err := work()
	if !stop() {
		return context.Cause(ctx)
	}
	if err != nil {
		_ = wire.Close() // The work's error is what to report.
	}
	return err
}

// abort kills the command, which a closed connection alone would leave running.
func (r *remote) abort() {
	if r.endsWithInput.Load() {
		_ = r.conn.Close() // It may be closed already.
		return
	}
	r.conn.wire.Abort(func() {
		// A server reads in order, so its answer to the second request shows that it has had the first.
		if r.Signal(ssh.SIGKILL) == nil {
			_, _, _ = r.conn.client.SendRequest("keepalive@openssh.com", true, nil)
		}
	})
}

// release gives the connection back if the channel's work has finished, and otherwise ends that work.
func (r *remote) release(hasFinished bool) {
	switch {
	case !r.stopWatching():
	case hasFinished:
		_ = r.Close() // The server has usually closed it first.
		r.idle.Put(r.conn)
	default:
		r.abort()
	}
}

// connect logs in to each hop through the one before it.
func (p *Rules) connect(ctx context.Context, lease kind.Lease, credential *sshkey.Credential) (*connection, error) {
	wire, err := lease.Dial(ctx, p.route[0].address())
	if err != nil {
		return nil, err
	}
	conn := &connection{wire: &undoingConn{KeptConn: wire}}
	err = closingOnFailure(ctx, wire, func() (err error) {
		for _, h := range p.route {
			signers := credential.SignersOnTheWay
			if h == p.server() {
				signers = credential.Signers
			}
			methods := authMethods(ctx, credential, signers)
			if conn.client, err = h.logIn(ctx, conn.wire, conn.client, methods); err != nil {
				return err
			}
		}
		return nil
	})
	return conn, err
}
