package mysql

import (
	"context"
	"database/sql/driver"
	"strings"

	"github.com/warden/warden/broker/kind/db"
	"github.com/warden/warden/preset"
)

// Each of these queries gives one line a row. A server without a current database lists all but its own.
const (
	listTables = `SELECT CONCAT(IF(DATABASE() IS NULL, CONCAT(table_schema, '.'), ''), table_name,
		CASE WHEN table_type LIKE '%VIEW' THEN ' (view)' WHEN table_type = 'SEQUENCE' THEN ' (sequence)'
		ELSE CONCAT(' (~', COALESCE(table_rows, 0), ' rows',
		IF(engine = 'InnoDB', '', CONCAT(', ', COALESCE(engine, '?'))), ')') END)
		FROM information_schema.tables
		WHERE table_schema = DATABASE() OR DATABASE() IS NULL
		AND table_schema NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema')
		ORDER BY table_schema, table_name`

	ofTable = ` WHERE table_schema = COALESCE(?, DATABASE()) AND table_name = ? `

	listColumns = `SELECT CONCAT_WS(' ', column_name, column_type, IF(is_nullable = 'NO', 'not null', NULL),
		CONCAT('default ', IF(column_default = '', '''''', NULLIF(column_default, 'NULL'))),
		NULLIF(TRIM(REPLACE(extra, 'DEFAULT_GENERATED', '')), ''), CONCAT('-- ', NULLIF(column_comment, '')))
		FROM information_schema.columns` + ofTable + `ORDER BY ordinal_position`

	listIndexes = `SELECT CONCAT(
		CASE WHEN index_name = 'PRIMARY' THEN 'primary key' WHEN non_unique = 0 THEN CONCAT('unique ', index_name)
		WHEN index_type = 'BTREE' THEN CONCAT('index ', index_name)
		ELSE CONCAT(LOWER(index_type), ' index ', index_name) END,
		' (', GROUP_CONCAT(COALESCE(column_name, 'an expression'), COALESCE(CONCAT('(', sub_part, ')'), '')
		ORDER BY seq_in_index SEPARATOR ', '), ')')
		FROM information_schema.statistics` + ofTable + `GROUP BY index_name, non_unique, index_type
		ORDER BY index_name <> 'PRIMARY', index_name`

	listForeignKeys = `SELECT CONCAT('foreign key (',
		GROUP_CONCAT(column_name ORDER BY ordinal_position SEPARATOR ', '),
		') references ', IF(referenced_table_schema = table_schema, '', CONCAT(referenced_table_schema, '.')),
		referenced_table_name, ' (', GROUP_CONCAT(referenced_column_name ORDER BY ordinal_position SEPARATOR ', '), ')')
		FROM information_schema.key_column_usage` + ofTable + `AND referenced_table_name IS NOT NULL
		GROUP BY constraint_name, table_schema, referenced_table_schema, referenced_table_name ORDER BY constraint_name`
)

var lineEnds = strings.NewReplacer("\r\n", " ", "\n", " ", "\r", " ")

func (c *conn) Schema(ctx context.Context, table string, result *db.Result) error {
	return c.use(ctx, false, func() error {
		// Some modes change what CONCAT and '' mean.
		if err := c.exec("SET sql_mode = '', group_concat_max_len = 65536"); err != nil {
			return err
		}
		if table != "" {
			return unlessFull(c.describe(table, result))
		}
		count, err := c.addLines(listTables, nil, result)
		if err == nil && count == 0 {
			result.Note = "no tables"
		}
		return unlessFull(err)
	})
}

func (c *conn) describe(table string, result *db.Result) error {
	for _, name := range readingsOf(table) {
		count, err := c.addLines(listColumns, name, result)
		if err != nil {
			return err
		}
		if count == 0 {
			continue
		}
		if _, err := c.addLines(listIndexes, name, result); err != nil {
			return err
		}
		_, err = c.addLines(listForeignKeys, name, result)
		return err
	}
	return preset.InvalidRequest.Refuse("the account sees no table of that name; leave out table to list them")
}

// readingsOf returns the database and table that a name may mean. A table's own name can have a dot in it.
func readingsOf(name string) [][]db.Param {
	text := func(part string) db.Param { return db.Param{Type: db.String, Text: unquote(part)} }
	readings := [][]db.Param{{{Type: db.Null}, text(name)}}
	if database, table, found := cutUnquoted(name, "."); found {
		readings = append(readings, []db.Param{text(database), text(table)})
	}
	return readings
}

func (c *conn) addLines(text string, params []db.Param, result *db.Result) (count int, err error) {
	rows, err := c.start(db.Statement{Text: text, Params: params}, alwaysReady)
	if err != nil {
		return 0, err
	}
	err = c.fill(rows, result, func(row []driver.Value) error {
		count++
		return result.Row([]byte(lineEnds.Replace(asText(row)[0])))
	})
	return count, err
}
