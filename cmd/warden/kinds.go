package main

import (
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/httpapi"
	"github.com/warden/warden/broker/kind/mysql"
	"github.com/warden/warden/broker/kind/postgres"
	"github.com/warden/warden/broker/kind/redis"
	"github.com/warden/warden/broker/kind/signing"
	"github.com/warden/warden/broker/kind/ssh"
)

// kinds are the types of preset that Warden has. A new kind is one more line here. The first is the default.
var kinds = kind.Set{
	httpapi.Kind,
	ssh.Kind,
	signing.Kind,
	postgres.Kind,
	mysql.Kind,
	redis.Kind,
}
