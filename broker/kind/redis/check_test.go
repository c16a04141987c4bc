package redis

import (
	"slices"
	"strings"
	"testing"

	"github.com/warden/warden/broker/kind/db"
)

func statementOf(text string, isWrite bool, params ...string) db.Statement {
	statement := db.Statement{Text: text, Write: isWrite}
	for _, param := range params {
		statement.Params = append(statement.Params, db.Param{Type: db.String, Text: param})
	}
	return statement
}

func expectRefusal(t *testing.T, statement db.Statement, want string) {
	t.Helper()
	if _, refusal := check(statement); refusal == nil || !strings.Contains(refusal.Error(), want) {
		t.Errorf("%.80s: want a refusal with %q, got %v", statement.Text, want, refusal)
	}
}

func TestSomeCommandsAreRefusedEvenAsWrites(t *testing.T) {
	for want, queries := range map[string][]string{
		"administration": {
			"CONFIG GET *", "cOnFiG set dir /", `"\x43ONFIG" GET *`, "ACL WHOAMI", "MODULE LOAD x", "DEBUG SLEEP 1",
			"MIGRATE h 1 k 0 1", "REPLICAOF h 1", "SHUTDOWN", "SAVE", "CLIENT LIST", "CLUSTER NODES", "FUNCTION LIST",
			"SCRIPT LOAD x", "RESTORE k 0 x", "SLOWLOG GET",
		},
		"a connection of its own": {"AUTH x", "HELLO 3", "MULTI", "WATCH k", "SUBSCRIBE c", "MONITOR", "SYNC", "RESET"},
		"a script":                {"EVAL x 0", "EVAL_RO x 0", "EVALSHA x 0", "FCALL f 0", "FCALL_RO f 0"},
		"database number":         {"SELECT 1", "FLUSHALL", "SWAPDB 0 1", "MOVE k 1", "COPY a b REPLACE dB 1"},
		"would wait":              {"BLPOP k 0", "XREADGROUP GROUP g c block 0 STREAMS s >"},
		"at most 100000":          {"SRANDMEMBER k -999999999", "ZRANDMEMBER k -100001", "SCAN 0 count 100001"},
		"knows to be safe": {
			"b840fc02 GET *", "MEMORY PURGE", "OBJECT", "OBJECT|ENCODING k", `"OBJECT ENCODING" k`, "ſcan 0", `""`,
			"GET; k",
		},
		"one line":      {"DEL a\nGET b", "DEL a \r\n GET b"},
		"not closed":    {`GET "a`, `GET 'a\'`, `GET "a\`},
		"closing quote": {`SET a {"b":1}`},
	} {
		for _, query := range queries {
			expectRefusal(t, statementOf(query, true), want)
		}
	}
}

func TestWhatOnlyLooksLikeAReadNeedsWrite(t *testing.T) {
	for _, query := range []string{
		"GETEX k PERSIST", "GETDEL k", "PFCOUNT k", "SORT k STORE d", "GEORADIUS k 0 0 1 m STORE d", "TOUCH k",
		"BITFIELD k SET u8 0 1", "XREADGROUP GROUP g c STREAMS s >", "PUBLISH c m", "SORT_RO k", "LCS a b", "FLUSHDB",
		"COPY db db",
	} {
		expectRefusal(t, statementOf(query, false), "needs write: true")
		checked, refusal := check(statementOf(query, true))
		if refusal != nil || !strings.Contains(checked.Irreversible, "cannot") {
			t.Errorf("%s: got %+v, %v", query, checked, refusal)
		}
	}
}

func TestAParameterIsOneWordAndNeverTheCommand(t *testing.T) {
	const hard = "a \"b\"\r\nFLUSHALL $2"
	for query, want := range map[string][]string{
		"HGET":                 {"HGET", hard, ""},
		"HGET user:$1:x $2":    {"HGET", "user:" + hard + ":x", ""},
		`MGET $2 $1 "$1" $ $a`: {"MGET", "", hard, "$1", "$", "$a"},
	} {
		if c, refusal := parse(statementOf(query, false, hard, "")); refusal != nil || !slices.Equal(c.words, want) {
			t.Errorf("%s: got %q, %v", query, c.words, refusal)
		}
	}
	expectRefusal(t, statementOf("$1 k", true, "GET"), "knows to be safe")
	expectRefusal(t, statementOf("XGROUP", true, "DESTROY", "s", "g"), "knows to be safe")
	expectRefusal(t, statementOf("COPY a b", true, "DB", "1"), "database number")
	expectRefusal(t, statementOf("GET $2", false, "a"), "does not have")
	expectRefusal(t, statementOf("GET $1", false, "a", "b"), "has no $2")
	expectRefusal(t, statementOf("GET "+strings.Repeat("$1", 99), false, strings.Repeat("a", 1<<16)), "1 MiB")
	expectRefusal(t, db.Statement{Text: "GET", Params: []db.Param{{Type: db.Null}}}, "no null")
}

func FuzzOnlyAReadIsAdmittedAsOne(f *testing.F) {
	f.Add(`get "a\x41\n" 'b\'' c$1`, "p")
	f.Add("object encoding", "k")
	f.Fuzz(func(t *testing.T, query, param string) {
		c, refusal := parse(statementOf(query, false, param))
		if refusal != nil {
			return
		}
		sent := strings.ToUpper(strings.Join(c.words[:len(strings.Fields(c.verb))], "|"))
		if !slices.Contains(strings.Fields(reads), sent) {
			t.Fatalf("%q was admitted", c.words)
		}
	})
}
