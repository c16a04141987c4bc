//go:build linux

package postgres_test

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/warden/warden/broker/kind/db"
	"github.com/warden/warden/broker/kind/kindtest"
	"github.com/warden/warden/broker/kind/postgres"
	"github.com/warden/warden/broker/kind/postgres/postgrestest"
	"github.com/warden/warden/keychain/keychaintest"
)

func TestMain(m *testing.M) {
	kindtest.RunHelper()
	os.Exit(m.Run())
}

// TestOnAServer gives each test a database of its own, on one server of each version.
func TestOnAServer(t *testing.T) {
	t.Parallel()
	for version, isOld := range map[string]bool{"old": true, "new": false} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			server := postgrestest.Start(t, postgrestest.Options{Old: isOld, TLS: isOld})
			for name, test := range map[string]func(*trial){
				"forms of reads":     testFormsOfReads,
				"escapes":            testEscapes,
				"sequences":          testSequences,
				"left behind":        testNothingIsLeftBehind,
				"privileges":         testPrivileges,
				"superuser":          testSuperuser,
				"advised account":    testAdvisedAccount,
				"values":             testValues,
				"parameters":         testParameters,
				"large results":      testLargeResults,
				"schema":             testSchema,
				"writes":             testWrites,
				"uncounted writes":   testUncountedWrites,
				"cancelling":         testCancelling,
				"ended session":      testEndedSession,
				"through the broker": testThroughTheBroker,
			} {
				t.Run(name, func(t *testing.T) {
					t.Parallel()
					test(newTrial(t, server, isOld))
				})
			}
		})
	}
}

// A trial is a database, and a connection of the account that owns it.
type trial struct {
	*testing.T
	server *postgrestest.Server
	isOld  bool
	name   string
	login  db.Login
	conn   db.Conn
}

const resultLimit = 1 << 20

func newTrial(t *testing.T, server *postgrestest.Server, isOld bool) *trial {
	name := server.NewDatabase(t, "CREATE TABLE t (id int PRIMARY KEY, note text); "+
		"INSERT INTO t SELECT generate_series(1, 5), 'old'")
	return &trial{T: t, server: server, isOld: isOld, name: name, login: server.Login(name, name)}
}

// as returns the same database, as another account sees it.
func (tr *trial) as(user string) *trial {
	return &trial{T: tr.T, server: tr.server, isOld: tr.isOld, name: tr.name, login: tr.server.Login(user, tr.name)}
}

// connection is kept for as long as the broker would keep it.
func (tr *trial) connection() db.Conn {
	tr.Helper()
	if tr.conn != nil && tr.conn.Reusable() {
		return tr.conn
	}
	conn, err := postgres.Engine.Connect(tr.Context(), tr.login)
	if err != nil {
		tr.Fatal(err)
	}
	tr.Cleanup(func() { _ = conn.Close() })
	tr.conn = conn
	return conn
}

// admin runs statements as the superuser, and owner as the database's owner.
func (tr *trial) admin(sql string) string { return tr.server.Exec(tr, tr.name, sql) }
func (tr *trial) owner(sql string)        { tr.admin("SET ROLE " + tr.name + "; " + sql) }

// run returns the result on one line, or the error.
func (tr *trial) run(ctx context.Context, statement db.Statement) (text string, affected int64) {
	if _, refusal := postgres.Engine.Check(statement); refusal != nil {
		return refusal.Error(), -1
	}
	result := db.NewResult(resultLimit, nil)
	err := tr.connection().Run(ctx, statement, result, func() error { return nil })
	if !tr.conn.Reusable() {
		_ = tr.conn.Close()
	}
	if err != nil {
		return err.Error(), -1
	}
	return strings.ReplaceAll(string(result.Body()), "\n", ""), result.Affected
}

func (tr *trial) read(sql string, params ...db.Param) string {
	text, _ := tr.run(tr.Context(), db.Statement{Text: sql, Params: params})
	return text
}

// approved is a read that a person has allowed on a privileged account.
func (tr *trial) approved(sql string) string {
	text, _ := tr.run(tr.Context(), db.Statement{Text: sql, MayUsePrivilege: true})
	return text
}

func (tr *trial) write(sql string, most int64) (text string, affected int64) {
	return tr.run(tr.Context(), db.Statement{Text: sql, Write: true, MaxAffected: most, MayUsePrivilege: true})
}

func (tr *trial) expect(got, want string) {
	tr.Helper()
	if !strings.Contains(got, want) {
		tr.Errorf("want %s in:\n%.1000s", want, got)
	}
}

func (tr *trial) expectUnchanged() {
	tr.Helper()
	tr.expect(tr.admin("SELECT string_agg(id || note, ' ' ORDER BY id) || '.' FROM t"), "1old 2old 3old 4old 5old.")
}

// awaitSleepers waits until count of this database's processes are in pg_sleep.
func (tr *trial) awaitSleepers(count string) {
	tr.Helper()
	keychaintest.Eventually(tr, count+" sleeping statements", func() bool {
		return count == tr.admin("SELECT count(*) FROM pg_stat_activity "+
			"WHERE datname = current_database() AND wait_event = 'PgSleep'")
	})
}
