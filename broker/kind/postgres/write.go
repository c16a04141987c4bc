package postgres

import (
	"strconv"
	"strings"

	"github.com/warden/warden/broker/kind/db"
	"github.com/warden/warden/preset"
)

// tableCounts has, for each of the user's tables, its file and the count of rows that this process has changed. A
// command tag leaves out those of triggers, cascades, functions and CTEs. 2995 is the table of large objects.
const tableCounts = `SELECT oid, relfilenode, pg_catalog.pg_stat_get_xact_tuples_inserted(oid)
	OPERATOR(pg_catalog.+) pg_catalog.pg_stat_get_xact_tuples_updated(oid)
	OPERATOR(pg_catalog.+) pg_catalog.pg_stat_get_xact_tuples_deleted(oid)
FROM pg_catalog.pg_class WHERE relkind OPERATOR(pg_catalog.=) 'r' AND relpersistence OPERATOR(pg_catalog.<>) 't'
	AND (oid OPERATOR(pg_catalog.>=) 16384 OR oid OPERATOR(pg_catalog.=) 2995)`

// heldTables are the tables that this transaction may have emptied or dropped.
const heldTables = `SELECT relation FROM pg_catalog.pg_locks
WHERE pid OPERATOR(pg_catalog.=) pg_catalog.pg_backend_pid() AND mode OPERATOR(pg_catalog.=) 'AccessExclusiveLock'`

const countingIsOff = `SELECT WHERE NOT pg_catalog.current_setting('track_counts')::boolean`

// write runs a statement in a transaction, and commits that only if it has changed few enough rows.
func (c *conn) write(statement db.Statement, result *db.Result, commit func() error) error {
	if !statement.MayUsePrivilege {
		if err := c.refuseIfPrivileged(); err != nil {
			return err
		}
	}
	params, err := c.encodeParams(statement.Text, statement)
	if err != nil {
		return err
	}
	rows := &table{result: result, masker: c.masker, mustFinish: true}
	if needsNoTransaction(statement.Text) {
		err = c.runAlone(statement.Text, params, rows, commit)
	} else {
		err = c.runInTransaction(statement, params, rows, commit)
	}
	c.discardAll()
	return err
}

func (c *conn) runAlone(sql string, params [][]byte, rows *table, commit func() error) error {
	// A dead connection must show before the statement is sent, since nothing is tried again after that.
	if _, err := c.query("SELECT"); err != nil {
		return c.staleIfBroken(err)
	}
	if err := commit(); err != nil {
		return err
	}
	c.queueDescribed(sql, params)
	_, err := c.exchange(rows)
	return err
}

func (c *conn) runInTransaction(statement db.Statement, params [][]byte, rows *table, commit func() error) error {
	err := c.runUncommitted(statement, params, rows)
	if err == nil {
		err = commit()
	}
	if err == nil {
		_, err = c.query("COMMIT")
	} else if !c.isSpent {
		c.queue("ROLLBACK")
		c.endRequest()
	}
	return err
}

func (c *conn) runUncommitted(statement db.Statement, params [][]byte, rows *table) error {
	c.queue("BEGIN")
	if _, err := c.query(settings, []byte("true")); err != nil {
		return c.staleIfBroken(err)
	}
	before, err := c.countRows()
	if err != nil {
		return err
	}
	c.queueDescribed(statement.Text, params)
	c.queue("SET CONSTRAINTS ALL IMMEDIATE") // A deferred trigger would otherwise change rows after the count.
	got, err := c.exchange(rows)
	if err != nil {
		return err
	}
	if len(got.tags) == 0 {
		return errProtocol
	}
	_, err = c.query(settingsKept)
	if hasCode(err, divisionByZero) {
		return settingsChanged()
	}
	if err != nil {
		return err
	}
	after, err := c.countRows()
	if err != nil {
		return err
	}
	if verbs[firstWord(statement.Text)] != destructive {
		if err := c.refuseIfEmptied(before, after); err != nil {
			return err
		}
	}
	tagged, hasCount := countInTag(got.tags[0])
	affected := max(tagged, after.since(before))
	if affected > statement.MaxAffected {
		return db.TooManyRows(affected, statement.MaxAffected)
	}
	if hasCount || affected > 0 {
		rows.result.Affected = affected
	}
	return nil
}

// discardAll starts the clean-up after a write, which may have left settings and temporary tables behind.
func (c *conn) discardAll() {
	if c.isSpent {
		return
	}
	c.queue("DISCARD ALL")
	c.isPrepared = false
	c.startCleanUp()
}

type tableCount struct {
	file string
	rows int64
}

// counts is by a table's OID.
type counts map[string]tableCount

func (c *conn) countRows() (counts, error) {
	c.queue(countingIsOff)
	rows, err := c.query(tableCounts)
	if err != nil {
		return nil, err
	}
	all := counts{}
	for _, row := range rows {
		changed, err := strconv.ParseInt(row.text(2), 10, 64)
		if err != nil {
			return nil, db.StatementNotAllowed.Refuse("the server has track_counts off, so the rows that a write " +
				"changes cannot be counted; nothing was changed")
		}
		all[row.text(0)] = tableCount{file: row.text(1), rows: changed}
	}
	return all, nil
}

// since is needed because the server's counts include earlier transactions that it has yet to report.
func (after counts) since(before counts) int64 {
	var total int64
	for oid, count := range after {
		total += max(0, count.rows-before[oid].rows)
	}
	return total
}

// refuseIfEmptied finds a TRUNCATE or DROP within a function or a block, of which the prompt has not warned.
func (c *conn) refuseIfEmptied(before, after counts) error {
	held, err := c.query(heldTables)
	for _, row := range held {
		old, existed := before[row.text(0)]
		if existed && after[row.text(0)].file != old.file {
			return hiddenLoss()
		}
	}
	return err
}

func hiddenLoss() *preset.Refusal {
	return db.StatementNotAllowed.Refuse("the statement emptied, rewrote or dropped a table, which max_affected " +
		"cannot count, so it was rolled back; send TRUNCATE, ALTER or DROP as a statement of its own")
}

// countInTag returns the server's own count, which alone has the rows of a foreign table.
func countInTag(tag string) (count int64, found bool) {
	verb, _, _ := strings.Cut(tag, " ")
	if verbs[verb] != change {
		return 0, false
	}
	count, err := strconv.ParseInt(tag[strings.LastIndexByte(tag, ' ')+1:], 10, 64)
	return count, err == nil
}
