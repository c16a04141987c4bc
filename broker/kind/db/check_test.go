package db_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/warden/warden/broker"
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/postgres"
)

const (
	server = "type = 'postgres'\nhost = 'db.example'\nuser = 'app'\nsecret = 'key'\n"
	open   = server + "approval = 'auto'\nallow_write = true\nwindow = 60\n"

	queries = `
[[query]]
name = "find"
template = "SELECT $1, $2, $3, $4, $5"
param_types = ["Integer", "number", "bool", "text?", "json"]
readonly = true
[[query]]
name = "guarded"
template = "SELECT 1"
readonly = true
approval = "prompt"
[[query]]
name = "purge"
template = "DELETE FROM t"
[[query]]
name = "tidy"
template = "DELETE FROM t"
approval = "auto"
max_affected = 3
`
)

var kinds = kind.Set{postgres.Kind}

// judge returns what a preset makes of a call of db_query, in a line.
func judge(t *testing.T, keys, env, arguments string) string {
	t.Helper()
	p, err := kinds.Parse("db", []byte(keys))
	if err != nil {
		return err.Error()
	}
	call, refusal := broker.ReadCall(kinds.Tool("db_query"), []byte(`{"preset":"db",`+arguments+`}`))
	if refusal != nil {
		return refusal.Error()
	}
	_, a, refusal := p.In(env).Check(call.Request, time.Now())
	if refusal != nil {
		return refusal.Error()
	}
	return fmt.Sprintf("whole=%t %s read=%t scope=%q %v %s %s",
		a.NeedsWhole, a.Approval, a.Read, a.Scope, a.Details[0].Fields, a.Effect, a.Target)
}

func TestWhatAsksAndWhatAWindowCovers(t *testing.T) {
	const plain = open + "privileged = false\n" + queries
	const privileged = open + "privileged = true\n" + queries
	const denied = server + "approval = 'deny'\nallow_write = true\n" + queries
	const read, write = `"query":"SELECT 1"`, `"query":"DELETE FROM t","write":true`
	const find = `"query_name":"find","params":`
	for _, c := range []struct{ keys, arguments, want string }{
		{plain, read, `auto read=true scope="reads"`},
		{plain, write, `prompt read=false scope="" [] It is rolled back if it changes more than 100 rows. postgres`},
		{plain, `"query":"DELETE FROM t"`, "write: true"},
		{server, `"query":"DELETE FROM t"`, "allows only reads"},
		{server, write, "allows only reads"},
		{plain, read, "whole=false"},
		{plain, write, "whole=true"},
		{privileged, read, "whole=true"},
		{server, read, "If the account is privileged"},
		{open, write, "If the account is privileged"},
		{privileged, read, `prompt read=false scope="" [] The account is privileged`},
		{privileged, find + `[1,2,true,null,{}]`, `auto read=true scope="reads"`},
		{plain, `"query_name":"guarded","write":true`, `prompt read=true scope="query guarded with`},
		{plain, `"query_name":"purge","write":true`, `prompt read=false scope="query purge with`},
		{plain, `"query_name":"tidy"`, "repeat the call with write: true"},
		{server + queries, `"query_name":"tidy","write":true`, "allows only reads"},
		{plain, `"query_name":"tidy","write":true`, `auto read=false scope="query tidy with any parameters"`},
		{plain, `"query_name":"tidy","write":true,"max_affected":4`, `prompt read=false scope=""`},
		{plain, `"query":"DELETE FROM t -- a\r\n WHERE false","write":true`, "rows. It has 2 lines, and what follows"},
		{plain, `"query":"DELETE FROM t -- a\\n WHERE false","write":true`, `rows. A \n or \r within a line`},
		{plain, `"query":"DELETE FROM t\n WHERE false","write":true`, "100 rows. postgres"},
		{privileged, `"query":"SELECT 1 -- a\r, pg_reload_conf()"`, "carriage return"},
		{plain, `"query_name":"nope"`, "no query of this name"},
		{plain, read + `,"query_name":"find"`, "either query or query_name"},
		{open + "named_only = true\n" + queries, read, "only its named queries"},

		{plain, find + `["9007199254740993","1.50","true",7,"[1]"]`, `{1 9007199254740993} {2 1.50} {3 true} {4 "7"}`},
		{plain, find + `"[1,2,false,null,{\"a\":1}]"`, `{3 false} {4 null} {5 "{\"a\":1}"}`},
		{plain, find + `["1 OR 1",2,true,"",1]`, "parameter 1 of query find must be of type int"},
		{plain, find + `[1,null,true,"",1]`, "parameter 2 of query find must be of type number"},
		{plain, find + `[1]`, "takes the params [int, number, bool, text?, json], and got 1"},

		{server + "hidden_fields = ['ssn']", read, "hidden_fields: cannot hide a column"},
		{server + "tls = 'require'", read, "must be verify or off"},
		{server + "certificate = 'abc'", read, "SHA-256"},
		{denied, `"query_name":"tidy","write":true`, "approval_denied"},
		{server + queries + queries, read, "another query has this name"},
		{server + "[[query]]\nname = 'q'\ntemplate = 'DROP TABLE t'\nreadonly = true", read, "query.readonly"},
	} {
		if got := judge(t, c.keys, "", c.arguments); !strings.Contains(got, c.want) {
			t.Errorf("%s\n got %s\nwant %s", c.arguments, got, c.want)
		}
	}
}

func TestAnEnvironmentHasItsOwnServerAndRights(t *testing.T) {
	const keys = open + "tls = 'off'\n" +
		"[env.prod]\nhost = 'prod.example'\nport = 6543\nuser = 'ro'\nallow_write = false\n"
	got := judge(t, keys, "prod", `"query":"SELECT 1"`)
	if !strings.HasSuffix(got, "postgres://ro@prod.example:6543") {
		t.Error(got)
	}
	if got := judge(t, keys, "prod", `"query":"DELETE FROM t","write":true`); !strings.Contains(got, "only reads") {
		t.Error(got)
	}
	p, err := kinds.Parse("db", []byte(keys))
	if err != nil {
		t.Fatal(err)
	}
	if p.Rules.About().Warning == "" || p.In("prod").Rules.About().Warning != "" {
		t.Error("only the preset's own server should go without TLS")
	}
}

func TestANamedQueryHasATypeForEachParameter(t *testing.T) {
	for template, fits := range map[string]bool{
		`SELECT $1`: true,
		`SELECT $1::int+$1, '$2', 'it''s $3', "$4", a$5 /* $6 */ -- $7`: true,
		`SELECT $$ $2 $$, $1`:         true,
		`SELECT E'\' $2', $1`:         true,
		`SELECT ($1,$2)`:              false,
		`SELECT * FROM t WHERE id = `: false,
	} {
		keys := fmt.Sprintf("%s[[query]]\nname = 'q'\ntemplate = %q\nparam_types = ['int']\n", server, template)
		_, err := kinds.Parse("db", []byte(keys))
		if (err == nil) != fits || !fits && !strings.Contains(err.Error(), "one type for each parameter") {
			t.Errorf("%s: %v", template, err)
		}
	}
}
