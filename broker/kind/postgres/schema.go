package postgres

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"unicode"

	"github.com/warden/warden/broker/kind/db"
)

// catalogOnly keeps the functions and operators of other accounts out of the queries below, which may run as a
// superuser. It saves the account's own path first.
const (
	savePath    = `SELECT pg_catalog.set_config('warden.path', pg_catalog.current_schemas(true)::pg_catalog.text, true)`
	catalogOnly = `SET LOCAL search_path = pg_catalog, pg_temp`
)

// relations has the shortest name by which the account can reach each table or view, and a line that describes it.
const relations = `WITH path AS (SELECT current_setting('warden.path')::name[] AS schemas),
named AS (
	SELECT c.oid, relname, nspname, relkind, reltuples, relispartition, place,
		format('%I.%I', nspname, relname) AS full_name,
		CASE WHEN place = min(place) OVER (PARTITION BY relname) THEN quote_ident(relname)
			ELSE format('%I.%I', nspname, relname) END AS name
	FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace, path, array_position(schemas, nspname) place
	WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND relpersistence <> 't' AND has_schema_privilege(n.oid, 'USAGE')),
relations AS (
	SELECT *, concat_ws(' ', name,
		CASE relkind WHEN 'v' THEN 'view' WHEN 'm' THEN 'materialized view' WHEN 'f' THEN 'foreign'
			WHEN 'p' THEN 'partitioned' END,
		CASE WHEN reltuples > 0 THEN format('~%s rows', reltuples::bigint) END,
		CASE WHEN NOT has_any_column_privilege(oid, 'SELECT') THEN '(not readable)' END,
		'-- ' || obj_description(oid, 'pg_class')) AS line
	FROM named) `

const listTables = relations + `SELECT line FROM relations
WHERE nspname NOT IN ('pg_catalog', 'information_schema') AND NOT relispartition ORDER BY place, nspname, relname`

// describeTable takes a name as it is listed, or with no quotes, or in any letter case.
const describeTable = relations + `, chosen AS (
	SELECT oid, line FROM relations
	WHERE lower($1) IN (lower(name), lower(full_name), lower(relname), lower(nspname || '.' || relname),
		lower('"' || relname || '"'), lower('"' || nspname || '"."' || relname || '"'))
	ORDER BY $1 IN (name, full_name) DESC, $1 IN (relname::text, nspname || '.' || relname) DESC, place, nspname
	LIMIT 1)
SELECT line FROM (
	SELECT 0 AS part, 0 AS place, line FROM chosen
	UNION ALL
	SELECT 1, attnum, concat_ws(' ', quote_ident(attname), format_type(atttypid, atttypmod),
		(SELECT '(' || string_agg(quote_literal(enumlabel), ',' ORDER BY enumsortorder) || ')'
			FROM pg_enum WHERE enumtypid = atttypid),
		CASE WHEN attnotnull THEN 'not null' END,
		CASE WHEN attidentity <> '' THEN 'identity' END,
		CASE WHEN pg_get_expr(adbin, adrelid) ~ '^nextval[^)]*[)]$' THEN 'serial'
			WHEN attgenerated <> '' THEN 'generated ' || pg_get_expr(adbin, adrelid)
			ELSE 'default ' || pg_get_expr(adbin, adrelid) END,
		'-- ' || col_description(attrelid, attnum))
	FROM chosen JOIN pg_attribute ON attrelid = chosen.oid LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
	WHERE attnum > 0 AND NOT attisdropped
	UNION ALL
	SELECT 2, strpos('pufcx', contype::text), pg_get_constraintdef(k.oid, true)
	FROM chosen JOIN pg_constraint k ON conrelid = chosen.oid WHERE contype IN ('p', 'u', 'f', 'c', 'x')
	UNION ALL
	SELECT 3, 0, concat(CASE WHEN indisunique THEN 'UNIQUE ' END, 'INDEX ', quote_ident(i.relname), ' ',
		regexp_replace(
			regexp_replace(pg_get_indexdef(indexrelid, 0, true), '^.*? USING (?=\w+ \()', ''), '^btree ', ''))
	FROM chosen JOIN pg_index ON indrelid = chosen.oid JOIN pg_class i ON i.oid = indexrelid
	WHERE NOT EXISTS (SELECT FROM pg_constraint WHERE conindid = indexrelid AND contype IN ('p', 'u', 'x'))
) lines ORDER BY part, place, line`

// undefinedTable is the server's own code for a table that is not there.
const undefinedTable = "42P01"

// Schema implements db.Conn.
func (c *conn) Schema(ctx context.Context, name string, result *db.Result) error {
	return c.use(ctx, func() error {
		c.queue("BEGIN READ ONLY")
		c.queue("SET LOCAL standard_conforming_strings = on")
		c.queue(savePath)
		if _, err := c.query(catalogOnly); err != nil {
			err = c.staleIfBroken(err)
			c.isSpent = true
			return err
		}
		if name == "" {
			c.queue(listTables)
		} else {
			c.queue(describeTable, []byte(name))
		}
		c.endRequest()
		c.queue("ROLLBACK")
		c.endRequest()
		var lines collector
		if _, err := c.send(&lines); err != nil {
			return err
		}
		if name != "" && len(lines.rows) == 0 {
			return &db.ServerError{Code: undefinedTable, Message: "there is no such table; leave table out for a list"}
		}
		return writeLines(lines.rows, result)
	})
}

func writeLines(rows []textRow, result *db.Result) error {
	for _, row := range rows {
		line := row.text(0)
		if strings.ContainsFunc(line, unicode.IsControl) {
			line = strconv.Quote(line) // A name or a comment could otherwise pass for further lines.
		}
		err := result.Row([]byte(line))
		if errors.Is(err, db.ErrFull) {
			return nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}
