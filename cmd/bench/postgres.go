package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/warden/warden/broker/kind/postgres/postgrestest"
	"github.com/warden/warden/keychain/keychaintest"
)

// ordersTable has rows of about 200 bytes, with the types that an application's tables have.
const ordersTable = `CREATE TABLE orders (id bigint PRIMARY KEY, reference uuid, email text, status text,
		total numeric(12,2), is_paid boolean, placed_at timestamptz, note text, details jsonb);
	INSERT INTO orders SELECT i, md5(i::text)::uuid, 'customer' || i || '@example.com',
		(ARRAY['new', 'packed', 'shipped'])[i % 3 + 1], i * 1.37, i % 2 = 0,
		timestamptz '2025-01-01 00:00Z' + i * interval '61.5 minutes',
		CASE WHEN i % 4 > 0 THEN 'Leave the parcel with the neighbour at number ' || i END,
		jsonb_build_object('items', i % 7, 'coupon', 'SPRING' || i % 50)
	FROM generate_series(1, 10000) i;
	ANALYZE orders`

const ordersQuery = "SELECT * FROM orders WHERE id <= $1 ORDER BY id"

// rowCounts are the results that are timed, each with its number of calls in a round.
var rowCounts = []struct {
	name        string
	rows, calls int
}{
	{"1 row", 1, 300},
	{"1,000 rows", 1000, 40},
}

// benchPostgres times db_query, and a program's session, beside pgconn on a kept connection to the same server.
func (r *rig) benchPostgres() {
	test := asTest{rig: r}
	server := postgrestest.Start(test, postgrestest.Options{})
	owner := server.NewDatabase(test, ordersTable)
	url := server.URL(owner, owner) + "?sslmode=disable"
	u := r.newPostgresUser(server.Port, owner)

	direct := r.connectToPostgres(url)
	warden := r.connect(u.warden("mcp"))
	defer warden.close()
	r.row("db_query, ms", "pgconn", "warden", "ratio")
	for _, count := range rowCounts {
		params := fmt.Sprintf(`{"name":"db_query","arguments":{"preset":"shop","query":%q,"params":[%d]}}`,
			ordersQuery, count.rows)
		millis := r.inTurns(
			timed(count.calls, r.querying(direct, count.rows)),
			timed(count.calls, warden.call(params, r.ordersAsJSON(r.readOrders(direct, count.rows)))),
		)
		r.row(count.name, millis[0], millis[1], millis[1]/millis[0])
	}
	r.endTable()
	r.benchSessions(u, url)
}

// newPostgresUser has the preset "shop", and approves every question.
func (r *rig) newPostgresUser(port int, owner string) user {
	u := r.newUser(keychaintest.NoBus)
	u.runWarden("init", "--store", "file")
	addSecret := u.warden("secret", "add", "shop")
	addSecret.Stdin = strings.NewReader(postgrestest.Password)
	u.run(addSecret)
	u.runWarden("preset", "add", "shop", "--type", "postgres", "--secret", "shop",
		"--host", "127.0.0.1", "--port", strconv.Itoa(port), "--user", owner, "--database", owner,
		"--allow-sessions", "--url-env", "DATABASE_URL",
		"--approval", "auto", "--confirm-auto", "--max-response-bytes", "20000000")
	u.runWarden("config", "set", "approval.command", "true")
	return u
}

// benchSessions runs one client program directly, and under `warden run`.
func (r *rig) benchSessions(u user, url string) {
	project := filepath.Join(u.folder, "project")
	r.must(os.Mkdir(project, 0o700))
	program := filepath.Join(project, "client")
	r.copySelf(program)
	directCommand := exec.Command(program, "-postgres-client")
	directCommand.Env = []string{"DATABASE_URL=" + url}
	direct := r.startProxyClient(directCommand)
	sandboxed := r.startProxyClient(u.warden("run", "--workdir", project, program, "-postgres-client"))

	r.row("a session under warden run, ms", "pgconn", "warden", "ratio")
	for _, count := range rowCounts {
		millis := r.inTurns(direct.timed(count.calls, count.rows), sandboxed.timed(count.calls, count.rows))
		r.row(count.name, millis[0], millis[1], millis[1]/millis[0])
	}
}

// serveAsPostgresClient answers each line "CALLS ROWS" on stdin with the median time of that many queries.
func (r *rig) serveAsPostgresClient() {
	conn := r.connectToPostgres(os.Getenv("DATABASE_URL"))
	for {
		var calls, rows int
		if _, err := fmt.Scanln(&calls, &rows); err != nil {
			return
		}
		fmt.Println(medianMillis(calls, r.querying(conn, rows)))
	}
}

func (r *rig) connectToPostgres(url string) *pgconn.PgConn {
	if url == "" { // pgconn would go to this machine's own server.
		r.Fatal("the client was given no DATABASE_URL")
	}
	conn, err := pgconn.Connect(context.Background(), url)
	r.must(err)
	r.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

// readOrders returns a copy of each value, as text. The statement is parsed and planned each time, as an agent's is.
func (r *rig) readOrders(conn *pgconn.PgConn, count int) [][][]byte {
	params := [][]byte{[]byte(strconv.Itoa(count))}
	result := conn.ExecParams(context.Background(), ordersQuery, params, nil, nil, nil).Read()
	r.must(result.Err)
	return result.Rows
}

// querying times readOrders.
func (r *rig) querying(conn *pgconn.PgConn, count int) contender {
	return func() func() {
		rows := r.readOrders(conn, count)
		return func() {
			if len(rows) != count || string(rows[count-1][2]) != fmt.Sprintf("customer%d@example.com", count) {
				r.Fatalf("a wrong result of %d rows", len(rows))
			}
		}
	}
}

// ordersAsJSON returns what db_query's result must end with.
func (r *rig) ordersAsJSON(rows [][][]byte) string {
	var lines []string
	for _, row := range rows {
		var note any
		if row[7] != nil {
			note = string(row[7])
		}
		line, err := json.Marshal([]any{
			json.RawMessage(row[0]), string(row[1]), string(row[2]), string(row[3]), string(row[4]),
			string(row[5]) == "t", string(row[6]), note, json.RawMessage(row[8]),
		})
		r.must(err)
		lines = append(lines, string(line))
	}
	return "[\n" + strings.Join(lines, ",\n") + "]}"
}

// asTest lets postgrestest run its server for a rig. It has only the methods that this takes.
type asTest struct {
	*rig
	otherMethods
}

type otherMethods struct{ testing.TB }

func (asTest) Context() context.Context { return context.Background() }

func (t asTest) TempDir() string {
	dir, err := os.MkdirTemp(t.dir, "server")
	t.must(err)
	return dir
}
