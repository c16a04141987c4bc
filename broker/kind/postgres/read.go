package postgres

import (
	"errors"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/warden/warden/broker/kind/db"
)

// settings makes the text of values exact and of one form, until the transaction ends. It has a cursor planned for all
// its rows, and has the server notice a hang-up in mid-statement where it can.
const settings = `SELECT FROM (SELECT pg_catalog.set_config('DateStyle', 'ISO', true),
	pg_catalog.set_config('IntervalStyle', 'postgres', true),
	pg_catalog.set_config('extra_float_digits', '3', true),
	pg_catalog.set_config('bytea_output', 'hex', true),
	pg_catalog.set_config('cursor_tuple_fraction', '1', true),
	CASE WHEN pg_catalog.current_setting('client_connection_check_interval', true) IS NOT NULL
		AND pg_catalog.version() OPERATOR(pg_catalog.~~) '%linux%'
	THEN pg_catalog.set_config('client_connection_check_interval', '1s', true) END) settings`

// settingsKept fails if a statement has changed how values are written.
const settingsKept = `SELECT WHERE 1 OPERATOR(pg_catalog./) (
	pg_catalog.starts_with(pg_catalog.current_setting('DateStyle'), 'ISO')
	AND pg_catalog.concat(pg_catalog.current_setting('IntervalStyle'), pg_catalog.current_setting('extra_float_digits'),
		pg_catalog.current_setting('bytea_output'), pg_catalog.current_setting('client_encoding'))
	OPERATOR(pg_catalog.=) 'postgres3hexUTF8')::integer IS NULL`

// guard fails if the account is privileged, and the server then skips the statement that follows it in the request.
const guard = `SELECT WHERE 1 OPERATOR(pg_catalog./) (NOT EXISTS (` + privilegeQuery + `))::integer IS NULL`

// tidy does what DISCARD ALL would add to a rollback, but spares the plans of the statements below, which take longer
// to make than a small read takes to run. It has a row if a function has prepared a statement of its own.
const tidy = `SELECT WHERE CASE WHEN pg_catalog.pg_advisory_unlock_all() IS NOT NULL
	THEN EXISTS (SELECT FROM pg_catalog.pg_prepared_statement() WHERE from_sql) END`

// The names under which a connection prepares its statements for reads.
const (
	beginName    = "warden_begin"
	settingsName = "warden_settings"
	keptName     = "warden_kept"
	guardName    = "warden_guard"
	tidyName     = "warden_tidy"
	cursorName   = "warden_rows"
)

// divisionByZero is how guard and settingsKept fail.
const divisionByZero = "22012"

func (c *conn) prepare() error {
	if c.isPrepared {
		return nil
	}
	for name, sql := range map[string]string{
		beginName: "BEGIN READ ONLY", settingsName: settings, keptName: settingsKept, guardName: guard, tidyName: tidy,
	} {
		c.out.SendParse(&pgproto3.Parse{Name: name, Query: sql})
	}
	if _, err := c.exchange(&collector{}); err != nil {
		c.isSpent = true
		return c.staleIfBroken(err)
	}
	c.isPrepared = true
	return nil
}

// read runs a statement in a read-only transaction that is never committed. As a rule that takes one round trip.
func (c *conn) read(statement db.Statement, result *db.Result) error {
	if err := c.prepare(); err != nil {
		return err
	}
	sql := statement.Text
	isQuery := verbs[firstWord(sql)] == query
	if isQuery {
		// A cursor takes nothing but a query, with no INTO and no writing CTE.
		sql = "DECLARE " + cursorName + " NO SCROLL CURSOR FOR " + sql
	}
	params, err := c.encodeParams(sql, statement)
	if err != nil {
		return err
	}
	c.queuePrepared(beginName)
	if !statement.MayUsePrivilege {
		c.queuePrepared(guardName)
	}
	c.queuePrepared(settingsName)
	if isQuery {
		// A cursor is a portal, whose rows come as they are made. FETCH would first store them all on the server.
		c.queue(sql, params...)
		c.queuePortal(cursorName)
	} else {
		c.queueDescribed(sql, params)
	}
	c.queuePrepared(keptName)
	c.endRequest()
	c.queue("ROLLBACK")
	c.queuePrepared(tidyName)
	c.endRequest()

	got, err := c.send(&table{result: result, masker: c.masker})
	switch {
	case errors.Is(err, db.ErrFull):
		return nil
	case !hasCode(err, divisionByZero):
		return err
	case len(got.tags) == 1 && !statement.MayUsePrivilege:
		return c.whyGuardFailed()
	case hasRun(got.tags, statement, isQuery):
		return settingsChanged()
	default:
		return err
	}
}

// hasRun reports whether the tags go as far as the end of a read's own statement.
func hasRun(tags []string, statement db.Statement, isQuery bool) bool {
	count := 3 // These are BEGIN, the settings and the statement.
	if !statement.MayUsePrivilege {
		count++
	}
	if isQuery {
		count++
	}
	return len(tags) == count
}

func (c *conn) whyGuardFailed() error {
	if err := c.awaitCleanUp(); err != nil {
		c.isSpent = true
		return err
	}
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
