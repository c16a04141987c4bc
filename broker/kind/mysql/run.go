package mysql

import (
	"context"
	"database/sql/driver"
	"errors"

	gomysql "github.com/go-sql-driver/mysql"

	"github.com/warden/warden/broker/kind/db"
	"github.com/warden/warden/preset"
)

// rowMargin is how much longer a row can be as a packet than as JSON: a number takes 8 bytes in up to 4,096 columns.
const rowMargin = 64 << 10

func (c *conn) Run(ctx context.Context, statement db.Statement, result *db.Result, commit func() error) error {
	o, refusal := outlineOf(statement)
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
		case o.lastsAtOnce():
			return c.writeAtOnce(statement, result, commit)
		case classOf(o.verb) == procedure:
			return c.call(statement, result, commit)
		default:
			return c.change(ctx, o, statement, result, commit)
		}
	})
}

// alwaysReady is for a statement that has no lasting effect until a commit.
func alwaysReady() error { return nil }

// read leaves the rows past the limit unread, so the session is ended.
func (c *conn) read(statement db.Statement, result *db.Result) error {
	rows, err := c.start(statement, alwaysReady)
	if err != nil {
		return err
	}
	table, err := c.newTable(rows, result)
	if err != nil {
		return c.wire.note(err)
	}
	return unlessFull(c.fill(rows, result, table.add))
}

// fill gives take the rows of a read. It returns db.ErrFull for one that does not fit.
func (c *conn) fill(rows driver.Rows, result *db.Result, take func([]driver.Value) error) error {
	c.wire.limit = result.Room() + rowMargin
	err := c.eachRow(rows, take)
	c.wire.limit = usualMessageBytes
	if errors.Is(err, errMessageTooLarge) {
		return result.Overflow()
	}
	return err
}

func unlessFull(err error) error {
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
