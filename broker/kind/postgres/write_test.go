//go:build linux

package postgres_test

import (
	"testing"

	"github.com/warden/warden/broker/kind/db"
	"github.com/warden/warden/broker/kind/postgres"
)

func testWrites(tr *trial) {
	tr.owner(`CREATE FUNCTION touch() RETURNS void LANGUAGE sql AS $$UPDATE t SET note = 'new'$$;
		CREATE PROCEDURE touch_all() LANGUAGE sql AS $$UPDATE t SET note = 'new'$$;
		CREATE PROCEDURE commits() LANGUAGE plpgsql AS $$BEGIN DELETE FROM t; COMMIT; END$$;
		CREATE FUNCTION on_row() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN PERFORM touch(); RETURN NULL; END$$;
		CREATE TABLE late (id int); CREATE CONSTRAINT TRIGGER late AFTER INSERT ON late
			DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION on_row();
		CREATE TABLE parent (id int PRIMARY KEY); INSERT INTO parent VALUES (1);
		ALTER TABLE t ADD parent int DEFAULT 1 REFERENCES parent ON DELETE CASCADE`)
	const five, six = "changed 5 rows, and max_affected is 4", "changed 6 rows, and max_affected is 4"
	for sql, want := range map[string]string{
		"DELETE FROM t": five,
		"WITH d AS (DELETE FROM t RETURNING id) SELECT count(*) FROM d": five,
		"MERGE INTO t USING parent ON true WHEN MATCHED THEN DELETE":    five,

		"DO $$BEGIN DELETE FROM t; END$$":         five,
		"EXPLAIN ANALYZE DELETE FROM t":           five,
		"CALL touch_all()":                        five,
		"SELECT touch()":                          five,
		"DELETE FROM parent":                      six,
		"INSERT INTO late VALUES (1)":             six,
		"DO $$BEGIN TRUNCATE t; END$$":            "emptied, rewrote or dropped",
		"DO $$BEGIN DROP TABLE t; END$$":          "emptied, rewrote or dropped",
		"DO $$BEGIN DELETE FROM t; COMMIT; END$$": "invalid transaction termination",
		"CALL commits()":                          "invalid transaction termination",
		"DELETE FROM t WHERE id = 1; COMMIT":      "multiple commands",
		"INSERT INTO t VALUES (6), (1)":           "DETAIL: Key (id)=(1) already exists",
		"BEGIN":                                   "transaction of its own",
		"COPY t FROM STDIN":                       "COPY is not supported",
	} {
		text, _ := tr.write(sql, 4)
		tr.expect(text, want)
	}
	tr.expectUnchanged()
	for range 3 { // The server's counts still have the writes before.
		text, affected := tr.write("UPDATE t SET note = repeat(md5(id::text), 9000) WHERE id < 5 RETURNING id", 4)
		if affected != 4 {
			tr.Errorf("%d rows changed: %s", affected, text)
		}
		tr.expect(text, `{"columns":["id"],"rows":[[`)
	}
	tr.expect(tr.admin("SELECT count(*) FROM t WHERE note <> 'old'"), "4")

	tr.admin("ALTER ROLE " + tr.name + " SET track_counts = off")
	text, _ := tr.as(tr.name).write("SELECT touch()", 4)
	tr.expect(text, "track_counts off")
}

func testUncountedWrites(tr *trial) {
	for _, sql := range []string{
		"CREATE TABLE made (id int)", "CREATE INDEX CONCURRENTLY i ON t (note)", "VACUUM t",
		"ALTER TABLE t ALTER id TYPE bigint", "TRUNCATE t", "DROP TABLE made",
	} {
		if text, affected := tr.write(sql, 0); text != "" || affected != -1 {
			tr.Errorf("%s changed %d rows: %s", sql, affected, text)
		}
	}
	tr.expect(tr.admin("SELECT concat(count(*), to_regclass('made'), to_regclass('i')) FROM t"), "0i")
}

func TestThePromptSaysWhatIsNotRolledBack(t *testing.T) {
	t.Parallel()
	for sql, warns := range map[string]bool{
		"truncate t": true, "/**/DROP TABLE t": true, "ALTER SEQUENCE s RESTART": true, "SELECT setval('s', 1)": true,
		"VACUUM": true, "create unique index -- x\n concurrently i on t (a)": true, "CREATE DATABASE d": true,
		"DELETE FROM t": false, "CREATE INDEX concurrently_made ON t (a)": false, "CREATE TABLE database ()": false,
	} {
		checked, refusal := postgres.Engine.Check(db.Statement{Text: sql, Write: true})
		if refusal != nil || (checked.Irreversible != "") != warns {
			t.Errorf("%s: %+v, %v", sql, checked, refusal)
		}
	}
}
