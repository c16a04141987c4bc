package mysql

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"math/big"
	"slices"

	"github.com/warden/warden/broker/kind/db"
	"github.com/warden/warden/preset"
)

const notUndone = "what it changed in a table without transactions, such as MyISAM, could not be rolled back"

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
		return unlessFull(table.add(row))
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
	if errors.Is(err, io.EOF) {
		return count, nil
	}
	return count, c.explain(err)
}

// writeAtOnce runs a write that no transaction holds. A failed one, such as a DROP of two tables, may be half done.
func (c *conn) writeAtOnce(statement db.Statement, result *db.Result, commit func() error) error {
	hasStarted := false
	_, err := c.writeRows(statement, result, func() error {
		hasStarted = true
		return commit()
	})
	if answer, isAnswer := errors.AsType[*db.ServerError](err); isAnswer && hasStarted {
		answer.Message += "; if a part of the statement was carried out, that stays"
	}
	return err
}

// change runs a write that cannot end its transaction.
func (c *conn) change(
	ctx context.Context, o outline, statement db.Statement, result *db.Result, commit func() error,
) error {
	if err := c.exec("START TRANSACTION"); err != nil {
		return err
	}
	hasStarted := false
	returned, err := c.writeRows(statement, result, func() error {
		hasStarted = true
		return nil
	})
	if err != nil && hasStarted && !db.IsServerError(err) {
		return brokenOff(cmp.Or(context.Cause(ctx), err))
	}
	if err != nil {
		return c.undoFailed(err)
	}
	if !o.isCounted() {
		return c.commit(commit)
	}
	affected, err := c.fetchNumber("SELECT ROW_COUNT()")
	if err != nil {
		return err
	}
	if affected < 0 && classOf(o.verb) == change {
		affected = returned // With RETURNING, the server gives a row for each and no count.
	}
	if affected > statement.MaxAffected {
		return c.undoTooMany(affected, statement.MaxAffected)
	}
	result.Affected = affected
	if (o.verb == "INSERT" || o.verb == "REPLACE") && len(result.Body()) == 0 {
		if err := c.addInsertID(result); err != nil {
			return err
		}
	}
	return c.commit(commit)
}

// brokenOff is the refusal for a write whose connection ended before the commit. The server rolls back what it can,
// and can no longer be asked whether that was all.
func brokenOff(cause error) *preset.Refusal {
	refusal, isRefusal := errors.AsType[*preset.Refusal](cause)
	if !isRefusal {
		refusal = preset.UpstreamFailed.Refuse("the write broke off: %v", cause)
	}
	return refusal.Then("; nothing was committed, but a change to a table without transactions, such as MyISAM, stays")
}

// addInsertID gives the id that AUTO_INCREMENT made, if any, since the next call could not ask for it.
func (c *conn) addInsertID(result *db.Result) error {
	rows, err := c.fetch("SELECT LAST_INSERT_ID() FROM DUAL WHERE LAST_INSERT_ID() <> 0")
	if err != nil || len(rows) == 0 {
		return err
	}
	if err := result.Columns([]string{"last_insert_id"}); err != nil {
		return err
	}
	id, _ := new(big.Int).SetString(rows[0][0], 10)
	if id == nil {
		return errNotANumber
	}
	return unlessFull(result.Row(append(appendBig([]byte("["), id), ']')))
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
	if err != nil && hasStarted && !db.IsServerError(err) {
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
