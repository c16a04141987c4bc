package postgres

import (
	"errors"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/warden/warden/broker/kind/db"
)

// settings makes the text of values exact and of one form. It has a cursor planned for all its rows, and has the server
// notice a hang-up in mid-statement where it can. $1 says whether that ends with the transaction.
const settings = `SELECT FROM (SELECT pg_catalog.set_config('DateStyle', 'ISO', $1),
	pg_catalog.set_config('IntervalStyle', 'postgres', $1),
	pg_catalog.set_config('extra_float_digits', '1', $1),
	pg_catalog.set_config('bytea_output', 'hex', $1),
	pg_catalog.set_config('cursor_tuple_fraction', '1', $1),
	CASE WHEN pg_catalog.current_setting('client_connection_check_interval', true) IS NOT NULL
		AND pg_catalog.version() OPERATOR(pg_catalog.~~) '%linux%'
	THEN pg_catalog.set_config('client_connection_check_interval', '1s', $1) END) settings`

// settingsKept fails if a statement has changed how values are written.
const settingsKept = `SELECT WHERE 1 OPERATOR(pg_catalog./) (
	pg_catalog.starts_with(pg_catalog.current_setting('DateStyle'), 'ISO')
	AND pg_catalog.concat(pg_catalog.current_setting('IntervalStyle'), pg_catalog.current_setting('extra_float_digits'),
		pg_catalog.current_setting('bytea_output'), pg_catalog.current_setting('client_encoding'))
	OPERATOR(pg_catalog.=) 'postgres1hexUTF8')::integer IS NULL`

// tidy does what DISCARD ALL would add to a read's rollback, but spares the guard's plan, which takes longer to make
// than a small read takes to run. It fails if a function has prepared a statement, which could stand in for the guard.
const tidy = `SELECT WHERE 1 OPERATOR(pg_catalog./) (pg_catalog.pg_advisory_unlock_all() IS NOT NULL
	AND NOT EXISTS (SELECT FROM pg_catalog.pg_prepared_statement() WHERE from_sql))::integer IS NULL`

// The names under which a connection prepares its statements for reads.
const (
	beginName    = "warden_begin"
	guardName    = "warden_guard"
	keptName     = "warden_kept"
	tidyName     = "warden_tidy"
	rollbackName = "warden_rollback"
	cursorName   = "warden_rows"
)

// The server's codes. divisionByZero is how the guard and settingsKept fail.
const (
	divisionByZero      = "22012"
	featureNotSupported = "0A000"
	readOnlyTransaction = "25006"
)

// prepare finds out whether a pooler is in between, which gives its clients made-up process IDs. If none is, it does
// once what each read would otherwise repeat.
func (c *conn) prepare() error {
	if c.isPrepared {
		return nil
	}
	rows, err := c.query("SELECT pg_catalog.pg_backend_pid()")
	if err != nil {
		return c.staleIfBroken(err)
	}
	c.isPooled = len(rows) != 1 || rows[0].text(0) != strconv.FormatUint(uint64(c.process.ProcessID), 10)
	if !c.isPooled {
		for name, sql := range c.ownStatements() {
			c.out.SendParse(&pgproto3.Parse{Name: name, Query: sql})
		}
		if _, err := c.query(settings, []byte("false")); err != nil {
			c.isSpent = true
			return err
		}
	}
	c.isPrepared = true
	return nil
}

func (c *conn) ownStatements() map[string]string {
	return map[string]string{
		beginName: "BEGIN READ ONLY", guardName: c.rights.guard(), keptName: settingsKept, tidyName: tidy,
		rollbackName: "ROLLBACK",
	}
}

// queueOwn adds one of ownStatements to the request. Behind a pooler, each transaction may have another session.
func (c *conn) queueOwn(name string) {
	if c.isPooled {
		c.queue(c.ownStatements()[name])
		return
	}
	c.out.SendBind(&pgproto3.Bind{PreparedStatement: name})
	c.out.SendExecute(&pgproto3.Execute{})
}

// A step is one part of a read's request. Each that ends well adds a command tag to the answer.
type step int

const (
	beginning step = iota
	guarding
	running
	checkingSettings
	cleaningUp
)

// read runs a statement in a read-only transaction that is never committed. As a rule that takes one round trip.
func (c *conn) read(statement db.Statement, result *db.Result) error {
	if err := c.prepare(); err != nil {
		return err
	}
	steps, err := c.queueRead(statement)
	if err != nil {
		return err
	}
	got, err := c.exchange(&table{result: result, masker: c.masker})
	if errors.Is(err, db.ErrFull) {
		return nil
	}
	if err == nil || c.isSpent {
		return err
	}
	failed := steps[min(len(got.tags), len(steps)-1)]
	if failed == cleaningUp { // The rows are good, and closing the connection cleans up.
		c.isSpent = true
		return nil
	}
	c.queueOwn(rollbackName)
	c.queueOwn(tidyName)
	if failed == guarding && hasCode(err, divisionByZero) {
		return c.whyGuardFailed()
	}
	c.startCleanUp()
	if failed == checkingSettings && hasCode(err, divisionByZero) {
		return settingsChanged()
	}
	return withoutCursor(err)
}

// withoutCursor rewords the refusal of a WITH that writes, which names a cursor that the agent never asked for.
func withoutCursor(err error) error {
	refused, isRefused := errors.AsType[*db.ServerError](err)
	if isRefused && refused.Code == featureNotSupported && strings.Contains(refused.Message, "DECLARE CURSOR") {
		return &db.ServerError{Code: readOnlyTransaction, Message: "cannot change data in a read-only transaction"}
	}
	return err
}

func (c *conn) queueRead(statement db.Statement) ([]step, error) {
	sql := statement.Text
	isQuery := verbs[firstWord(sql)] == query
	if isQuery {
		// A cursor takes nothing but a query, with no INTO and no writing CTE.
		sql = "DECLARE " + cursorName + " NO SCROLL CURSOR FOR " + sql
	}
	params, err := c.encodeParams(sql, statement)
	if err != nil {
		return nil, err
	}
	c.queueOwn(beginName)
	steps := []step{beginning}
	if c.isPooled {
		c.queue(settings, []byte("true"))
		steps = append(steps, beginning)
	}
	if !statement.MayUsePrivilege {
		c.queueOwn(guardName)
		steps = append(steps, guarding)
	}
	if isQuery {
		// A cursor is a portal, whose rows come as they are made. FETCH would first store them all on the server.
		c.queue(sql, params...)
		c.queuePortal(cursorName)
		steps = append(steps, running, running)
	} else {
		c.queueDescribed(sql, params)
		steps = append(steps, running)
	}
	c.queueOwn(keptName)
	c.queueOwn(tidyName)
	c.queueOwn(rollbackName)
	return append(steps, checkingSettings, cleaningUp), nil
}

func (c *conn) whyGuardFailed() error {
	if err := c.refuseIfPrivileged(); err != nil {
		return err
	}
	return errors.New("the account's rights changed during the call; try again")
}

func (c *conn) refuseIfPrivileged() error {
	privilege, err := c.privilege()
	if err == nil && privilege != "" {
		return &db.PrivilegedError{Privilege: privilege}
	}
	return c.staleIfBroken(err)
}

func settingsChanged() error {
	return db.StatementNotAllowed.Refuse("the statement changed how the server writes values, so its result would " +
		"not be exact; it was rolled back")
}

func hasCode(err error, code string) bool {
	refused, isRefused := errors.AsType[*db.ServerError](err)
	return isRefused && refused.Code == code
}
