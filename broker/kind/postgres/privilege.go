package postgres

import (
	"context"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// rights is what makes an account privileged. Its queries run under the account's own search_path, so they name the
// schema of everything, operators included.
type rights struct {
	// ofRole is the WHEN clauses that name a right of a row of pg_roles.
	ofRole string
	// functions are those that the account must not be allowed to call, with commas between.
	functions string
}

// machineRights reach the server's files or programs.
func machineRights(version int) rights {
	r := rights{
		ofRole: `WHEN rolsuper THEN 'a superuser'
			WHEN rolreplication THEN 'allowed to replicate'
			WHEN rolname OPERATOR(pg_catalog.=)
				ANY ('{pg_execute_server_program,pg_read_server_files,pg_write_server_files}')
			THEN pg_catalog.concat('a member of ', rolname) `,
		functions: "pg_read_file,pg_read_binary_file,pg_ls_dir,lo_import,lo_export," +
			"pg_file_write,pg_file_rename,pg_file_unlink",
	}
	if version < 16 { // Such an account can make itself a member of the roles above.
		r.ofRole += `WHEN rolcreaterole THEN 'allowed to create roles' `
	}
	return r
}

// lastingRights adds those with which a read could do what no rollback undoes.
func lastingRights(version int) rights {
	r := machineRights(version)
	r.ofRole += `WHEN rolname OPERATOR(pg_catalog.=) 'pg_signal_backend' THEN 'a member of pg_signal_backend'
		WHEN pg_catalog.has_column_privilege(oid, 'pg_catalog.pg_authid'::pg_catalog.regclass, 'rolpassword', 'SELECT')
			OR pg_catalog.has_column_privilege(oid, 'pg_catalog.pg_shadow'::pg_catalog.regclass, 'passwd', 'SELECT')
		THEN 'allowed to read password verifiers, as pg_read_all_data is' `
	r.functions += ",dblink,dblink_exec,dblink_connect,dblink_connect_u,pg_reload_conf,pg_promote,pg_switch_wal," +
		"pg_wal_replay_pause,pg_wal_replay_resume,pg_backup_start,pg_create_restore_point,pg_stat_reset"
	if version < 16 { // There a statement can lift READ ONLY, and a sequence is never rolled back.
		r.ofRole += `WHEN EXISTS (SELECT FROM pg_catalog.pg_sequence
				WHERE pg_catalog.has_sequence_privilege(r.oid, seqrelid, 'USAGE, UPDATE'))
			THEN 'allowed to change a sequence, which a read can do before PostgreSQL 16' `
	}
	return r
}

// query has a row for the account and for each role that it is a member of, since set_config can switch to one even in
// a read. The row names a right, or is NULL. Functions in SQL (14) only wrap the others, and some are open to all.
func (r rights) query() string {
	return `SELECT CASE ` + r.ofRole + `ELSE (
		SELECT pg_catalog.concat('allowed to call ', proname) FROM pg_catalog.pg_proc p
		WHERE proname OPERATOR(pg_catalog.=) ANY ('{` + r.functions + `}') AND prolang OPERATOR(pg_catalog.<>) 14
			AND pg_catalog.has_function_privilege(r.oid, p.oid, 'EXECUTE') LIMIT 1) END AS privilege
	FROM pg_catalog.pg_roles r WHERE pg_catalog.pg_has_role(session_user, oid, 'MEMBER')`
}

// gravest has one row, which names the gravest right if there is any.
func (r rights) gravest() string {
	return r.query() + " ORDER BY rolsuper DESC, privilege NULLS LAST LIMIT 1"
}

// guard fails if the account has any of the rights. The server then skips what follows it in the request.
func (r rights) guard() string {
	return `SELECT FROM (` + r.query() + `) rights WHERE 1 OPERATOR(pg_catalog./) (privilege IS NULL)::integer IS NULL`
}

// majorVersion is 0 if the server does not say, and that counts as old.
func majorVersion(conn *pgconn.PgConn) int {
	version := conn.ParameterStatus("server_version")
	major, _ := strconv.Atoi(strings.TrimSuffix(version, strings.TrimLeft(version, "0123456789")))
	return major
}

// MachinePrivilege names a right, such as "a superuser", with which the account could reach the server's files or
// programs. It returns "" if there is none. Conn.Privilege counts more: all that could outlast a read's rollback.
func MachinePrivilege(ctx context.Context, conn *pgconn.PgConn) (string, error) {
	result := conn.ExecParams(ctx, machineRights(majorVersion(conn)).gravest(), nil, nil, nil, nil).Read()
	if len(result.Rows) == 0 || len(result.Rows[0]) == 0 {
		return "", result.Err
	}
	return string(result.Rows[0][0]), result.Err
}

// Privilege implements db.Conn.
func (c *conn) Privilege(ctx context.Context) (privilege string, err error) {
	err = c.use(ctx, func() error {
		privilege, err = c.privilege()
		return err
	})
	return privilege, err
}

func (c *conn) privilege() (string, error) {
	rows, err := c.query(c.rights.gravest())
	if len(rows) == 0 {
		return "", err
	}
	return rows[0].text(0), err
}
