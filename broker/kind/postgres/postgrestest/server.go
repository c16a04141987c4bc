// Package postgrestest starts real PostgreSQL servers for tests.
package postgrestest

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/db"
	"github.com/warden/warden/broker/kind/db/dbtest"
	"github.com/warden/warden/broker/kind/kindtest"
	"github.com/warden/warden/broker/kind/postgres"
	"github.com/warden/warden/keychain/keychaintest"
)

// Superuser is the account that a server starts with. Its password, as every account's, is Password.
const (
	Superuser = "admin"
	Password  = kindtest.Secret
)

// Options says which server to start.
type Options struct {
	// Old picks the oldest major version that is tested, in place of the newest.
	Old bool
	// TLS has the server take only TLS, with a certificate for 127.0.0.1.
	TLS bool
}

// Server is a running server on 127.0.0.1 that asks for passwords by SCRAM.
type Server struct {
	Port int
	// CAFile is the file of its certificate, if it has one.
	CAFile string

	t         testing.TB
	dir       string
	program   string
	roots     *x509.CertPool
	stop      func()
	databases atomic.Int64
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Start starts a server for the length of a test and its subtests.
func Start(t testing.TB, options Options) *Server {
	t.Helper()
	version := "postgres-new"
	if options.Old {
		version = "postgres-old"
	}
	s := &Server{t: t, program: dbtest.Program(t, version, "postgres"), dir: t.TempDir()}
	s.write("password", Password)
	initdb := dbtest.Command(t, s.dir, dbtest.Program(t, version, "initdb"), "--pgdata=data", "--no-sync",
		"--username="+Superuser, "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C")
	if out, err := initdb.CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, out)
	}
	s.Port = dbtest.FreePort(t)
	settings := fmt.Sprintf("port=%d\nlisten_addresses='127.0.0.1'\nunix_socket_directories=''\nfsync=off\n"+
		"shared_buffers=16MB\ntimezone=UTC\ndynamic_shared_memory_type=mmap\n", s.Port)
	if options.TLS {
		s.makeCertificate()
		s.write("data/pg_hba.conf", "hostssl all all 127.0.0.1/32 scram-sha-256\n")
		settings += "ssl=on\n"
	}
	s.write("data/postgresql.conf", settings)
	s.start()
	return s
}

func (s *Server) write(name, text string) {
	must(s.t, os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600))
}

// makeCertificate borrows the one that the standard library has for tests.
func (s *Server) makeCertificate() {
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	must(s.t, err)
	s.write("data/server.key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	certificate := &pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}
	s.write("data/server.crt", string(pem.EncodeToMemory(certificate)))
	s.CAFile = filepath.Join(s.dir, "data", "server.crt")
	s.roots = x509.NewCertPool()
	s.roots.AddCert(lender.Certificate())
}

func (s *Server) start() {
	stop := keychaintest.Start(s.t, dbtest.Command(s.t, s.dir, s.program, "-D", "data"))
	s.stop = func() {
		stop()
		keychaintest.Eventually(s.t, "PostgreSQL's end", func() bool {
			conn, err := s.dial(context.Background())
			return err != nil || conn.Close() != nil
		})
	}
	s.t.Cleanup(s.stop)
	keychaintest.Eventually(s.t, "PostgreSQL", func() bool {
		conn, err := postgres.LogIn(context.Background(), s.Login(Superuser, "postgres"), nil)
		return err == nil && conn.Close(context.Background()) == nil
	})
}

// Restart kills the server, as a crash would, and starts it again on the same port.
func (s *Server) Restart() {
	s.stop()
	must(s.t, os.Remove(filepath.Join(s.dir, "data", "postmaster.pid")))
	s.start()
}

// Address is the server's host and port.
func (s *Server) Address() string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(s.Port)) }

// URL has the password in it.
func (s *Server) URL(user, database string) string {
	u := url.URL{Scheme: "postgres", User: url.UserPassword(user, Password), Host: s.Address(), Path: "/" + database}
	return u.String()
}

// Keys is the kind's part of a preset's file, with kindtest's secret.
func (s *Server) Keys(user, database string) string {
	return presetKeys(s.Port, user, database)
}

func presetKeys(port int, user, database string) string {
	return fmt.Sprintf("type = 'postgres'\nhost = '127.0.0.1'\nport = %d\nuser = %q\ndatabase = %q\nsecret = %q\n",
		port, user, database, kindtest.SecretName)
}

type unguarded struct{ net.Conn }

func (c unguarded) Abort(stop func()) {
	defer c.Close()
	stop()
}

func (s *Server) dial(ctx context.Context) (kind.KeptConn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.Address())
	return unguarded{conn}, err
}

// Login goes straight to the server, with no broker.
func (s *Server) Login(user, database string) db.Login {
	login := db.Login{Dial: s.dial, User: user, Password: Password, Database: database}
	if s.roots != nil {
		login.TLS = &tls.Config{RootCAs: s.roots, ServerName: "127.0.0.1", MinVersion: tls.VersionTLS12}
	}
	return login
}

// Connect returns a direct connection, for the length of the test.
func (s *Server) Connect(t testing.TB, user, database string) *pgconn.PgConn {
	t.Helper()
	conn, err := postgres.LogIn(t.Context(), s.Login(user, database), nil)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

// Exec runs statements as the superuser, and returns the first value of the last, if it has one.
func (s *Server) Exec(t testing.TB, database, sql string) string {
	t.Helper()
	conn := s.Connect(t, Superuser, database)
	defer conn.Close(t.Context())
	results, err := conn.Exec(t.Context(), sql).ReadAll()
	must(t, err)
	if len(results) == 0 || len(results[len(results)-1].Rows) == 0 {
		return ""
	}
	return string(results[len(results)-1].Rows[0][0])
}

// NewDatabase makes a database and an ordinary account that owns it, both of the name that it returns. It runs setup
// as that account.
func (s *Server) NewDatabase(t testing.TB, setup string) (name string) {
	t.Helper()
	name = fmt.Sprintf("app%d", s.databases.Add(1))
	s.Exec(t, "postgres", fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD '%s'", name, Password))
	s.Exec(t, "postgres", fmt.Sprintf("CREATE DATABASE %s OWNER %[1]s", name))
	s.Exec(t, name, "SET ROLE "+name+"; "+setup)
	return name
}
