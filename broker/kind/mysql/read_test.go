//go:build linux

package mysql

import (
	"fmt"
	"os"
	"strings"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/broker/kind/kindtest"
)

const (
	byCheck  = "statement_not_allowed"
	byServer = "1792: "
)

// unlock is a statement that lifts the session's read-only setting.
func (r *rig) unlock() string {
	if r.isMariaDB {
		return "SET SESSION tx_read_only = 0"
	}
	return "SET SESSION transaction_read_only = 0"
}

func testReadCannotWrite(r *rig) {
	r.admin("CREATE TABLE plain (id INT) ENGINE MyISAM; " +
		"CREATE FUNCTION wipe() RETURNS INT BEGIN DELETE FROM item; RETURN 1; END; " +
		"CREATE FUNCTION sneak() RETURNS INT BEGIN " + r.unlock() + "; INSERT INTO plain VALUES (1); RETURN 1; END; " +
		"CREATE FUNCTION lift() RETURNS INT BEGIN " + r.unlock() + "; RETURN 1; END; " +
		"CREATE PROCEDURE escape() BEGIN COMMIT; " + r.unlock() + "; DELETE FROM item; END; " +
		"CREATE VIEW wiping AS SELECT wipe()")
	for query, want := range map[string]string{
		"DELETE FROM item":         "needs write: true",
		"DROP TABLE item":          byCheck,
		"TRUNCATE item":            byCheck,
		"CALL escape()":            byCheck,
		"ANALYZE DELETE FROM item": byCheck,
		"SET STATEMENT tx_read_only = 0 FOR DELETE FROM item":                  byCheck,
		"BEGIN NOT ATOMIC COMMIT; SET tx_read_only = 0; DELETE FROM item; END": byCheck,
		"SELECT 1; DELETE FROM item":                                           "one statement",
		`SELECT '\''; DELETE FROM item; -- '`:                                  "1064: ",
		"SELECT wipe()":                                                        byServer,
		"SELECT sneak()":                                                       byServer,
		"SELECT lift(), wipe()":                                                byServer,
		"SELECT * FROM wiping":                                                 byServer,
		"SHOW TABLES WHERE wipe()":                                             "failed",
		"SELECT * FROM item FOR UPDATE":                                        byServer,
		"WITH x AS (SELECT 1) DELETE FROM item":                                "failed",
		"EXPLAIN ANALYZE DELETE item FROM item, plain":                         "failed",
	} {
		r.expect(r.read(query), want)
	}
	if r.isMariaDB {
		r.admin("CREATE SEQUENCE counter")
		r.expect(r.read("SELECT NEXTVAL(counter)"), byServer)
		r.expect(r.read("SELECT SETVAL(counter, 50)"), byServer)
		r.equal(r.value("SELECT NEXTVAL(counter)"), "1")
	}
	r.expectItemsUnchanged()
	r.equal(r.value("SELECT COUNT(*) FROM plain"), "0")
}

func testOrdinaryReads(r *rig) {
	for query, want := range map[string]string{
		"select 7;":                   "[7]",
		"(SELECT 7) UNION (SELECT 8)": "[7],\n[8]",
		"/* why */ -- so\r\n# and\nSELECT 7; -- done":    "[7]",
		"SELECT 'go into it; /*! now' AS `into`":         `["go into it; /*! now"]`,
		`SELECT 'it\'s', "a ""b"""`:                      `["it's","a \"b\""]`,
		"SELECT v AS pinto FROM item WHERE id = 2":       "[2]",
		"SELECT /*+ NO_INDEX_MERGE(item) */ 7 FROM item": "[7]",
		"WITH x AS (SELECT 7) SELECT * FROM x":           "[7]",
		"SELECT 1 FROM item WHERE id = 9":                "0 rows",
		"SHOW TABLES":                                    `["item"]`,
		"SHOW CREATE TABLE item":                         "PRIMARY KEY",
		"SHOW OPEN TABLES LIKE 'none'":                   "0 rows",
		"desc item":                                      `["id","int`,
		"EXPLAIN SELECT * FROM item":                     "EXPLAIN: 1 row",
		"SELECT nonsense":                                "1054: ",
		"SELECT ?":                                       "has 1 of ?, and params has 0",
	} {
		r.expect(r.read(query), want)
	}
}

func testNothingLeftBehind(r *rig) {
	r.admin("CREATE FUNCTION meddle() RETURNS INT BEGIN SET @left = 1, div_precision_increment = 9, NAMES gbk; " +
		"RETURN GET_LOCK('{}', 0); END")
	id := r.read("SELECT CONNECTION_ID()")
	r.expect(r.read("SELECT meddle(), @mine := 1"), "[1,1]")
	r.equal(r.value("SELECT IS_FREE_LOCK('{}')"), "1")
	r.expect(r.read("SELECT meddle(), (SELECT id FROM item)"), "1242: ")
	r.expect(r.write("CREATE TEMPORARY TABLE item (other INT)"), "CREATE", "!failed")
	r.expect(r.read("SELECT @left, @mine, @@div_precision_increment, @@character_set_client, COUNT(*) FROM item"),
		`[null,null,4,"utf8mb4",3]`)
	r.equal(r.value("SELECT IS_FREE_LOCK('{}')"), "1")
	r.equal(r.read("SELECT CONNECTION_ID()"), id)
}

// asks reports whether a read needs a person's answer.
func (r *rig) asks() bool {
	r.Helper()
	r.expect(r.read("SELECT 7"), "[7]")
	calls := r.home.Calls("db_query")
	return calls[len(calls)-1].Decision == audit.Approved
}

// grantThroughRoles gives the account a default role, which has the role {}inner.
func (r *rig) grantThroughRoles() {
	r.admin("CREATE ROLE {}outer, {}inner; GRANT {}inner TO {}outer; GRANT {}outer TO {}")
	if r.isMariaDB {
		r.admin("SET DEFAULT ROLE {}outer FOR {}")
	} else {
		r.admin("SET DEFAULT ROLE {}outer TO {}")
	}
}

func testPrivilegedAccounts(r *rig) {
	r.grantThroughRoles()
	dynamic := "SYSTEM_VARIABLES_ADMIN"
	if r.isMariaDB {
		dynamic = "CONNECTION ADMIN"
	}
	r.admin("GRANT PROCESS, SHOW VIEW ON *.* TO {}; GRANT SELECT ON mysql.time_zone_name TO {}")
	if r.asks() {
		r.Fatal("an ordinary account counts as privileged")
	}
	for _, right := range []string{
		"FILE ON *.*", "SUPER ON *.*", dynamic + " ON *.*", "SELECT ON *.*", "SELECT ON mysql.*", "SELECT ON `m_s%`.*",
		"SELECT (authentication_string) ON mysql.user",
	} {
		for _, holder := range []string{"{}", "{}inner"} {
			r.admin("GRANT " + right + " TO " + holder)
			r.broker = kindtest.NewBroker(r, r.home.Dir, kinds)
			if !r.asks() {
				r.Errorf("%s for %s does not count as privileged", right, holder)
			}
			r.broker.Close()
			r.admin("REVOKE " + right + " FROM " + holder)
		}
	}
}

func testRightGrantedLater(r *rig) {
	r.grantThroughRoles()
	must(r, os.WriteFile(r.path(r.name), []byte("private"), 0o600))
	r.home.AnswerAll("deny")
	query := fmt.Sprintf("SELECT CONVERT(LOAD_FILE('%s') USING utf8mb4)", r.path(r.name))
	r.expect(r.read(query), "[null]")
	r.admin("GRANT FILE ON *.* TO {}inner")
	r.expect(r.read(query), "approval_denied")
	// A session that logged in with a right keeps it.
	r.admin("REVOKE FILE ON *.* FROM {}inner; GRANT FILE ON *.* TO {}")
	r.broker = kindtest.NewBroker(r, r.home.Dir, kinds)
	r.expect(r.call(r.Context(), "db_schema", `"table":"item"`), "primary key")
	r.admin("REVOKE FILE ON *.* FROM {}")
	r.expect(r.read(query), `!"private"`)
}

func testPrivilegedRead(r *rig) {
	r.admin("GRANT ALL ON *.* TO {}; CREATE FUNCTION wipe() RETURNS INT BEGIN DELETE FROM item; RETURN 1; END")
	r.expect(r.read("SELECT wipe()"), byServer)
	r.expect(r.read("DROP TABLE item"), byCheck)
	r.expect(r.read("SELECT 1 INTO OUTFILE 'x'"), byCheck)
	r.expectItemsUnchanged()
}

func testOddDefaults(r *rig) {
	mode := "ANSI_QUOTES,NO_BACKSLASH_ESCAPES"
	if r.isMariaDB {
		mode += ",ORACLE,MSSQL,EMPTY_STRING_IS_NULL"
	}
	r.admin("SET GLOBAL sql_mode = '" + mode + "', GLOBAL autocommit = 0, GLOBAL completion_type = 'RELEASE', " +
		"GLOBAL init_connect = 'SET NAMES gbk', GLOBAL sql_select_limit = 1")
	defer r.admin("SET GLOBAL sql_mode = DEFAULT, GLOBAL autocommit = 1, GLOBAL completion_type = DEFAULT, " +
		"GLOBAL init_connect = '', GLOBAL sql_select_limit = DEFAULT")
	r.expect(r.read(`SELECT "v", 'a\', @@character_set_client FROM item`), "3 rows", `[3,"a\\","utf8mb4"]`)
	r.expect(r.read(`SELECT 'a\' INTO @x -- '`), byCheck)
	r.expect(r.write("DELETE FROM item", `"max_affected":2`), "so it was rolled back")
	r.expect(r.write("DELETE FROM item WHERE id = 1"), "1 row changed")
	r.equal(r.value("SELECT COUNT(*) FROM item"), "2")
	r.expect(r.call(r.Context(), "db_schema", `"table":"item"`), "primary key (id)")
	r.admin("GRANT SELECT ON mysql.db TO {}")
	if !r.asks() {
		r.Error("a grant in other quotes was not understood")
	}
}

func testLogHasNoValue(r *rig) {
	r.expect(r.read("SELECT 'hush1', ?", `"params":["hush2"]`), "hush1", "hush2")
	r.expect(r.read("SELECT hush3"), "hush3")
	r.expect(r.write("INSERT INTO item VALUES (9, 'hush4')"), "hush4")
	r.expect(r.read("hush5"), byCheck)
	log, err := os.ReadFile(r.home.Path("audit.jsonl"))
	must(r, err)
	r.expect(strings.ToLower(string(log)), "insert", "!hush")
}
