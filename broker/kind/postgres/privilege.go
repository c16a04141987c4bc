package postgres

import (
	"context"

	"github.com/jackc/pgx/v5/pgconn"
)

// These queries run under the account's own search_path, so they name the schema of everything, operators included.

// accountRoles are the account and each role that it is a member of. set_config can switch to one even in a read.
const accountRoles = `WITH roles AS MATERIALIZED (
	SELECT oid, rolname, rolsuper, rolreplication, rolcreaterole FROM pg_catalog.pg_roles
	WHERE pg_catalog.pg_has_role(session_user, oid, 'MEMBER')) `

// isBefore16 holds where CREATEROLE can join almost any role, and where a statement can lift READ ONLY.
const isBefore16 = `pg_catalog.current_setting('server_version_num')::integer OPERATOR(pg_catalog.<) 160000`

// machineRights lists the rights that reach the server's files or programs.
const machineRights = `
SELECT 'a superuser' FROM roles WHERE rolsuper
UNION ALL SELECT CASE
	WHEN rolreplication THEN 'allowed to replicate'
	WHEN rolcreaterole THEN 'allowed to create roles'
	ELSE pg_catalog.concat('a member of ', rolname) END
FROM roles WHERE rolreplication OR rolcreaterole AND ` + isBefore16 + `
	OR rolname OPERATOR(pg_catalog.=) ANY ('{pg_execute_server_program,pg_read_server_files,pg_write_server_files}')
UNION ALL ` + mayCall + `'{pg_read_file,pg_read_binary_file,pg_ls_dir,lo_import,lo_export,
	pg_file_write,pg_file_rename,pg_file_unlink}')`

// mayCall is followed by a list of functions. Those in SQL only wrap the others, and everyone may call some of them.
const mayCall = `SELECT pg_catalog.concat('allowed to call ', proname) FROM pg_catalog.pg_proc p
WHERE prolang OPERATOR(pg_catalog.<>) 14
	AND EXISTS (SELECT FROM roles WHERE pg_catalog.has_function_privilege(roles.oid, p.oid, 'EXECUTE'))
	AND proname OPERATOR(pg_catalog.=) ANY (`

// lastingRights lists the other rights with which a read could do what no rollback undoes.
const lastingRights = `
SELECT CASE WHEN rolname OPERATOR(pg_catalog.=) 'pg_signal_backend' THEN 'a member of pg_signal_backend'
	ELSE 'allowed to read password verifiers, as pg_read_all_data is' END
FROM roles WHERE rolname OPERATOR(pg_catalog.=) 'pg_signal_backend'
	OR pg_catalog.has_column_privilege(oid, 'pg_catalog.pg_authid'::pg_catalog.regclass, 'rolpassword', 'SELECT')
	OR pg_catalog.has_column_privilege(oid, 'pg_catalog.pg_shadow'::pg_catalog.regclass, 'passwd', 'SELECT')
UNION ALL ` + mayCall + `'{dblink,dblink_exec,dblink_connect,dblink_connect_u,pg_reload_conf,pg_promote,pg_switch_wal,
	pg_wal_replay_pause,pg_wal_replay_resume,pg_backup_start,pg_create_restore_point,pg_stat_reset}')
UNION ALL SELECT 'allowed to change a sequence, which a read can do before PostgreSQL 16'
FROM pg_catalog.pg_sequence WHERE ` + isBefore16 + `
	AND EXISTS (SELECT FROM roles WHERE pg_catalog.has_sequence_privilege(roles.oid, seqrelid, 'USAGE, UPDATE'))`

// privilegeQuery has a row if the server cannot hold the account to reading.
const privilegeQuery = accountRoles + machineRights + " UNION ALL " + lastingRights + " LIMIT 1"

// MachinePrivilege names a right, such as "a superuser", with which the account could reach the server's files or
// programs. It returns "" if there is none. Conn.Privilege counts more: all that could outlast a read's rollback.
func MachinePrivilege(ctx context.Context, conn *pgconn.PgConn) (string, error) {
	result := conn.ExecParams(ctx, accountRoles+machineRights+" LIMIT 1", nil, nil, nil, nil).Read()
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
	rows, err := c.query(privilegeQuery)
	if len(rows) == 0 {
		return "", err
	}
	return rows[0].text(0), err
}
