//go:build linux

package main

import (
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/warden/warden/broker/kind/db/dbtest"
	"github.com/warden/warden/broker/kind/postgres/postgrestest"
)

const ordersTable = "CREATE TABLE orders (id int PRIMARY KEY, note text); " +
	"INSERT INTO orders SELECT n, 'note ' || n FROM generate_series(1, 500) n"

// A dbWorld has an empty store, and a database of its own on a real server.
type dbWorld struct {
	*world
	postgres *postgrestest.Server
	database string
}

func newDBWorld(t *testing.T, server *postgrestest.Server) *dbWorld {
	w := &dbWorld{world: bareWorld(t), postgres: server}
	w.database = server.NewDatabase(t, ordersTable)
	w.ok("init", "--store", "file")
	return w
}

func (w *dbWorld) url() string { return w.postgres.URL(w.database, w.database) }

func addingDB(more ...string) []string {
	usual := []string{"preset", "add", "db", "--from-url", "DATABASE_URL", "--approval", "auto", "--confirm-auto"}
	return append(usual, more...)
}

func (w *dbWorld) add(url string, more ...string) string {
	w.Helper()
	w.pipe(url, "secret", "add", "DATABASE_URL")
	return w.ok(addingDB(more...)...)
}

func querying(arguments string, more ...string) []string {
	return append([]string{"call", "db", "db_query", arguments}, more...)
}

// keepQuestions has each question written to the file "asked", and answered with an exit status.
func (w *dbWorld) keepQuestions(status string) { w.approveBy("cat >>asked; exit " + status) }

func TestADatabaseFromItsURL(t *testing.T) {
	t.Parallel()
	server := postgrestest.Start(t, postgrestest.Options{})
	for name, test := range map[string]func(*dbWorld){
		"a day's work":     dbWorkingDay,
		"named queries":    dbNamedQueries,
		"a superuser":      dbSuperuser,
		"a late promotion": dbPromotion,
		"rotation":         dbRotation,
		"a wrong password": dbWrongPassword,
		"environments":     dbEnvironments,
		"a weak password":  dbWeakPassword,
		"faults":           dbFaults,
	} {
		t.Run(name, func(t *testing.T) { test(newDBWorld(t, server)) })
	}
}

func dbWorkingDay(w *dbWorld) {
	expect(w, w.add(w.url()+"?schema=public", "--allow-write", "--max-response-bytes", "2000"), "is not privileged")
	expect(w, w.ok("preset", "list"), `db +\w+ +auto +DATABASE_URL +postgres://app\d+@127\.0\.0\.1:\d+/app`)
	expect(w, w.ok("call", "db", "db_schema", "{}"), "orders")
	expect(w, w.ok(querying(`{"query":"SELECT note, 'private' FROM orders WHERE id = $1","params":[41]}`)...),
		`SELECT: 1 row`, `\["note 41","private"\]`)
	expect(w, w.fails(querying(`{"query":"SELECT 'private'::int"}`)...), "SELECT failed", "invalid input")
	expect(w, w.fails(querying(`{"query":"SELECT * FROM orders FOR UPDATE"}`)...), "repeat the call with write: true")

	w.keepQuestions("0")
	const update = `{"query":"UPDATE orders SET note = $1 WHERE id < 3","params":["private"],"write":true}`
	expect(w, w.ok(querying(update)...), "2 rows changed")
	expect(w, w.read("asked"), `UPDATE orders SET note = \$1 WHERE id`, `1=\\"private\\"`, "more than 100 rows")
	expect(w, w.fails(querying(`{"query":"DELETE FROM orders","write":true}`)...), "rolled back")
	expect(w, w.ok(querying(`{"query":"DELETE FROM orders -- none\nWHERE false","write":true}`)...), "0 rows changed")
	expect(w, w.read("asked"), `"body_readable":"DELETE FROM orders -- none\\nWHERE false"`, "It has 2 lines")
	expect(w, w.ok("audit", "--json"), `"rows":1\b`, `"rows_changed":2`, `"code":"statement_failed"`,
		`"method":"UPDATE","path":"statement \w{12}"`, "!private", "!"+regexp.QuoteMeta(postgrestest.Password))

	s := w.serve()
	first := s.tool("db_query", `{"preset":"db","query":"SELECT * FROM orders ORDER BY id"}`)
	readOn := regexp.MustCompile(`no new request: (\{.*?\})`).FindStringSubmatch(first)
	if readOn == nil {
		w.Fatal(first)
	}
	expect(w, s.tool("db_query", readOn[1]), `\[200,"note 200"\]`)
}

func dbNamedQueries(w *dbWorld) {
	w.add(w.url(), "--allow-write", "--named-only")
	adding := func(name, template string, more ...string) []string {
		usual := []string{"preset", "add-query", "db", name, "--template", template, "--param-types", "int"}
		return append(usual, more...)
	}
	w.ok(adding("order", "SELECT note FROM orders WHERE id = $1", "--readonly", "--description", "One order")...)
	trim := adding("trim", "DELETE FROM orders WHERE id <= $1", "--approval", "auto", "--max-affected", "2")
	expect(w, w.exit(2, "", trim...), "--confirm-auto")
	w.ok(append(trim, "--confirm-auto")...)
	before := w.read("presets/db.toml")
	expect(w, w.fails(adding("order", "SELECT $1", "--readonly")...), "has a query order already")
	expect(w, w.fails(adding("sly", "DELETE FROM orders WHERE id = $1", "--readonly")...), "not a read")
	expect(w, w.fails("preset", "add-query", "db", "bare", "--template", "SELECT $1", "--readonly"),
		"--param-types: must have one type for each parameter")
	if w.read("presets/db.toml") != before {
		w.Error("a refused query changed the file")
	}

	expect(w, w.serve().tool("list_presets", "{}"), `"name":"order","description":"One order"`, "!DATABASE_URL")
	expect(w, w.ok(querying(`{"query_name":"order","params":["7"]}`)...), "note 7")
	expect(w, w.fails(querying(`{"query":"SELECT 1"}`)...), "only its named queries")
	expect(w, w.fails(querying(`{"query_name":"trim","params":[3],"write":true}`)...), "rolled back")
	expect(w, w.ok(querying(`{"query_name":"trim","params":[2],"write":true}`)...), "2 rows changed")
	expect(w, w.ok("audit"), `DELETE trim \(rows changed: 2\)`)
}

func dbSuperuser(w *dbWorld) {
	expect(w, w.add(w.postgres.URL(postgrestest.Superuser, w.database)), "is privileged: .*superuser",
		`CREATE ROLE .* PASSWORD '\w{26}'`)
	expect(w, w.serve().tool("list_presets", "{}"), "each free-form query asks")
	expect(w, w.fails(querying(`{"query":"SELECT 1"}`)...), "approval_pending", "CREATE ROLE .* PASSWORD <a new")
	w.keepQuestions("1")
	w.ok("preset", "add-query", "db", "count", "--template", "SELECT count(*) FROM orders", "--readonly")
	w.ok("preset", "add-query", "db", "lock", "--template", "SELECT * FROM orders FOR UPDATE", "--readonly")
	expect(w, w.ok("call", "db", "db_schema", "{}"), "orders")
	expect(w, w.ok(querying(`{"query_name":"count"}`)...), "500")
	expect(w, w.fails(querying(`{"query_name":"lock"}`)...), "read-only")
	expect(w, w.fails(querying(`{"query":"SELECT 1"}`)...), "approval_denied", "CREATE ROLE")
	if count := strings.Count(w.read("asked"), "The account is privileged"); count != 1 {
		w.Errorf("asked %d times", count)
	}
}

func dbPromotion(w *dbWorld) {
	w.add(w.url())
	w.postgres.Exec(w, "postgres", "ALTER ROLE "+w.database+" SUPERUSER")
	w.keepQuestions("0")
	w.ok(querying(`{"query":"SELECT 1"}`)...)
	expect(w, w.read("asked"), "The account is privileged")
	w.ok("preset", "trust", "db")
	expect(w, w.read("presets/db.toml"), "privileged = true")
}

func dbRotation(w *dbWorld) {
	w.postgres.Exec(w, w.database, "CREATE SCHEMA \"Tenant\" AUTHORIZATION "+w.database)
	w.add(w.url() + "?schema=Tenant")
	expect(w, w.ok(querying(`{"query":"SELECT current_schema()"}`)...), `"Tenant"`)
	w.pipe(strings.Replace(w.url(), "@", "wrong@", 1), "secret", "rotate", "DATABASE_URL")
	expect(w, w.fails(querying(`{"query":"SELECT 1"}`)...), "upstream_failed: .*refused the login: 28P01")
	for part, url := range map[string]string{
		"host": strings.Replace(w.url(), "127.0.0.1", "localhost", 1),
		"user": w.postgres.URL(postgrestest.Superuser, w.database),
	} {
		w.pipe(url, "secret", "rotate", "DATABASE_URL")
		expect(w, w.fails(querying(`{"query":"SELECT 1"}`)...), "secret_unavailable")
		expect(w, w.ok("audit"), "its "+part+" is not the preset's")
	}
}

func dbWrongPassword(w *dbWorld) {
	const selecting = `{"preset":"db","query":"SELECT 1"}`
	setPassword := func(password string) {
		w.postgres.Exec(w, "postgres", fmt.Sprintf("ALTER ROLE %s PASSWORD '%s'", w.database, password))
	}
	w.add(w.url())
	s := w.serve()
	setPassword("another")
	expect(w, s.tool("db_query", selecting), "28P01")
	// The server would take it now, so only a login that is not tried can fail.
	setPassword(postgrestest.Password)
	expect(w, s.tool("db_query", selecting), "28P01")

	setPassword("the-next-one")
	w.pipe(fmt.Sprintf("postgres://%s:the-next-one@%s/%[1]s", w.database, w.postgres.Address()),
		"secret", "rotate", "DATABASE_URL")
	expect(w, s.tool("db_query", selecting), "SELECT: 1 row")
}

func dbEnvironments(w *dbWorld) {
	w.pipe(w.postgres.URL(postgrestest.Superuser, "postgres"), "secret", "add", "DATABASE_URL", "--env", "dev")
	w.pipe(strings.Replace(w.url(), "127.0.0.1", "localhost", 1), "secret", "add", "DATABASE_URL", "--env", "prod")
	expect(w, w.fails(addingDB("--tls", "off")...), "--env-tls")
	w.ok(addingDB("--env-allow-write", "dev=true")...)
	w.keepQuestions("0")
	const who = `{"query":"SELECT current_user"}`
	expect(w, w.ok(querying(who, "--env", "prod")...), `"`+w.database+`"`)
	expect(w, w.ok(querying(who, "--env", "dev")...), `"admin"`)
	expect(w, w.read("asked"), `"dev"`, `!"prod"`)
	expect(w, w.fails(querying(`{"query":"DELETE FROM orders","write":true}`, "--env", "prod")...), "only reads")
}

func dbWeakPassword(w *dbWorld) {
	w.postgres.Exec(w, "postgres", "ALTER ROLE "+w.database+" PASSWORD 'postgres'")
	url := fmt.Sprintf("postgresql://%s:postgres@%s/%[1]s", w.database, w.postgres.Address())
	expect(w, w.add(url), "masked only within a URL")
	expect(w, w.ok(querying(`{"query":"SELECT 'postgres', '`+url+`'"}`)...),
		`\["postgres","postgresql://\[redacted\]127`)
}

func dbFaults(w *dbWorld) {
	expect(w, w.fails(addingDB()...), "warden secret add DATABASE_URL")
	expect(w, w.fails("preset", "add", "db", "--from-url", "postgres://app:hush@db"), "not the URL itself", "!hush")
	w.pipe("mongodb://app:hushhush@localhost/shop", "secret", "add", "DATABASE_URL")
	expect(w, w.fails(addingDB()...), "must hold a URL that starts with postgres://", "!hush")
	w.pipe(w.url(), "secret", "rotate", "DATABASE_URL")
	expect(w, w.fails(addingDB("--hidden-fields", "ssn")...), "--hidden-fields: cannot hide a column")
	expect(w, w.fails(addingDB("--user", "other")...), "--user: the URL in secret DATABASE_URL names another")
	expect(w, w.fails(addingDB("--tls", "verify")...), "--tls off")
	expect(w, w.ok("preset", "list"), "No presets")

	w.pipe("hushhush-hushhush", "secret", "add", "password")
	expect(w, w.ok("preset", "add", "down", "--type", "postgres", "--host", "127.0.0.1", "--user", "app",
		"--port", fmt.Sprint(dbtest.FreePort(w)), "--secret", "password"), "could not log in")
}

func TestADatabasesCertificate(t *testing.T) {
	t.Parallel()
	w := &dbWorld{world: sequentialWorld(t), postgres: postgrestest.Start(t, postgrestest.Options{TLS: true})}
	w.database = w.postgres.NewDatabase(t, "")
	w.ok("init", "--store", "file")
	certificate, _ := pem.Decode([]byte(w.readPath(w.postgres.CAFile)))
	fingerprint := fmt.Sprintf("%x", sha256.Sum256(certificate.Bytes))
	another := strings.Repeat("0", len(fingerprint))
	selecting := querying(`{"query":"SELECT 1"}`)

	w.pipe(w.url()+"?sslmode=require", "secret", "add", "DATABASE_URL")
	expect(w, w.fails(addingDB()...), "cannot be verified", fingerprint, "give it with --fingerprint")
	expect(w, w.fails(addingDB("--fingerprint", another)...), "another machine")
	w.onTerminal(addingDB()...).reply("Accept this certificate", "y\n").ends(0)
	w.ok(selecting...)

	w.write("presets/db.toml", strings.Replace(w.read("presets/db.toml"), fingerprint, another, 1))
	w.ok("confirm", "--yes")
	expect(w, w.fails(selecting...), "host_key_changed")
	expect(w, w.fails("preset", "trust", "db"), another, fingerprint)
	w.ok("preset", "trust", "db", "--fingerprint", fingerprint)
	w.ok(selecting...)

	w.ok("preset", "remove", "db")
	w.ok("config", "set", "ca_file", w.postgres.CAFile)
	expect(w, w.ok(addingDB()...), "Logged in", "!certificate")
	w.ok(selecting...)
}
