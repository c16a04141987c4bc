//go:build linux

package mysql

import (
	"context"
	"crypto/x509"
	"database/sql"
	"encoding/pem"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	gomysql "github.com/go-sql-driver/mysql"

	"github.com/warden/warden/broker"
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/db/dbtest"
	"github.com/warden/warden/broker/kind/kindtest"
	"github.com/warden/warden/keychain/keychaintest"
)

func TestMain(m *testing.M) {
	kindtest.RunHelper()
	os.Exit(m.Run())
}

var kinds = kind.Set{Kind}

// A server is a real one, which many trials share.
type server struct {
	owner     testing.TB
	isMariaDB bool
	dir       string
	port      int
	stop      func()
	accounts  atomic.Int64
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startServer(t testing.TB, name string) *server {
	dir, err := os.MkdirTemp("", "my") // A test's own folder can have too long a name for a socket.
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	s := &server{owner: t, isMariaDB: name == "mariadb", dir: dir, port: dbtest.FreePort(t)}
	program, options := "mysqld", []string{"--initialize-insecure"}
	if s.isMariaDB {
		program, options = "mariadb-install-db", []string{"--skip-test-db", "--auth-root-authentication-method=normal"}
	}
	setUp := dbtest.Command(t, dir, dbtest.Program(t, "mysql", program), append(s.options(), options...)...)
	if out, err := setUp.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	s.writeCertificate()
	s.start()
	return s
}

func (s *server) path(name string) string { return filepath.Join(s.dir, name) }

func (s *server) options() []string {
	options := []string{
		"--no-defaults", "--datadir=" + s.path("data"), "--tmpdir=" + s.dir, "--innodb-flush-method=nosync",
		"--innodb-doublewrite=0", "--innodb-buffer-pool-size=32M", "--performance-schema=0",
		"--secure-file-priv=" + s.dir,
	}
	if s.isMariaDB {
		return append(options, "--innodb-log-file-size=8M")
	}
	return append(options, "--innodb-redo-log-capacity=32M", "--skip-log-bin")
}

// writeCertificate borrows httptest's, which is for 127.0.0.1.
func (s *server) writeCertificate() {
	lender := httptest.NewTLSServer(nil)
	defer lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	must(s.owner, err)
	for name, block := range map[string]*pem.Block{
		"key.pem":  {Type: "PRIVATE KEY", Bytes: key},
		"cert.pem": {Type: "CERTIFICATE", Bytes: lender.Certificate().Raw},
	} {
		must(s.owner, os.WriteFile(s.path(name), pem.EncodeToMemory(block), 0o600))
	}
}

func (s *server) start() {
	program := "mariadbd"
	options := append(s.options(), "--bind-address=127.0.0.1", "--port="+strconv.Itoa(s.port), "--socket="+s.path("s"),
		"--ssl-cert="+s.path("cert.pem"), "--ssl-key="+s.path("key.pem"), "--max-allowed-packet=256M",
		"--default-time-zone=+02:00", "--character-set-server=utf8mb4", "--local-infile=1")
	if !s.isMariaDB {
		program = "mysqld"
		options = append(options, "--mysqlx=OFF")
	}
	cmd := dbtest.Command(s.owner, s.dir, dbtest.Program(s.owner, "mysql", program), options...)
	s.stop = keychaintest.Start(s.owner, cmd)
	root := s.open(s.owner, "")
	keychaintest.Eventually(s.owner, "the server", func() bool { return root.Ping() == nil })
}

func (s *server) address() string { return fmt.Sprint("127.0.0.1:", s.port) }

// restart kills the server, as a crash would.
func (s *server) restart() {
	s.stop()
	keychaintest.Eventually(s.owner, "the server's end", func() bool {
		conn, err := net.Dial("tcp", s.address())
		return err != nil || conn.Close() != nil
	})
	s.start()
}

func (s *server) open(t testing.TB, database string) *sql.DB {
	config := gomysql.NewConfig()
	config.User = "root"
	config.Addr = s.address()
	config.DBName = database
	config.MultiStatements = true
	config.Logger = &gomysql.NopLogger{}
	connector, err := gomysql.NewConnector(config)
	must(t, err)
	root := sql.OpenDB(connector)
	t.Cleanup(func() { _ = root.Close() })
	return root
}

// A rig has a database and an account of one name, with all rights there, and a preset "db" for them.
type rig struct {
	testing.TB
	*server
	name   string
	root   *sql.DB
	home   *kindtest.Home
	broker *broker.Broker
}

func (s *server) newRig(t testing.TB) *rig {
	r := &rig{TB: t, server: s, name: fmt.Sprint("app", s.accounts.Add(1))}
	r.root = s.open(t, "")
	r.admin("CREATE DATABASE {}; CREATE USER {} IDENTIFIED BY '" + kindtest.Secret + "'; GRANT ALL ON {}.* TO {}")
	r.root = s.open(t, r.name)
	r.admin("CREATE TABLE item (id INT PRIMARY KEY, v INT); INSERT INTO item VALUES (1, 1), (2, 2), (3, 3)")
	r.newHome(s.port)
	return r
}

// newHome approves every question.
func (r *rig) newHome(port int) {
	r.home = kindtest.NewHome(r, kinds)
	r.home.Add("db", fmt.Sprintf("type = 'mysql'\napproval = 'auto'\nhost = '127.0.0.1'\nport = %d\nuser = '%s'\n"+
		"database = '%[2]s'\nsecret = 'key'\nallow_write = true\n", port, r.name))
	r.home.AnswerAll("approve")
	r.broker = kindtest.NewBroker(r, r.home.Dir, kinds)
}

// admin runs statements as root, with the rig's name for each {}.
func (r *rig) admin(text string) {
	r.Helper()
	_, err := r.root.Exec(strings.ReplaceAll(text, "{}", r.name))
	must(r, err)
}

func (r *rig) value(query string) string {
	r.Helper()
	var value sql.NullString
	must(r, r.root.QueryRow(strings.ReplaceAll(query, "{}", r.name)).Scan(&value))
	return value.String
}

func (r *rig) expectItemsUnchanged() {
	r.Helper()
	r.equal(r.value("SELECT GROUP_CONCAT(id, ':', v ORDER BY id) FROM item"), "1:1,2:2,3:3")
}

// awaitRunning waits until the server runs so many of the account's statements that have the word in them.
func (r *rig) awaitRunning(word string, count int) {
	r.Helper()
	query := "SELECT COUNT(*) FROM information_schema.processlist WHERE db = '{}' AND id <> CONNECTION_ID() " +
		"AND info LIKE '%" + word + "%'"
	keychaintest.Eventually(r, fmt.Sprint(count, " of ", word), func() bool {
		return r.value(query) == strconv.Itoa(count)
	})
}

func (r *rig) call(ctx context.Context, tool, arguments string) string {
	client := broker.Client{ID: "test", Name: "test", ApprovalWait: time.Minute}
	result := r.broker.CallTool(ctx, client, kinds.Tool(tool), fmt.Appendf(nil, `{"preset":"db",%s}`, arguments))
	defer result.Share.Release()
	return result.String()
}

// read takes further arguments as members of JSON.
func (r *rig) read(query string, more ...string) string {
	return r.call(r.Context(), "db_query", strings.Join(append(more, fmt.Sprintf(`"query":%q`, query)), ","))
}

func (r *rig) write(query string, more ...string) string {
	return r.read(query, append(more, `"write":true`)...)
}

func inBackground(call func() string) <-chan string {
	got := make(chan string, 1)
	go func() { got <- call() }()
	return got
}

// expect takes a want that starts with "!" to mean that the rest must not be there.
func (r *rig) expect(got string, wants ...string) {
	r.Helper()
	for _, want := range wants {
		text, isUnwanted := strings.CutPrefix(want, "!")
		if strings.Contains(got, text) == isUnwanted {
			r.Errorf("want %q in:\n%.1000s", want, got)
		}
	}
}

func (r *rig) equal(got, want string) {
	r.Helper()
	if got != want {
		r.Errorf("got:\n%.1000s\nwant:\n%s", got, want)
	}
}

func TestOnRealServers(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"mariadb", "mysql"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := startServer(t, name)
			t.Run("shared", func(t *testing.T) {
				for name, trial := range sharedTrials {
					t.Run(name, func(t *testing.T) {
						t.Parallel()
						trial(s.newRig(t))
					})
				}
			})
			for name, trial := range loneTrials {
				t.Run(name, func(t *testing.T) { trial(s.newRig(t)) })
			}
		})
	}
}

var sharedTrials = map[string]func(*rig){
	"a read cannot write":             testReadCannotWrite,
	"ordinary reads":                  testOrdinaryReads,
	"nothing is left behind":          testNothingLeftBehind,
	"privileged accounts":             testPrivilegedAccounts,
	"a right granted later":           testRightGrantedLater,
	"a privileged read":               testPrivilegedRead,
	"max_affected":                    testMaxAffected,
	"tables without transactions":     testMyISAM,
	"procedures and DDL":              testProceduresAndDDL,
	"uncounted writes":                testUncountedWrites,
	"stopping a statement":            testStopping,
	"the server's own time limit":     testServerTimeLimit,
	"a dead kept connection":          testDeadKeptConnection,
	"a break at the commit":           testBreakAtCommit,
	"exact values":                    testExactValues,
	"exact parameters":                testExactParams,
	"schema":                          testSchema,
	"TLS":                             testTLS,
	"the log has no value":            testLogHasNoValue,
	"a write that returns many rows":  testWriteWithManyRows,
	"a wrong password or no database": testBadLogin,
}

// loneTrials change or measure what all of a server's or the process's trials share.
var loneTrials = map[string]func(*rig){
	"odd defaults":  testOddDefaults,
	"large results": testLargeResults,
	"a restart":     testRestart,
}
