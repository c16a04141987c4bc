// Package mysql is the kind for MySQL and MariaDB.
//
// A read is one statement, of a sort that cannot end its transaction, in a read-only transaction of a read-only
// session. The session is reset after every run.
package mysql

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/warden/warden/broker/kind/db"
)

// Kind is the type "mysql".
var Kind = db.NewKind(&db.Engine{
	Type:            "mysql",
	Schemes:         []string{"mysql", "mariadb", "mysql2"},
	DefaultPort:     3306,
	NeedsUser:       true,
	WrongPassword:   "1045",
	Check:           check,
	CountParams:     countParams,
	Connect:         connect,
	ReadOnlyAccount: readOnlyAccount,
})

func readOnlyAccount(database, password string) string {
	return fmt.Sprintf("CREATE USER warden_reader IDENTIFIED BY %s;\n"+
		"GRANT SELECT, SHOW VIEW ON %s.* TO warden_reader;", password, quoteName(cmp.Or(database, "your_database")))
}

func quoteName(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }
