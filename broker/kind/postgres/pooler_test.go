//go:build linux

package postgres_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/db/dbtest"
	"github.com/warden/warden/broker/kind/postgres"
	"github.com/warden/warden/broker/kind/postgres/postgrestest"
	"github.com/warden/warden/keychain/keychaintest"
)

// behindPgBouncer returns the same database through a pooler in transaction mode, which has one session to give.
func (tr *trial) behindPgBouncer(program string) *trial {
	dir := tr.TempDir()
	pooler := &postgrestest.Server{Port: dbtest.FreePort(tr)}
	for name, text := range map[string]string{
		"users": fmt.Sprintf("%q %q\n", tr.name, postgrestest.Password),
		"pgbouncer.ini": fmt.Sprintf("[databases]\n* = host=127.0.0.1 port=%d\n[pgbouncer]\nlisten_addr=127.0.0.1\n"+
			"listen_port=%d\nunix_socket_dir=\nauth_type=scram-sha-256\nauth_file=users\npool_mode=transaction\n"+
			"default_pool_size=1\n", tr.server.Port, pooler.Port),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			tr.Fatal(err)
		}
	}
	keychaintest.Start(tr, dbtest.Command(tr, dir, program, "pgbouncer.ini"))
	pooled := tr.as(tr.name)
	pooled.login = pooler.Login(tr.name, tr.name)
	keychaintest.Eventually(tr, "PgBouncer", func() bool {
		conn, err := postgres.LogIn(tr.Context(), pooled.login, nil)
		return err == nil && conn.Close(tr.Context()) == nil
	})
	return pooled
}

func TestBehindPgBouncer(t *testing.T) {
	t.Parallel()
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		t.Skip("pgbouncer is not installed")
	}
	server := postgrestest.Start(t, postgrestest.Options{})
	for _, test := range []func(*trial){
		testFormsOfReads, testEscapes, testParameters, testSchema, testWrites, testCancelling,
	} {
		test(newTrial(t, server, false).behindPgBouncer(program))
	}

	first := newTrial(t, server, false).behindPgBouncer(program)
	second := *first
	first.expect(first.read("SELECT 1"), "[[1]]")
	second.expect(second.read("SELECT 2"), "[[2]]")
	second.write("DELETE FROM t", 5)
	first.expect(first.read("SELECT count(*) FROM t"), "[[0]]")
	first.admin("GRANT pg_read_server_files TO " + first.name)
	first.expect(first.read("SELECT 1"), "privileged")
}

// TestBehindAnyPooler needs no program. All that gives a pooler away is a process ID that is not the server's.
func TestBehindAnyPooler(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, postgrestest.Start(t, postgrestest.Options{}), false)
	dial := tr.login.Dial
	tr.login.Dial = func(ctx context.Context) (kind.KeptConn, error) {
		conn, err := dial(ctx)
		return &otherProcessID{conn}, err
	}
	testValues(tr)
	testEscapes(tr)
	tr.expect(tr.read("SELECT count(*) FROM pg_prepared_statements"), "[[0]]")
	tr.admin("GRANT pg_read_server_files TO " + tr.name)
	tr.expect(tr.read("SELECT 1"), "privileged")
}

type otherProcessID struct{ kind.KeptConn }

func (c *otherProcessID) Read(p []byte) (int, error) {
	count, err := c.KeptConn.Read(p)
	const keyDataHeader = "K\x00\x00\x00\x0c"
	if at := bytes.Index(p[:count], []byte(keyDataHeader)); at >= 0 {
		p[at+len(keyDataHeader)]++
	}
	return count, err
}
