//go:build linux

package postgres_test

import (
	"context"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/db"
	"github.com/warden/warden/broker/kind/kindtest"
	"github.com/warden/warden/broker/kind/postgres"
	"github.com/warden/warden/broker/kind/postgres/postgrestest"
	"github.com/warden/warden/keychain/keychaintest"
)

func testCancelling(tr *trial) {
	for _, statement := range []db.Statement{
		{Text: "SELECT pg_sleep(600)"},
		{Text: "DELETE FROM t RETURNING pg_sleep(600)", Write: true, MaxAffected: 5},
		{Write: true, Text: `DO $$BEGIN PERFORM pg_sleep(600);
			EXCEPTION WHEN query_canceled THEN PERFORM pg_sleep(600); END$$`},
	} {
		ctx, cancel := context.WithCancel(tr.Context())
		got := make(chan string)
		go func() {
			text, _ := tr.run(ctx, statement)
			got <- text
		}()
		tr.awaitSleepers("1")
		cancel()
		tr.expect(<-got, "context canceled")
		tr.awaitSleepers("0")
	}
	tr.expectUnchanged()
}

const endSessions = "SELECT pg_terminate_backend(pid, 20000) FROM pg_stat_activity " +
	"WHERE datname = current_database() AND application_name = 'warden'"

func testEndedSession(tr *trial) {
	for _, isWrite := range []bool{false, true} {
		tr.read("SELECT 1")
		tr.admin(endSessions)
		text, _ := tr.run(tr.Context(), db.Statement{Text: "SELECT 1", Write: isWrite})
		tr.expect(text, db.ErrStale.Error())
	}
	// Once a statement has run, it must not be tried again.
	tr.read("SELECT 1")
	tr.expect(tr.read("SELECT pg_terminate_backend(pg_backend_pid()), pg_sleep(5)"), "SQLSTATE 57P01")
}

// door returns a home whose preset approves of everything, and a function that starts a call of db_query.
func (tr *trial) door() (*kindtest.Home, func(arguments string) <-chan string) {
	kinds := kind.Set{postgres.Kind}
	home := kindtest.NewHome(tr, kinds)
	home.Add("db", "approval = 'auto'\nallow_write = true\n"+tr.server.Keys(tr.name, tr.name))
	home.AnswerAll("approve")
	call := kindtest.Direct(kinds)(tr.T, home.Dir)
	return home, func(arguments string) <-chan string {
		arguments = kindtest.WithPreset(tr, "db", arguments)
		got := make(chan string, 1)
		go func() { got <- call("db_query", arguments) }()
		return got
	}
}

func testThroughTheBroker(tr *trial) {
	if tr.isOld {
		tr.Skip("that server takes only TLS, with a certificate that the broker does not trust")
	}
	home, start := tr.door()
	tr.expect(<-start(`{"query":"SELECT note FROM t WHERE id = ANY($1)","params":[[1]]}`), "SELECT: 1 row")
	tr.expect(<-start(`{"query":"`+hundredMillionRows+`"}`), "stopped at the limit")
	tr.expect(<-start(`{"query":"SELECT 'private'::int"}`), "22P02")
	inBytes := <-start(`{"query":"SELECT $1::bytea","params":["` + kindtest.Secret + `"]}`)
	tr.expect(inBytes, `\\x5b7265646163746564`) // This is "[redacted".

	sleeping := start(`{"query":"DELETE FROM t RETURNING pg_sleep(600)","write":true}`)
	tr.awaitSleepers("1")
	if err := home.Lock(""); err != nil {
		tr.Fatal(err)
	}
	tr.expect(<-sleeping, "locked: ")
	tr.awaitSleepers("0")
	tr.expectUnchanged()
	if log, err := os.ReadFile(home.Path("audit.jsonl")); err != nil || strings.Contains(string(log), "private") {
		tr.Errorf("the log has a literal, or %v", err)
	}
}

func TestAServerThatRestarts(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, postgrestest.Start(t, postgrestest.Options{}), false)
	home, start := tr.door()
	const read = `{"query":"SELECT count(*) FROM t"}`
	tr.expect(<-start(read), "[5]")
	tr.server.Restart()
	tr.expect(<-start(read), "[5]")

	sleeping := start(`{"query":"DELETE FROM t RETURNING pg_sleep(600)","write":true}`)
	tr.awaitSleepers("1")
	tr.server.Restart()
	tr.expect(<-sleeping, "upstream_failed")
	tr.expectUnchanged()

	// The commit now waits for a standby that does not exist.
	tr.admin("ALTER SYSTEM SET synchronous_standby_names = 'absent'")
	tr.server.Restart()
	committing := start(`{"query":"DELETE FROM t WHERE id = 1","write":true}`)
	keychaintest.Eventually(t, "the commit", func() bool {
		return tr.admin("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'") == "1"
	})
	tr.admin(endSessions)
	tr.expect(<-committing, "outcome_unknown")
	tr.expect(<-start(read), "[4]")

	home.Set("db", "timeout", 1)
	tr.expect(<-start(`{"query":"DELETE FROM t WHERE id = 2","write":true}`), "outcome_unknown")
	tr.expect(<-start(`{"query":"SELECT pg_sleep(600)"}`), "timeout")
	tr.awaitSleepers("0")
}

func TestLoggingIn(t *testing.T) {
	server := postgrestest.Start(t, postgrestest.Options{TLS: true})
	for _, name := range []string{
		"PGHOST", "PGPORT", "PGDATABASE", "PGUSER", "PGPASSWORD", "PGPASSFILE", "PGAPPNAME", "PGCONNECT_TIMEOUT",
		"PGSSLMODE", "PGSSLKEY", "PGSSLCERT", "PGSSLROOTCERT", "PGSSLNEGOTIATION", "PGSSLCERTMODE", "PGSERVICE",
		"PGSERVICEFILE", "PGTARGETSESSIONATTRS", "PGTZ", "PGOPTIONS", "PGMINPROTOCOLVERSION", "PGMAXPROTOCOLVERSION",
		"PGCHANNELBINDING", "PGREQUIREAUTH",
	} {
		t.Setenv(name, "nonsense")
	}
	if got := server.Exec(t, "postgres", "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"); got != "t" {
		t.Errorf("ssl is %q", got)
	}
	login := server.Login(postgrestest.Superuser, "postgres")
	login.Password = "wrong"
	_, err := postgres.LogIn(t.Context(), login, nil)
	if refused, isRefused := errors.AsType[*db.ServerError](err); !isRefused || refused.Code != "28P01" {
		t.Errorf("a wrong password gave %v", err)
	}
	login.TLS.RootCAs = x509.NewCertPool()
	_, err = postgres.LogIn(t.Context(), login, nil)
	_, isUnknown := errors.AsType[x509.UnknownAuthorityError](err)
	if !isUnknown || strings.Contains(err.Error(), "server:1") {
		t.Errorf("an unknown certificate gave %v", err)
	}
}

type pipeEnd struct{ net.Conn }

func (pipeEnd) Abort(func()) {}

func TestAServerCannotAskForThePasswordInTheClear(t *testing.T) {
	t.Parallel()
	near, far := net.Pipe()
	heard := make(chan []byte, 1)
	go func() {
		backend := pgproto3.NewBackend(far, far)
		_, _ = backend.ReceiveStartupMessage()
		backend.Send(&pgproto3.AuthenticationCleartextPassword{})
		_ = backend.Flush()
		rest, _ := io.ReadAll(far)
		heard <- rest
	}()
	dial := func(context.Context) (kind.KeptConn, error) { return pipeEnd{near}, nil }
	_, err := postgres.LogIn(t.Context(), db.Login{Dial: dial, User: "app", Password: "hunter2"}, nil)
	if rest := <-heard; err == nil || len(rest) > 0 {
		t.Errorf("the server heard %q, and the login gave %v", rest, err)
	}
}
