// Package redis is the kind for Redis, and for servers that have its commands.
//
// Redis has no read-only session, so the table in commands.go decides what is a read. A command that is not in the
// table is refused, since it could be an administrator's command under another name.
package redis

import "github.com/warden/warden/broker/kind/db"

// Kind is the type "redis".
var Kind = db.NewKind(&db.Engine{
	Type:            "redis",
	Schemes:         []string{"redis", "rediss"},
	DefaultPort:     6379,
	MayLackPassword: true,
	IsKeyValue:      true,
	WrongPassword:   "WRONGPASS",
	Check:           check,
	Connect:         connect,
	ReadOnlyAccount: func(_, password string) string {
		return "ACL SETUSER reader on >" + password + " ~* +@read +ping +select"
	},
})
