package postgres

import (
	"fmt"
	"slices"
	"strings"

	"github.com/warden/warden/broker/kind/db"
	"github.com/warden/warden/preset"
)

// A verbSort says how a statement is run, by its first word. It never decides what a statement can change.
type verbSort int

const (
	unknown verbSort = iota
	// query is a read that can be a cursor, and report is one that cannot.
	query
	report
	// change has a count of rows in its command tag.
	change
	// destructive may remove data without a count of rows.
	destructive
	otherWrite
	// control would end the transaction that Warden runs the statement in.
	control
	// sessionState would be gone before the next statement.
	sessionState
)

var verbs = map[string]verbSort{
	"SELECT": query, "WITH": query, "VALUES": query, "TABLE": query,
	"SHOW": report, "EXPLAIN": report,
	"INSERT": change, "UPDATE": change, "DELETE": change, "MERGE": change,
	"TRUNCATE": destructive, "DROP": destructive, "ALTER": destructive, "CLUSTER": destructive,
	"CREATE": otherWrite, "DO": otherWrite, "CALL": otherWrite, "COMMENT": otherWrite, "GRANT": otherWrite,
	"REVOKE": otherWrite, "REFRESH": otherWrite, "REINDEX": otherWrite, "VACUUM": otherWrite, "ANALYZE": otherWrite,
	"ANALYSE": otherWrite, "NOTIFY": otherWrite, "REASSIGN": otherWrite, "IMPORT": otherWrite, "SECURITY": otherWrite,
	"CHECKPOINT": otherWrite,
	"BEGIN":      control, "START": control, "COMMIT": control, "END": control, "ROLLBACK": control, "ABORT": control,
	"SAVEPOINT": control, "RELEASE": control,
	"SET": sessionState, "RESET": sessionState, "PREPARE": sessionState, "EXECUTE": sessionState,
	"DEALLOCATE": sessionState, "DECLARE": sessionState, "FETCH": sessionState, "MOVE": sessionState,
	"CLOSE": sessionState, "LISTEN": sessionState, "UNLISTEN": sessionState, "DISCARD": sessionState,
	"LOCK": sessionState, "LOAD": sessionState,
}

// outsideTransactions are the starts of the statements that the server runs in no transaction.
var outsideTransactions = []string{
	"VACUUM", "REINDEX", "CREATE INDEX CONCURRENTLY", "CREATE UNIQUE INDEX CONCURRENTLY", "DROP INDEX CONCURRENTLY",
	"CREATE DATABASE", "DROP DATABASE", "CREATE TABLESPACE", "DROP TABLESPACE", "ALTER SYSTEM",
	"CREATE SUBSCRIPTION", "ALTER SUBSCRIPTION", "DROP SUBSCRIPTION",
}

func check(statement db.Statement) (db.Checked, *preset.Refusal) {
	verb := firstWord(statement.Text)
	var why string
	switch sort := verbs[verb]; {
	case verb == "COPY":
		why = "COPY is not supported; use SELECT or INSERT"
	case sort == unknown:
		return db.Checked{}, preset.InvalidRequest.Refuse("the query does not start as a PostgreSQL statement does")
	case sort == control:
		why = "Warden runs each statement in a transaction of its own; put several in one DO block"
	case sort == sessionState:
		why = "nothing lasts from one call to the next, so that statement would have no effect"
	case statement.Write:
		return db.Checked{Verb: verb, Irreversible: irreversible(statement)}, nil
	case sort == query || sort == report:
		return db.Checked{Verb: verb}, nil
	default:
		why = verb + " is not a read; it needs write: true"
	}
	return db.Checked{}, db.StatementNotAllowed.Refuse("%s", preset.Loggable(why))
}

// irreversible is a warning for a person, so it may err towards warning.
func irreversible(statement db.Statement) string {
	verb := firstWord(statement.Text)
	text := strings.ToLower(statement.Text)
	switch {
	case needsNoTransaction(statement.Text):
		return "It cannot run in a transaction, so it cannot be rolled back, and max_affected does not limit it."
	case verbs[verb] == destructive:
		return "What " + verb + " removes or rewrites is not counted, so max_affected does not limit it."
	case strings.Contains(text, "setval") || strings.Contains(text, "nextval"):
		return fmt.Sprintf("It is rolled back if it changes more than %d rows, but a change to a sequence is not.",
			statement.MaxAffected)
	default:
		return ""
	}
}

func needsNoTransaction(sql string) bool {
	const longestStart = 4
	start := strings.Join(leadingWords(sql, longestStart), " ") + " "
	return slices.ContainsFunc(outsideTransactions, func(s string) bool { return strings.HasPrefix(start, s+" ") })
}
