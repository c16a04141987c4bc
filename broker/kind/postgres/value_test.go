//go:build linux

package postgres_test

import (
	"runtime"
	"strings"
	"testing"

	"github.com/warden/warden/broker/kind/db"
	"github.com/warden/warden/broker/kind/postgres/postgrestest"
	"github.com/warden/warden/keychain/keychaintest"
)

func testValues(tr *trial) {
	for _, setting := range []string{
		"DateStyle = 'German'", "IntervalStyle = sql_standard", "extra_float_digits = -10", "bytea_output = escape",
		"client_encoding = LATIN1", "TimeZone = 'Asia/Kolkata'",
	} {
		tr.admin("ALTER ROLE " + tr.name + " SET " + setting)
	}
	for sql, want := range map[string]string{
		"9007199254740991, -9007199254740993":          `9007199254740991,"-9007199254740993"`,
		"1.10, 'NaN'::numeric, 1e20 + 0.5":             `"1.10","NaN","100000000000000000000.5"`,
		"0.1::float8 + 0.2, 1e300::float8":             `0.30000000000000004,1e+300`,
		"'NaN'::real, '-Infinity'::float8":             `"NaN","-Infinity"`,
		"timestamptz '2024-02-29 23:00:00.000001+00'":  `"2024-03-01 04:30:00.000001+05:30"`,
		"date '2024-02-03', interval '1 month -2 day'": `"2024-02-03","1 mon -2 days"`,
		`NULL, '', 'null', true, E'é€\n"'`:             `null,"","null",true,"é€\n\""`,
		`'\x00ff'::bytea, ARRAY['\x01'::bytea]`:        `"\\x00ff",["\\x01"]`,
		"'{\"a\": 1.10,\n\"a\": 1e999}'::json":         `{"a":1.10,"a":1e999}`,
		`'[12345678901234567890]'::jsonb`:              `[12345678901234567890]`,
		"ARRAY[[1,NULL],[3,4]], '{}'::int[]":           `[[1,null],[3,4]],[]`,
		`ARRAY['NULL', NULL, '', 'a,"b\', '{x}']`:      `["NULL",null,"","a,\"b\\","{x}"]`,
		`ARRAY['{"a": [1]}'::jsonb], ARRAY[true]`:      `[{"a":[1]}],[true]`,
		"'[0:1]={1,2}'::int[], ROW(1, 'a b')":          `"[0:1]={1,2}","(1,\"a b\")"`,
	} {
		tr.expect(tr.read("SELECT "+sql), `"rows":[[`+want+`]]}`)
	}
	for _, change := range []string{
		"'extra_float_digits', '-5'", "'DateStyle', 'SQL'", "'bytea_output', 'escape'", "'client_encoding', 'LATIN1'",
	} {
		sql := "SELECT set_config(" + change + ", false), pi(), now(), 'a'::bytea"
		tr.expect(tr.read(sql), "would not be exact")
		tr.expect(tr.approved(sql), "would not be exact")
		text, _ := tr.write(sql, 0)
		tr.expect(text, "would not be exact")
	}
}

func testParameters(tr *trial) {
	text := func(s string) db.Param { return db.Param{Type: db.String, Text: s} }
	number := func(s string) db.Param { return db.Param{Type: db.Number, Text: s} }
	structure := func(s string) db.Param { return db.Param{Type: db.Structure, Text: s} }
	tr.expect(tr.read("SELECT note FROM t WHERE id = $1", number("2")), `[["old"]]`)
	tr.expect(tr.read("EXPLAIN SELECT note FROM t WHERE id = $1", number("2")), "id = 2")
	tr.expect(tr.read("SELECT $1, $2, $3::int, $4::numeric, NOT $5", text("'; --"), text(""), db.Param{Type: db.Null},
		number("0.12345678901234567890123"), db.Param{Type: db.Boolean, Text: "true"}),
		`[["'; --","",null,"0.12345678901234567890123",false]]`)
	tr.expect(tr.read("SELECT id FROM t WHERE id = ANY($1)", structure("[2, 4]")), "[[2],[4]]")
	const awkward = `[["a\"\\,",null],["NULL",""]]`
	tr.expect(tr.read("SELECT $1::text[], $2::jsonb, $3::jsonb[], $4::json", structure(awkward), structure("[]"),
		structure(`["a",[1]]`), structure(`{"a":1}`)), "[["+awkward+`,[],["a",[1]],{"a":1}]]`)
	tr.expect(tr.read("SELECT nothing($1)", structure("[1]")), "42883")
	tr.expect(tr.read("SELECT id FROM t WHERE id = $1", text("x")), "22P02")
	tr.expect(tr.read("SELECT 1", structure("[1]")), "supplies 1 parameters")
}

const hundredMillionRows = "SELECT * FROM generate_series(1, 10000) a, generate_series(1, 10000) b"

func testLargeResults(tr *trial) {
	got := tr.read(hundredMillionRows)
	if len(got) > resultLimit || len(got) < resultLimit/2 || !strings.HasSuffix(got, "]]}") {
		tr.Errorf("got %d bytes: %.200s", len(got), got)
	}
	tr.expect(tr.read("SELECT repeat('x', id * id * id * 130000) FROM t"), `xx"]]}`)
	tr.expect(tr.read("SELECT repeat('x', 2000000)::int"), "too long to show")
	text, affected := tr.write("UPDATE t SET note = 'new' RETURNING repeat('x', 2000000)", 5)
	if affected != 5 || tr.admin("SELECT max(note) FROM t") != "new" {
		tr.Errorf("a write whose rows do not fit changed %d: %.200s", affected, text)
	}
}

func TestAHugeValueTakesLittleMemory(t *testing.T) {
	keychaintest.Stress(t)
	tr := newTrial(t, postgrestest.Start(t, postgrestest.Options{}), false)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	const huge = "SELECT repeat(repeat('x', 1000), 500000)"
	tr.expect(tr.read(huge), `"rows":[]`)
	text, _ := tr.write(huge, 0)
	tr.expect(text, `"rows":[]`)
	tr.expect(tr.read(hundredMillionRows), "[1,1]")
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 32<<20 {
		t.Errorf("%d bytes were allocated", allocated)
	}
}

func (tr *trial) schema(table string) string {
	result := db.NewResult(resultLimit, nil)
	if err := tr.connection().Schema(tr.Context(), table, result); err != nil {
		return err.Error()
	}
	return string(result.Body())
}

func testSchema(tr *trial) {
	tr.owner(`CREATE SCHEMA "My App"; CREATE TYPE mood AS ENUM ('sad', 'ok');
		CREATE TABLE "My App"."Odd.Name" (id serial PRIMARY KEY, "the t" int NOT NULL REFERENCES t, m mood,
			price numeric(5,2) DEFAULT 1 CHECK (price > 0), tags text[]);
		CREATE INDEX by_tag ON "My App"."Odd.Name" USING gin (tags);
		CREATE UNIQUE INDEX by_price ON "My App"."Odd.Name" (price) WHERE id > 1;
		CREATE TABLE "My App".t (other int); CREATE VIEW v AS TABLE t; COMMENT ON VIEW v IS E'two\nlines'; ANALYZE t;
		CREATE FUNCTION public.format(text, name, name) RETURNS text LANGUAGE sql AS $$SELECT 'planted'$$;
		CREATE FUNCTION public.quote_ident(name) RETURNS text LANGUAGE sql AS $$SELECT 'planted'$$`)
	for _, account := range []*trial{tr, tr.as(postgrestest.Superuser)} {
		tr.expect(account.schema(""), `t ~5 rows
"v view -- two\nlines"
"My App"."Odd.Name"
"My App".t`)
		for _, name := range []string{`"My App"."Odd.Name"`, "My App.Odd.Name", "odd.name", `"Odd.Name"`} {
			tr.expect(account.schema(name), `"My App"."Odd.Name"
id integer not null serial
"the t" integer not null
m public.mood ('sad','ok')
price numeric(5,2) default 1
tags text[]
PRIMARY KEY (id)
FOREIGN KEY ("the t") REFERENCES public.t(id)
CHECK (price > 0::numeric)
INDEX by_tag gin (tags)
UNIQUE INDEX by_price (price) WHERE id > 1`)
		}
		tr.expect(account.schema("T"), "note text")
		tr.expect(account.schema(`"My App".t`), "other integer")
		tr.expect(account.schema("t'; --"), "no such table")
	}
	tr.expect(tr.approved("SELECT count(*) FROM t"), "[[5]]")
}
