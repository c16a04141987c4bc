package mysql

import (
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/warden/warden/broker/kind/db"
	"github.com/warden/warden/preset"
)

// A class says how the statements that start with one word behave in a transaction.
type class int

const (
	// refused is any word that classOf does not list.
	refused class = iota
	// query cannot end its transaction, so a read-only one holds it.
	query
	// change changes rows within its transaction.
	change
	// procedure may end its transaction, and the server counts only the rows of its last statement.
	procedure
	// standalone commits by itself.
	standalone
)

func classOf(verb string) class {
	switch verb {
	case "SELECT", "WITH", "SHOW", "EXPLAIN", "DESCRIBE", "DESC", "TABLE", "VALUES":
		return query
	case "INSERT", "UPDATE", "DELETE", "REPLACE", "DO":
		return change
	case "CALL":
		return procedure
	case "CREATE", "ALTER", "DROP", "TRUNCATE", "RENAME", "GRANT", "REVOKE", "ANALYZE", "OPTIMIZE", "REPAIR", "CHECK",
		"CHECKSUM", "FLUSH", "KILL":
		return standalone
	default:
		return refused
	}
}

// An outline is what the words of an admitted statement say of it.
type outline struct {
	verb string
	// writesFile is set for a query that may have INTO OUTFILE or INTO DUMPFILE.
	writesFile bool
}

// lastsAtOnce reports whether the statement takes effect without a commit.
func (o outline) lastsAtOnce() bool { return classOf(o.verb) == standalone || o.writesFile }

// isCounted reports whether the server counts the rows that the statement changes. One such as DO or SELECT can change
// them only through a function, and the server reports none of those.
func (o outline) isCounted() bool {
	return slices.Contains([]string{"INSERT", "UPDATE", "DELETE", "REPLACE", "WITH"}, o.verb)
}

func check(statement db.Statement) (db.Checked, *preset.Refusal) {
	o, refusal := outlineOf(statement)
	if refusal != nil {
		return db.Checked{}, refusal
	}
	checked := db.Checked{Verb: o.verb}
	if statement.Write {
		checked.Irreversible = o.irreversible(statement.MaxAffected)
	}
	return checked, nil
}

// outlineOf refuses what a read-only transaction does not hold. Whether a statement writes is left to the server.
func outlineOf(statement db.Statement) (outline, *preset.Refusal) {
	if !utf8.ValidString(statement.Text) {
		return outline{}, preset.InvalidRequest.Refuse("the query is not UTF-8")
	}
	if refusal := checkParams(statement.Params); refusal != nil {
		return outline{}, refusal
	}
	var verb string
	hasSeveral := true
	namesFile := false
	for _, d := range dialects {
		tokens, refusal := d.tokens(statement.Text)
		if refusal != nil {
			return outline{}, refusal
		}
		if refusal := checkTokens(tokens, statement.Write); refusal != nil {
			return outline{}, refusal
		}
		verb = verbOf(tokens) // No quote comes before it, so the dialects agree.
		hasSeveral = hasSeveral && goesOnAfterSemicolon(tokens)
		namesFile = namesFile || hasKeyword(tokens, "OUTFILE") || hasKeyword(tokens, "DUMPFILE")
	}
	// This is only for a clear message, since the server takes one statement. A routine's body has semicolons.
	if hasSeveral && verb != "CREATE" && verb != "ALTER" {
		return outline{}, db.StatementNotAllowed.Refuse("a call takes one statement; send each by itself")
	}
	return outline{verb: verb, writesFile: namesFile && classOf(verb) == query}, nil
}

func checkTokens(tokens []string, write bool) *preset.Refusal {
	verb := verbOf(tokens)
	switch {
	case classOf(verb) == refused:
		return db.StatementNotAllowed.Refuse("a statement must be a query, a change of rows, CALL or DDL. Each call " +
			"is a transaction and a session of its own, so BEGIN, COMMIT, SET, USE, LOCK, PREPARE and LOAD are refused")
	case verb == "SHOW" && showsPasswordHash(tokens):
		return db.StatementNotAllowed.Refuse("that can show a password's hash; an account's rights are in " +
			"information_schema.user_privileges and schema_privileges")
	case write:
		return nil
	case classOf(verb) != query:
		return db.StatementNotAllowed.Refuse("%s is not a read, so it needs write: true", preset.Loggable(verb))
	case hasKeyword(tokens, "INTO"):
		return db.StatementNotAllowed.Refuse("a read cannot have INTO. If that is a name, put it in backticks; if it " +
			"is in a string with a backslash, pass the string in params")
	default:
		return nil
	}
}

// countParams is sure only where the dialects agree.
func countParams(text string) (count int, isSure bool) {
	for i, d := range dialects {
		tokens, refusal := d.tokens(text)
		marks := len(slices.DeleteFunc(tokens, func(token string) bool { return token != "?" }))
		if refusal != nil || i > 0 && marks != count {
			return 0, false
		}
		count = marks
	}
	return count, true
}

// verbOf returns the first token that is not an opening parenthesis.
func verbOf(tokens []string) string {
	for _, token := range tokens {
		if token != "(" {
			return token
		}
	}
	return ""
}

func showsPasswordHash(tokens []string) bool {
	rest := tokens[slices.Index(tokens, "SHOW")+1:]
	if len(rest) > 1 && rest[0] == "CREATE" {
		return rest[1] == "USER" || rest[1] == "SERVER"
	}
	return len(rest) > 0 && rest[0] == "GRANTS"
}

func goesOnAfterSemicolon(tokens []string) bool {
	first := slices.Index(tokens, ";")
	return first >= 0 && slices.ContainsFunc(tokens[first:], func(token string) bool { return token != ";" })
}

// irreversible is never empty, since only the server knows what a table's engine and triggers are.
func (o outline) irreversible(maxAffected int64) string {
	const noTransactions = "A table without transactions, such as MyISAM, cannot be rolled back."
	switch {
	case o.writesFile:
		return "It may write a file on the server, which cannot be rolled back, so max_affected does not apply."
	case classOf(o.verb) == standalone:
		return fmt.Sprintf("The server cannot roll back %s, so max_affected does not apply.", o.verb)
	case classOf(o.verb) == procedure:
		return "A procedure can commit by itself, so it may not be possible to roll it back, and max_affected does " +
			"not apply."
	case !o.isCounted():
		return "The server does not count what a function changes, so max_affected does not apply. " + noTransactions
	default:
		// A notification has room for 160 characters of this, and cannot approve a write that it shows in part.
		return fmt.Sprintf("It is rolled back past %d rows, not counting triggers, cascades and functions. %s",
			maxAffected, noTransactions)
	}
}
