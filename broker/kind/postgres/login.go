package postgres

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"maps"
	"net"
	"os"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/warden/warden/broker/kind/db"
)

// maxLoginMessageBytes bounds what a server can make pgconn hold.
const maxLoginMessageBytes = 1 << 20

// everySetting overrides each variable of the environment that pgconn would check, or would read a file for.
const everySetting = `host=server port=1 user=none password=none dbname='' passfile='' connect_timeout=0 ` +
	`sslmode=disable sslcert='' sslkey='' sslrootcert='' sslpassword='' sslsni=1 sslcertmode=disable ` +
	`sslnegotiation=postgres target_session_attrs=any min_protocol_version=3.0 max_protocol_version=3.0 ` +
	`channel_binding=prefer require_auth=''`

// LogIn connects to the server, and sends it parameters at start-up. No variable or file has any effect on it. The
// server's refusal is a *db.ServerError.
//
// The connection takes no message over 1 MiB. To carry larger ones, hijack it.
func LogIn(ctx context.Context, login db.Login, parameters map[string]string) (*pgconn.PgConn, error) {
	config, err := blankConfig()
	if err != nil {
		return nil, err
	}
	config.User = login.User
	config.Password = login.Password
	config.Database = login.Database
	config.TLSConfig = login.TLS
	config.RuntimeParams = map[string]string{}
	if login.Schema != "" {
		config.RuntimeParams["search_path"] = `"` + strings.ReplaceAll(login.Schema, `"`, `""`) + `"`
	}
	maps.Copy(config.RuntimeParams, parameters)
	config.MaxProtocolMessageBodyLen = maxLoginMessageBytes
	config.LookupFunc = func(_ context.Context, host string) ([]string, error) { return []string{host}, nil }
	config.DialFunc = func(ctx context.Context, _, _ string) (net.Conn, error) { return login.Dial(ctx) }
	config.RequireAuth = "scram-sha-256,md5,none"
	if login.TLS != nil {
		// Only a server that has proved its name may ask for the password itself.
		config.RequireAuth += ",password"
	}
	conn, err := pgconn.ConnectConfig(ctx, config)
	if refused, isRefused := errors.AsType[*pgconn.PgError](err); isRefused {
		return nil, &db.ServerError{Code: refused.Code, Message: refused.Message}
	}
	if failed, isFailed := errors.AsType[*pgconn.ConnectError](err); isFailed {
		return nil, withoutMadeUpAddress(failed)
	}
	return conn, err
}

// withoutMadeUpAddress takes off the wrappers in which pgconn names the address of everySetting.
func withoutMadeUpAddress(failed *pgconn.ConnectError) error {
	cause := failed.Unwrap()
	if joined, isJoined := cause.(interface{ Unwrap() []error }); isJoined && len(joined.Unwrap()) == 1 {
		if inner := errors.Unwrap(joined.Unwrap()[0]); inner != nil {
			return inner
		}
	}
	return cause
}

// blankConfig returns a configuration that has nothing from the environment but RuntimeParams.
func blankConfig() (*pgconn.Config, error) {
	if os.Getenv("PGSERVICE") == "" {
		return pgconn.ParseConfig(everySetting)
	}
	// No setting turns a service off, so an empty one takes its place.
	file, err := os.CreateTemp("", "warden-service")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.Remove(file.Name()) }() // It holds nothing.
	_, err = file.WriteString("[empty]\n")
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	return pgconn.ParseConfig(everySetting + " service=empty servicefile=" + quote(file.Name(), '\''))
}

// Cancel asks the server to stop what one of its processes is doing. It works after a lock too, and takes at most a
// few seconds.
func Cancel(ctx context.Context, login db.Login, process *pgproto3.CancelRequest) {
	ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), cancelTime)
	defer stop()
	kept, err := login.Dial(ctx)
	if err != nil {
		return // The caller hangs up next, which is all that is left to do.
	}
	kept.Abort(func() { _ = sendCancel(kept, login.TLS, process) })
}

func sendCancel(server net.Conn, config *tls.Config, process *pgproto3.CancelRequest) error {
	if config != nil {
		if err := sendOne(server, &pgproto3.SSLRequest{}); err != nil {
			return err
		}
		// If the answer is no, the handshake fails.
		if _, err := io.ReadFull(server, make([]byte, 1)); err != nil {
			return err
		}
		server = tls.Client(server, config)
	}
	if err := sendOne(server, process); err != nil {
		return err
	}
	_, err := io.Copy(io.Discard, server) // The server hangs up once it has passed the order on.
	return err
}

func sendOne(server io.Writer, message pgproto3.FrontendMessage) error {
	encoded, err := message.Encode(nil)
	if err != nil {
		return err
	}
	_, err = server.Write(encoded)
	return err
}
