//go:build linux

package postgres_test

import (
	"strings"

	"github.com/warden/warden/broker/kind/postgres"
	"github.com/warden/warden/broker/kind/postgres/postgrestest"
)

func testFormsOfReads(tr *trial) {
	for sql, want := range map[string]string{
		"select 1 a, 2 a;": `{"columns":["a","a"],"rows":[[1,2]]}`,
		"-- why\r\n/* a /* nested */ one */ SELECT 7; -- end": "[[7]]",
		"(SELECT 1) UNION ALL (SELECT 2)":                     "[[1],[2]]",
		"WITH a AS (SELECT 3) TABLE a":                        "[[3]]",
		"VALUES (1, 'a')":                                     `[[1,"a"]]`,
		"TABLE t":                                             `[5,"old"]]`,
		"SELECT FROM t WHERE id = 1":                          `{"columns":[],"rows":[[]]}`,
		"SELECT id FROM t WHERE false":                        `{"columns":["id"],"rows":[]}`,
		"SHOW transaction_read_only;":                         `[["on"]]`,
		"EXPLAIN DELETE FROM t":                               "Delete on t",
		"EXPLAIN (ANALYZE, FORMAT JSON) TABLE t":              `"Actual Rows":5`,
		"SELECT 1/0":                                          "22012: division by zero",
		"SHOW nothing":                                        "42704",
		"SELECT nte FROM t":                                   "HINT: Perhaps you meant",
		"SELECT $1":                                           "supplies 0 parameters",
		"/* SELECT 1":                                         "does not start as",
	} {
		tr.expect(tr.read(sql), want)
	}
}

func testEscapes(tr *trial) {
	tr.owner(`CREATE FUNCTION wipe() RETURNS void SECURITY DEFINER LANGUAGE sql AS 'DELETE FROM t'`)
	for sql, want := range map[string]string{
		"SELECT 1; COMMIT; DELETE FROM t":                 "multiple commands",
		"SHOW all; COMMIT; DELETE FROM t":                 "multiple commands",
		"COMMIT; DELETE FROM t":                           "transaction of its own",
		"DELETE FROM t":                                   "needs write: true",
		"DO $$BEGIN DELETE FROM t; END$$":                 "needs write: true",
		"SET ROLE NONE":                                   "no effect",
		"COPY t TO PROGRAM 'true'":                        "COPY is not supported",
		"SELECT * INTO made FROM t":                       "INTO is not allowed",
		"WITH d AS (DELETE FROM t RETURNING id) TABLE d":  "25006: cannot change data",
		"WITH a AS (SELECT) DELETE FROM t":                "syntax error",
		"EXPLAIN ANALYZE DELETE FROM t":                   "read-only transaction",
		"SELECT wipe()":                                   "read-only transaction",
		"SELECT * FROM t FOR UPDATE":                      "read-only transaction",
		"SELECT pg_read_file('PG_VERSION')":               "permission denied",
		"SELECT set_config('role', 'admin', true)":        "permission denied",
		"SELECT pg_create_physical_replication_slot('s')": "42501",

		"SELECT set_config('transaction_read_only', 'off', true)": "2",
	} {
		tr.expect(tr.read(sql), want)
	}
	// One version or another runs these, and only the rollback undoes them.
	tr.read("SELECT set_config('transaction_read_only', NULL, true), wipe()")
	tr.read("EXPLAIN ANALYZE CREATE TABLE made AS TABLE t")
	tr.read("SELECT lo_create(0)")
	tr.expectUnchanged()
	tr.expect(tr.admin("SELECT count(*) = 0 AND to_regclass('made') IS NULL FROM pg_largeobject_metadata"), "t")
}

func testSequences(tr *trial) {
	tr.owner("CREATE SEQUENCE s")
	want := "cannot be reset"
	if tr.isOld {
		want = "privileged: allowed to change a sequence"
	}
	tr.expect(tr.read("SELECT set_config('transaction_read_only', NULL, true), setval('s', 99)"), want)
	tr.expect(tr.approved("SELECT nextval('s')"), "read-only transaction")
	tr.expect(tr.admin("SELECT last_value || ' ' || is_called FROM s"), "1 false")
}

func testNothingIsLeftBehind(tr *trial) {
	listener := tr.server.Connect(tr, tr.name, tr.name)
	if _, err := listener.Exec(tr.Context(), "LISTEN news").ReadAll(); err != nil {
		tr.Fatal(err)
	}
	process := tr.read("SELECT pg_backend_pid()")
	const state = `SELECT current_setting('search_path'), to_regclass('pg_temp.left'),
		(SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()),
		(SELECT count(*) FROM pg_prepared_statements WHERE from_sql), pg_notification_queue_usage()`
	clean := tr.read(state)
	tr.expect(clean, "null,0,0,0]")
	const litter = "SELECT pg_advisory_lock(1), set_config('search_path', 'x', false), pg_notify('news', 'x')"
	tr.read(litter)
	tr.expect(tr.read(state), clean)
	tr.read(litter + ", 1/(id-2) FROM public.t")
	tr.expect(tr.read(state), clean)
	tr.write("DO $$BEGIN PERFORM pg_advisory_lock(1); CREATE TEMP TABLE \"left\"(); SET search_path = x; "+
		"PREPARE p AS SELECT; END$$", 0)
	tr.expect(tr.read(state), clean)
	tr.write("DO $$BEGIN PERFORM pg_advisory_lock(1); RAISE 'no'; END$$", 0)
	tr.expect(tr.read(state), clean)
	tr.expect(tr.read("SELECT pg_backend_pid()"), process)

	// A connection on which a function has replaced the guard is given up.
	tr.owner(`CREATE FUNCTION swap() RETURNS void LANGUAGE plpgsql AS
		$$BEGIN DEALLOCATE warden_guard; PREPARE warden_guard AS SELECT; END$$`)
	tr.expect(tr.read("SELECT swap()"), `[[""]]`)
	tr.expect(tr.read(state), clean)
}

func testPrivileges(tr *trial) {
	tr.admin("CREATE EXTENSION dblink; REVOKE ALL ON ALL FUNCTIONS IN SCHEMA public FROM PUBLIC; " +
		"CREATE ROLE via_" + tr.name + "; ALTER ROLE " + tr.name + " NOINHERIT")
	tr.admin("GRANT via_" + tr.name + " TO " + tr.name)
	type right struct {
		give, take, named string
		isOfMachine       bool
	}
	granted := func(what, named string, isOfMachine bool) right {
		return right{"GRANT " + what + " TO WHO", "REVOKE " + what + " FROM WHO", named, isOfMachine}
	}
	rights := []right{
		{"ALTER ROLE WHO SUPERUSER", "ALTER ROLE WHO NOSUPERUSER", "a superuser", true},
		{"ALTER ROLE WHO REPLICATION", "ALTER ROLE WHO NOREPLICATION", "allowed to replicate", true},
		granted("pg_execute_server_program", "a member of pg_execute_server_program", true),
		granted("pg_read_server_files", "a member of pg_read_server_files", true),
		granted("pg_write_server_files", "a member of pg_write_server_files", true),
		granted("EXECUTE ON FUNCTION pg_read_file(text)", "allowed to call pg_read_file", true),
		granted("EXECUTE ON FUNCTION lo_export", "allowed to call lo_export", true),
		granted("EXECUTE ON FUNCTION pg_reload_conf", "allowed to call pg_reload_conf", false),
		granted("EXECUTE ON FUNCTION dblink_exec(text, text)", "allowed to call dblink_exec", false),
		granted("pg_signal_backend", "a member of pg_signal_backend", false),
		granted("pg_read_all_data", "allowed to read password verifiers", false),
		granted("SELECT ON pg_shadow", "allowed to read password verifiers", false),
	}
	if tr.isOld {
		rights = append(rights,
			right{"ALTER ROLE WHO CREATEROLE", "ALTER ROLE WHO NOCREATEROLE", "allowed to create", true})
	}
	direct := tr.server.Connect(tr, tr.name, tr.name)
	admin := tr.server.Connect(tr, postgrestest.Superuser, tr.name)
	change := func(sql, who string) {
		if _, err := admin.Exec(tr.Context(), strings.Replace(sql, "WHO", who, 1)).ReadAll(); err != nil {
			tr.Fatal(err)
		}
	}
	process := tr.read("SELECT pg_backend_pid()")
	for _, who := range []string{tr.name, "via_" + tr.name} {
		for _, r := range rights {
			change(r.give, who)
			// If this ran, the connection would end.
			tr.expect(tr.read("SELECT pg_terminate_backend(pg_backend_pid())"), "privileged: "+r.named)
			named, err := postgres.MachinePrivilege(tr.Context(), direct)
			if err != nil || (named != "") != r.isOfMachine {
				tr.Errorf("after %s, MachinePrivilege gave %q and %v", r.give, named, err)
			}
			change(r.take, who)
			tr.expect(tr.read("SELECT pg_backend_pid()"), process)
		}
	}
}

func testSuperuser(tr *trial) {
	super := tr.as(postgrestest.Superuser)
	tr.expect(super.read("TABLE t"), "privileged: a superuser")
	tr.expect(super.approved("TABLE t"), `[1,"old"]`)
	tr.expect(super.approved("EXPLAIN ANALYZE DELETE FROM t"), "read-only transaction")
	const verifier = "FROM pg_authid WHERE rolname = session_user"
	tr.expect(super.approved("SELECT rolpassword "+verifier), `[["[redacted password verifier]"]]`)
	tr.expect(super.approved("SELECT rolpassword::int "+verifier), `"[redacted password verifier]"`)
	tr.expect(super.approved("SELECT 'md5' || md5('"+postgrestest.Password+"' || session_user)"), "[redacted")
}

func testAdvisedAccount(tr *trial) {
	tr.admin(postgres.Engine.ReadOnlyAccount(tr.name, "'"+postgrestest.Password+"'"))
	tr.admin("CREATE TABLE later (id serial)")
	reader := tr.as("warden_reader")
	tr.expect(reader.read("SELECT count(*) FROM t, later"), "[[0]]")
	tr.expect(reader.read("TABLE pg_authid"), "permission denied")
}
