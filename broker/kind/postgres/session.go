package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/db"
	"github.com/warden/warden/broker/kind/postgres/internal/door"
)

// watchConnection has the server notice, within a statement, that Warden has hung up. A cancel alone would not stop a
// statement that catches it, or one that the program has queued behind.
const watchConnection = "SET client_connection_check_interval = 500"

func serveRun(run kind.Run) (kind.Service, error) { return door.Serve(run, connectForProgram), nil }

// hasMachineRights is db.Engine's HasMachineRights.
func hasMachineRights(ctx context.Context, login db.Login) (bool, error) {
	conn, err := LogIn(ctx, login, nil)
	if err != nil {
		return false, err
	}
	privilege, err := MachinePrivilege(ctx, conn)
	_ = conn.Close(ctx) // Nothing is under way on it.
	return privilege != "", err
}

// connectForProgram is a door.Connect.
func connectForProgram(ctx context.Context, login db.Login, settings map[string]string) (*door.Backend, error) {
	if _, hasOwn := settings["search_path"]; hasOwn {
		login.Schema = ""
	}
	conn, err := LogIn(ctx, login, settings)
	if err != nil {
		return nil, err
	}
	hijacked, err := prepareSession(ctx, conn)
	if err != nil {
		_ = conn.Close(ctx) // The first error is the one to report.
		return nil, err
	}
	process := &pgproto3.CancelRequest{ProcessID: hijacked.PID, SecretKey: hijacked.SecretKey}
	return &door.Backend{
		Conn: hijacked.Conn, Parameters: hijacked.ParameterStatuses, ProcessID: hijacked.PID,
		Cancel: func() { Cancel(ctx, login, process) },
	}, nil
}

// prepareSession takes the connection from pgconn, unless its account could reach the server's machine.
func prepareSession(ctx context.Context, conn *pgconn.PgConn) (*pgconn.HijackedConn, error) {
	privilege, err := MachinePrivilege(ctx, conn)
	if err != nil {
		return nil, err
	}
	if privilege != "" {
		return nil, &db.PrivilegedError{Privilege: privilege}
	}
	// A server on Windows, or before version 14, refuses this setting.
	err = conn.Exec(ctx, watchConnection).Close()
	if _, isRefused := errors.AsType[*pgconn.PgError](err); err != nil && !isRefused {
		return nil, err
	}
	if err := conn.SyncConn(ctx); err != nil {
		return nil, err
	}
	return conn.Hijack()
}
