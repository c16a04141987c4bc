package db

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/pool"
)

// Login reads the secret, and returns how to connect to the preset's server.
func (p *Rules) Login(ctx context.Context, session kind.Session) (Login, error) {
	lease := session.Lease()
	login := p.publicLogin()
	login.Dial = func(ctx context.Context) (kind.KeptConn, error) { return lease.Dial(ctx, p.address()) }
	login.TLS = p.secure(lease.TLSConfig())
	var err error
	login.Password, err = p.password(ctx, session)
	return login, err
}

// publicLogin is a Login with no password, and no way to the server yet.
func (p *Rules) publicLogin() Login {
	return Login{User: p.User, Database: p.Database, Schema: p.Schema, Timeout: p.timeout}
}

// withConn has work use a kept connection, or else a new one. It tries a second only if nothing was sent on the first.
func (p *Rules) withConn(ctx context.Context, session kind.Session, work func(Conn, *Result) error) (*Result, error) {
	login, err := p.Login(ctx, session)
	if err != nil {
		return nil, err
	}
	idle := pool.Of[Conn](session.Lease())
	limit := cmp.Or(p.MaxDownloadBytes, defaultResultBytes)
	use := func(conn Conn) (*Result, error) {
		result := NewResult(limit, func() error { return session.Reserve(ctx, int64(limit)) })
		result.mask = session.Scrubber().Bytes
		err := work(conn, result)
		if conn.Reusable() {
			idle.Put(conn)
		} else {
			_ = conn.Close() // The work's own result is what to report.
		}
		return result, err
	}
	if kept, found := idle.Take(); found {
		if result, err := use(kept); !errors.Is(err, ErrStale) {
			return result, err
		}
	}
	conn, err := p.connect(ctx, login, idle)
	if err != nil {
		return nil, err
	}
	return use(conn)
}

// connect does not repeat a password that was just turned down, since that could get the account locked.
func (p *Rules) connect(ctx context.Context, login Login, idle *pool.Pool[Conn]) (Conn, error) {
	if err := idle.RecentRejection(); err != nil {
		return nil, err
	}
	conn, err := p.engine.Connect(ctx, login)
	answer, isAnswer := errors.AsType[*ServerError](err)
	if !isAnswer {
		return conn, err
	}
	// No statement has been sent, so the text can quote none of its values.
	err = fmt.Errorf("the server refused the login: %s", answer.Error())
	if answer.Code == p.engine.WrongPassword {
		idle.NoteRejection(err)
	}
	return nil, err
}

func asPrivileged(err error) (*PrivilegedError, bool) { return errors.AsType[*PrivilegedError](err) }

// outcomeOf gives a server's error to the agent as a result, which keeps its text out of the log.
func outcomeOf(session kind.Session, verb string, result *Result, err error) (kind.Outcome, error) {
	if answer, isAnswer := errors.AsType[*ServerError](err); isAnswer {
		body := []byte(answer.Error())
		return kind.Outcome{Failed: true, Code: statementFailed, Head: verb + " failed", Body: body}, nil
	}
	if err != nil {
		return kind.Outcome{}, err
	}
	outcome := kind.Outcome{Head: strings.TrimSuffix(verb+": "+result.counts(), ": "), Body: result.Body()}
	outcome.Redactions = result.redactions
	outcome.Shape = keepJSON(outcome.Body, session.Scrubber())
	if result.hasColumns {
		outcome.Rows = new(int64(result.rows))
	}
	if result.Affected >= 0 {
		outcome.RowsChanged = new(result.Affected)
	}
	return outcome, nil
}
