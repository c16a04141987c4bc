// Package postgres is the kind for PostgreSQL. The server, and no guess at a statement's text, holds a read to reading.
package postgres

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/warden/warden/broker/kind/db"
)

// Engine speaks to PostgreSQL.
var Engine = &db.Engine{
	Type:             "postgres",
	Schemes:          []string{"postgres", "postgresql"},
	DefaultPort:      5432,
	NeedsUser:        true,
	HasSchemas:       true,
	WrongPassword:    "28P01",
	Check:            check,
	CountParams:      countParams,
	Connect:          connect,
	ReadOnlyAccount:  readOnlyAccount,
	Serve:            serveRun,
	HasMachineRights: hasMachineRights,
}

// Kind is the type of preset.
var Kind = db.NewKind(Engine)

// readOnlyAccount does without pg_read_all_data, whose members can read every account's password verifier.
func readOnlyAccount(database, password string) string {
	return fmt.Sprintf(`CREATE ROLE warden_reader LOGIN PASSWORD %s;
GRANT CONNECT ON DATABASE %s TO warden_reader;
GRANT USAGE ON SCHEMA public TO warden_reader;
GRANT SELECT ON ALL TABLES IN SCHEMA public TO warden_reader;
ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT SELECT ON TABLES TO warden_reader;`,
		password, `"`+strings.ReplaceAll(cmp.Or(database, "postgres"), `"`, `""`)+`"`)
}
