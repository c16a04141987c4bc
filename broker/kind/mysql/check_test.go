package mysql

import (
	"strings"
	"testing"

	"github.com/warden/warden/broker/kind/db"
)

func TestNoQuotingOrCommentHidesWhatAReadMustNotHave(t *testing.T) {
	for _, text := range []string{
		"SELECT 1 INTO OUTFILE 'x'", "select 1 into @x", "SELECT 1/**/INTO/**/@x", "SELECT'a'INTO@x",
		"SELECT 1.INTO @x", "SELECT 1e1INTO @x", "SELECT 1.e1into @x", "SELECT .1into @x", `SELECT \NINTO @x`,
		"SELECT 1\u00a0INTO @x",
		"SELECT 1--1 INTO @x", "SELECT 1 # \r'\nINTO @x -- '", "SELECT 1 --\x7f'\nINTO @x -- '",
		`SELECT '\'' INTO @x -- '`, `SELECT '\' INTO @x -- '`, `SELECT '\'' AS "\" INTO @x -- "`,
		"SELECT 1 AS `\\` INTO @x -- `", "SELECT 1 AS ['] INTO @x -- '", "SELECT 1 AS [a]]'] INTO @x -- '",
		"SELECT 1 /*/ ' */ INTO @x -- '", "SELECT 1 /*! INTO @x */", "SELECT 1 /*M!100000 INTO @x */",
		"/*!DELETE FROM t WHERE 1 IN (*/ SELECT 1 /*!)*/", `SELECT '\' /*! , 2 */ -- '`,
		"SELECT 1 /* /* */ ' */ INTO @x -- '",
		"SELECT /*+ set_var(time_zone='+01:00') */ 1", "SELECT /*+ SET_VAR(max_execution_time=0) */ 1",
		"SELECT /*+ MAX_EXECUTION_TIME(0) */ 1", "SELECT /*+ QB_NAME(`*/ '`) */ 1 INTO @x -- '",
		"EXPLAIN FORMAT=JSON INTO @x SELECT 1", "SHOW GRANTS", "show /**/ create user me",
		"SELECTED 1", "'SELECT'", "(", "-- SELECT", "HANDLER t OPEN", "DO 1", "SELECT '\xbf' ",
	} {
		if _, refusal := check(db.Statement{Text: text}); refusal == nil {
			t.Errorf("%q was let through", text)
		}
	}
}

func TestAWriteCannotControlItsTransactionOrLoadAFile(t *testing.T) {
	for _, text := range []string{
		"COMMIT", "begin", "START TRANSACTION", "ROLLBACK", "SAVEPOINT a", "XA START 'a'", "SET autocommit = 1",
		"USE a",
		"LOCK TABLES t WRITE", "LOAD DATA LOCAL INFILE 'x' INTO TABLE t", "EXECUTE IMMEDIATE 'DROP TABLE t'",
		"PREPARE a FROM 'x'", "BEGIN NOT ATOMIC COMMIT; END", "SET STATEMENT a = 1 FOR DROP TABLE t",
		"SET PASSWORD = 'x'", "/*!DROP TABLE t -- */ DELETE FROM t", "DELETE FROM t; COMMIT", "SHOW CREATE USER me",
	} {
		if _, refusal := check(db.Statement{Text: text, Write: true}); refusal == nil {
			t.Errorf("%q was let through", text)
		}
	}
}

func TestThePromptSaysWhatCannotBeRolledBack(t *testing.T) {
	for text, want := range map[string]string{
		"drop table t":              "cannot roll back DROP",
		"/* tidy */ TRUNCATE t":     "cannot roll back TRUNCATE",
		"ANALYZE DELETE FROM t":     "cannot roll back ANALYZE",
		"CALL p()":                  "can commit by itself",
		"SELECT 1 INTO OUTFILE 'x'": "a file on the server",
		"DELETE FROM t":             "past 5 rows, not counting triggers",
		"UPDATE t SET a = 1":        "MyISAM",
	} {
		checked, refusal := check(db.Statement{Text: text, Write: true, MaxAffected: 5})
		if refusal != nil || !strings.Contains(checked.Irreversible, want) {
			t.Errorf("%q: want %q, got %q and %v", text, want, checked.Irreversible, refusal)
		}
	}
}

func TestANameInAGrantHidesNoRight(t *testing.T) {
	for grant, isPrivileged := range map[string]bool{
		"GRANT USAGE ON *.* TO `a`@`%` IDENTIFIED BY PASSWORD '*00'": false,
		"GRANT `x ON *.* TO y`@`%` TO `a`@`%`":                       false,
		"GRANT ALL PRIVILEGES ON `mysql\\_app`.* TO `a`@`%`":         false,
		"GRANT SELECT ON `app`.`mysql` TO `a`@`%`":                   false,
		"GRANT SELECT (`a ON b`) ON `mysql`.`user` TO `a`@`%`":       true,
		"GRANT SELECT ON mysql.global_priv TO a@localhost":           true,
		`GRANT SELECT ON "%".* TO "a"@"%"`:                           true,
		"GRANT SHOW_ROUTINE,A_NEW_RIGHT ON *.* TO `a`@`%`":           true,
	} {
		if got := privilegeIn(grant); (got != "") != isPrivileged {
			t.Errorf("%s: got %q", grant, got)
		}
	}
}

func TestAWriteFitsANotification(t *testing.T) {
	checked, refusal := check(db.Statement{Text: "DELETE FROM t", Write: true, MaxAffected: 1_000_000})
	if refusal != nil || len(checked.Irreversible) > 160 {
		t.Errorf("got %+v, %v", checked, refusal)
	}
}

func TestParamsAreCountedOutsideQuotesAndComments(t *testing.T) {
	if count, isSure := countParams("SELECT ?, '?', `?`, (?) /* ? */ # ?"); count != 2 || !isSure {
		t.Errorf("got %d, %t", count, isSure)
	}
	if _, isSure := countParams(`SELECT '\', ? -- '`); isSure {
		t.Error("the count depends on sql_mode")
	}
}
