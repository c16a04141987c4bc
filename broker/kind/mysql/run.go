package mysql

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"slices"

	gomysql "github.com/go-sql-driver/mysql"

	"github.com/warden/warden/broker/kind/db"
	"github.com/warden/warden/preset"
)

// rowMargin is how much longer a row can be as a packet than as JSON: a number takes 8 bytes in up to 4,096 columns.
const rowMargin = 64 << 10

const notUndone = "what it changed in a table without transactions, such as MyISAM, could not be rolled back"

func (c *conn) Run(ctx context.Context, statement db.Statement, result *db.Result, commit func() error) error {
	checked, refusal := check(statement)
	if refusal != nil {
		return refusal
	}
	return c.use(ctx, statement.Write, func() error {
		if !statement.MayUsePrivilege {
			if err := c.findPrivilege(); err != nil {
				return err
			}
			if c.privilege != "" {
				return &db.PrivilegedError{Privilege: c.privilege}
			}
		}
		switch {
		case !statement.Write:
			return c.read(statement, result)
		case classOf(checked.Verb) == standalone:
			_, err := c.writeRows(statement, result, commit)
			return err
		case classOf(checked.Verb) == procedure:
			return c.call(statement, result, commit)
		default:
			return c.change(statement, result, commit)
		}
	})
}

func nothing() error { return nil }

// read leaves the rows past the limit unread, so the session is ended.
func (c *conn) read(statement db.Statement, result *db.Result) error {
	rows, err := c.start(statement, nothing)
	if err != nil {
		return err
	}
	table, err := c.newTable(rows, result)
	if err != nil {
		return c.wire.note(err)
	}
	return c.fill(rows, result, table.add)
}

// fill gives take the rows of a read until result is full.
func (c *conn) fill(rows driver.Rows, result *db.Result, take func([]driver.Value) error) error {
	c.wire.limit = result.Room() + rowMargin
	err := c.eachRow(rows, take)
	c.wire.limit = usualMessageBytes
	if errors.Is(err, errMessageTooLarge) {
		err = result.Overflow()
	}
	if errors.Is(err, db.ErrFull) {
		return nil
	}
	return err
}

// start has the server run a statement. It calls ready just before that. The session's reset frees the statement.
func (c *conn) start(statement db.Statement, ready func() error) (driver.Rows, error) {
	// A prepared statement's rows are binary, and only those have every digit of a FLOAT.
	prepared, err := c.driver.Prepare(statement.Text)
	answer, isAnswer := errors.AsType[*gomysql.MySQLError](err)
	if isAnswer && answer.Number == errorNotPreparable && len(statement.Params) == 0 {
		if err := ready(); err != nil {
			return nil, err
		}
		rows, err := c.driver.QueryContext(context.Background(), statement.Text, nil)
		return rows, c.explain(err)
	}
	if err != nil {
		return nil, c.explain(err)
	}
	if prepared.NumInput() != len(statement.Params) {
		return nil, preset.InvalidRequest.Refuse("the statement has %d of ?, and params has %d values",
			prepared.NumInput(), len(statement.Params))
	}
	if err := ready(); err != nil {
		return nil, err
	}
	values, decimals := bind(statement.Params)
	c.wire.sendAsDecimals(decimals, len(values))
	rows, err := prepared.Query(values) //nolint:staticcheck // A link takes no context.
	return rows, c.explain(err)
}

// writeRows runs a write to its end, however many rows it returns, and counts them. It keeps those that fit of the
// first result, since a procedure's others have other columns.
func (c *conn) writeRows(statement db.Statement, result *db.Result, ready func() error) (count int64, err error) {
	rows, err := c.start(statement, ready)
	if err != nil {
		return 0, err
	}
	table, err := c.newTable(rows, result)
	if err != nil {
		return 0, c.wire.note(err)
	}
	c.wire.limit = max(result.Room()+rowMargin, maxPayload)
	defer func() { c.wire.limit = usualMessageBytes }()
	err = c.eachRow(rows, func(row []driver.Value) error {
		count++
		if err := table.add(row); !errors.Is(err, db.ErrFull) {
			return err
		}
		return nil
	})
	if err != nil {
		return count, err
	}
	results, _ := rows.(driver.RowsNextResultSet)
	for err == nil {
		if err = results.NextResultSet(); err == nil {
			result.Note = "only the first of its results is shown"
		}
	}
	if err == io.EOF {
		return count, nil
	}
	return count, c.explain(err)
}

// change runs a write that cannot end its transaction.
func (c *conn) change(statement db.Statement, result *db.Result, commit func() error) error {
	if err := c.exec("START TRANSACTION"); err != nil {
		return err
	}
	returned, err := c.writeRows(statement, result, nothing)
	if err != nil {
		return c.undoFailed(err)
	}
	affected, err := c.fetchNumber("SELECT ROW_COUNT()")
	if err != nil {
		return err
	}
	if tokens, _ := dialects[0].tokens(statement.Text); affected < 0 && classOf(verbOf(tokens)) == change {
		affected = returned // With RETURNING, the server gives a row for each and no count.
	}
	if affected > statement.MaxAffected {
		return c.undoTooMany(affected, statement.MaxAffected)
	}
	result.Affected = affected
	return c.commit(commit)
}

// call runs a procedure, which may commit at any point.
func (c *conn) call(statement db.Statement, result *db.Result, commit func() error) error {
	if err := c.exec("START TRANSACTION"); err != nil {
		return err
	}
	hasStarted := false
	_, err := c.writeRows(statement, result, func() error {
		hasStarted = true
		return nil
	})
	if answer, isAnswer := errors.AsType[*db.ServerError](err); isAnswer && hasStarted {
		answer.Message += "; whatever the procedure had committed stays"
		return c.undoFailed(answer)
	}
	if err == nil {
		err = c.commit(commit)
	}
	if err != nil && hasStarted && !isServers(err) {
		return db.OutcomeUnknown.Refuse("the call broke off, and a procedure can commit by itself, so some or all " +
			"of its changes may have been made; look before you try again")
	}
	return err
}

func (c *conn) commit(ready func() error) error {
	if err := ready(); err != nil {
		return err
	}
	return c.exec("COMMIT AND NO CHAIN NO RELEASE") // The server's completion_type could say otherwise.
}

// rollBack reports whether the server could undo all of the transaction.
func (c *conn) rollBack() (isWhole bool, err error) {
	if err := c.exec("ROLLBACK AND NO CHAIN NO RELEASE"); err != nil {
		return false, err
	}
	warnings, err := c.fetch("SHOW WARNINGS")
	hasLeftSome := slices.ContainsFunc(warnings, func(row []string) bool {
		return slices.Contains(row, warningNotUndone)
	})
	return !hasLeftSome, err
}

func (c *conn) undoTooMany(affected, most int64) error {
	isWhole, err := c.rollBack()
	switch {
	case err != nil:
		return err
	case isWhole:
		return db.TooManyRows(affected, most)
	default:
		return db.StatementNotAllowed.Refuse("the statement changed %v rows, and max_affected is %v, but "+notUndone+
			"; tell the user", preset.Loggable(affected), preset.Loggable(most))
	}
}

// undoFailed adds to the server's error if the statement has left a part of its work behind.
func (c *conn) undoFailed(failure error) error {
	answer, isAnswer := errors.AsType[*db.ServerError](failure)
	if !isAnswer {
		return failure
	}
	isWhole, err := c.rollBack()
	if err == nil && !isWhole {
		answer.Message += "; " + notUndone
	}
	return answer
}
