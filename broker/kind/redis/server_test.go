//go:build linux

package redis

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/warden/warden/broker/kind/kindtest"
	"github.com/warden/warden/broker/kind/redis/redistest"
	"github.com/warden/warden/keychain/keychaintest"
)

func TestTheKindPassesTheSuite(t *testing.T) {
	t.Parallel()
	kindtest.Run(t, kinds, redistest.Subject, kindtest.Direct(kinds))
}

func TestTheTableAgreesWithTheServersFlags(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	var commands []any
	r.must(json.Unmarshal([]byte(r.cli("COMMAND", "-2", "--json")), &commands))
	// The server gives these no flag, since they read no key.
	keyless := []string{"ECHO", "INFO", "LASTSAVE", "PING", "TIME", "MEMORY", "PUBSUB"}
	checked := 0
	for i := 0; i < len(commands); i++ {
		entry := commands[i].([]any)
		if subcommands := entry[9].([]any); len(subcommands) > 0 {
			commands = append(commands, subcommands...)
			continue
		}
		words := strings.Split(entry[0].(string), "|")
		has := func(flag any) bool { return slices.Contains(entry[2].([]any), flag) }
		_, class := classify(words)
		isRead := class == read || class == costly
		switch {
		case (isRead || class == write) && (has("admin") || has("noscript")),
			isRead && (has("write") || has("may_replicate")),
			isRead && !has("readonly") && !slices.Contains(keyless, upper(words[0])):
			t.Errorf("%s has the class %d, and the flags %v", words, class, entry[2])
		case class == unknown && (has("readonly") || has("write")):
			t.Logf("%s is not in the table", words)
		case isRead:
			checked++
		}
	}
	if checked < 100 {
		t.Fatalf("only %d reads were checked", checked)
	}
}

func TestAReadsOptionsCannotWrite(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.cli("GEOADD places 0 0 here")
	for _, query := range []string{
		"GEORADIUS_RO places 0 0 1 km STORE copy", "GEORADIUSBYMEMBER_RO places here 1 km STOREDIST copy",
		"GEOSEARCH places FROMMEMBER here BYRADIUS 1 km STORE copy", "BITFIELD_RO copy SET u8 0 1",
	} {
		r.expect(r.read(query), "failed")
	}
	r.equal(r.cli("EXISTS copy"), "0")
}

func TestAQueryIsSplitAsRedisCLIDoes(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for i, words := range []string{
		"a  b\tc", `"a b" 'c d' "" ''`, `"\x41\xff\x00\xZZ\x4" "\n\r\t\b\a\q\\\""`, `'a\'b\n\\ c' a\nb`,
		`a"b c" d'e f'`, `é $1 "it's" '"'`,
	} {
		r.cli(fmt.Sprintf("RPUSH theirs%d %s", i, words))
		r.expect(r.write(fmt.Sprintf("RPUSH ours%d %s", i, words), ""), "RPUSH\n")
		r.equal(r.cli(fmt.Sprintf("LRANGE ours%d 0 -1", i), "--no-raw"),
			r.cli(fmt.Sprintf("LRANGE theirs%d 0 -1", i), "--no-raw"))
	}
}

func TestResultsAreExact(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.cli(`MSET empty "" binary "\xff\x00" text "é\n\"1\""` + "\nHSET h a 1\nZADD z 1.5 m\nXADD s 1-1 f v")
	table := func(columns, rows string) string { return `{"columns":[` + columns + `],"rows":[` + rows + "]}" }
	for query, want := range map[string]string{
		"get missing":              "GET\nnull",
		"GET empty":                "GET\n" + `""`,
		"GET text":                 "GET\n" + `"é\n\"1\""`,
		"GET binary":               "GET\n" + `{"hex":"ff00"}`,
		"object Encoding empty":    "OBJECT ENCODING\n" + `"embstr"`,
		"LRANGE missing 0 -1":      "LRANGE: 0 rows\n" + table(`"value"`, ""),
		"MGET empty missing":       "MGET: 2 rows\n" + table(`"value"`, "\n[\"\"],\n[null]"),
		"HGETALL h":                "HGETALL: 1 row\n" + table(`"field","value"`, "\n"+`["a","1"]`),
		"ZRANGE z 0 -1 withscores": "ZRANGE: 1 row\n" + table(`"member","score"`, "\n"+`["m","1.5"]`),
		"SCAN 0 MATCH h COUNT 99":  "SCAN: 1 row\n" + table(`"cursor","items"`, "\n"+`["0",["h"]]`),
		"XRANGE s - +":             "XRANGE: 1 row\n" + table(`"value"`, "\n"+`[["1-1",["f","v"]]]`),
	} {
		r.equal(r.read(query), want)
	}
	r.equal(r.write("INCRBY n", "9223372036854775807"), "INCRBY\n\"9223372036854775807\"")
	r.expect(r.read("GET h"), "GET failed", "WRONGTYPE: ")
	r.expect(r.cli("INFO commandstats"), "cmdstat_ping:calls=12,") // Each call but the first had a kept connection.
}

func TestNoSecretIsShownAndNoDataIsLogged(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.cli(fmt.Sprintf(`MSET binary "\xff%s" %s:1 a %[2]s:2 a`, url.QueryEscape(kindtest.Secret), kindtest.Secret))
	r.expect(r.read("GET binary"), hex.EncodeToString([]byte("\xff[redacted]")))
	r.expect(r.schema("cache", ""), `2 string "[redacted]:*"`)

	r.expect(r.write("SET private-key", `"private-value"`), "OK")
	r.expect(r.write("XGROUP CREATECONSUMER private-key private-group c", ""), "failed")
	r.expect(r.schema("cache", "private-key"), "string")
	for _, query := range []string{"private", "CONFIG private", "OBJECT private", `GET "private`, "SET private"} {
		r.read(query)
	}
	log, err := os.ReadFile(r.home.Path("audit.jsonl"))
	r.must(err)
	r.expect(string(log), `"SET"`, `"XGROUP CREATECONSUMER"`)
	if strings.Contains(strings.ToLower(string(log)), "private") {
		t.Fatalf("the log has data:\n%s", log)
	}
}

func TestALargeReplyStopsAtTheLimit(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.addPreset("small", "secret = 'key'\nmax_download_bytes = 2000")
	r.cli(`SETRANGE big 5000000 a
		EVAL "for i=1,5000 do redis.call('RPUSH','list',i) redis.call('SET','k:'..i,i) end" 0`)
	for _, query := range []string{"GET big", "LRANGE list 0 -1", "KEYS *"} {
		r.expect(r.readBy("small", query), "stopped at the limit of 2000 bytes")
		r.equal(r.readBy("small", "LLEN list"), "LLEN\n5000")
	}
	r.expect(r.read("KEYS k:1??"), "KEYS: 100 rows", `["k:150"]`)
	if strings.Contains(r.cli("INFO commandstats"), "cmdstat_keys") {
		t.Error("KEYS reached the server")
	}
	r.expect(r.schema("cache", ""), "keys: 5002; sampled: 1000", `string "k:*", such as "k:1`)
}

func TestAHugeValueCostsNoMemory(t *testing.T) {
	keychaintest.Stress(t)
	r := newRig(t)
	r.cli("SETRANGE big 500000000 a")
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	r.expect(r.read("GET big"), "stopped at the limit")
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; used > 4<<20 {
		t.Fatalf("the call allocated %d bytes", used)
	}
}

func TestANamedQueryPlacesItsParameters(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.cli(`HSET "user:a b" name Ada`)
	r.addPreset("named", "secret = 'key'\nnamed_only = true\n"+
		"[[query]]\nname = 'user'\ntemplate = 'HGET user:$1 name'\nparam_types = ['text']\nreadonly = true")
	r.expect(r.callWith(t.Context(), "named", "db_query", `"query_name":"user","params":["a b"]`), `"Ada"`)
	r.expect(r.readBy("named", "GET a"), "statement_not_allowed")
}

func TestSchema(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.equal(r.schema("cache", ""), "schema\nkeys: 0; sampled: 0; prefixes: 0")
	r.cli("HSET app:user:1:x a 1 b 2\nHSET app:user:2 a 1\nRPUSH jobs a\nEXPIRE jobs 100000\nSET " +
		strings.Repeat("k", 2000) + " 1")
	r.equal(r.schema("cache", ""), "schema\nkeys: 4; sampled: 3; prefixes: 2\n"+
		`2 hash "app:user:*", such as "app:user:1:x"`+"\n"+`1 list "jobs"`)
	r.equal(r.schema("cache", "app:user:1:x"), "schema\nhash; fields: 2; no expiry")
	r.expect(r.schema("cache", "jobs"), "list; items: 1; expires in ")
	r.expect(r.schema("cache", "missing"), "no such key")
}

const waitForEver = "XREAD BLOCK 0 STREAMS s $"

func TestATimeOutOrACancelledCallEndsOnTheServer(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	ctx, cancel := context.WithCancel(t.Context())
	got := inBackground(func() string { return r.callWith(ctx, "cache", "db_query", `"query":"`+waitForEver+`"`) })
	r.awaitBlockedClients(1)
	cancel()
	r.expect(<-got, "cancel")
	r.awaitBlockedClients(0)

	r.addPreset("brief", "secret = 'key'\ntimeout = 1")
	r.expect(r.readBy("brief", waitForEver), "timeout")
	r.awaitBlockedClients(0)
	r.expect(r.read("PING"), "PONG")
}

func TestAWriteThatTimesOutHasAnUnknownOutcome(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.home.Set("cache", "timeout", 2)
	r.cli("CLIENT PAUSE 600000 WRITE")
	r.expect(r.write("INCR n", ""), "outcome_unknown")
}

func TestARestartFailsOnlyTheCallsUnderWay(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.expect(r.read("PING"), "PONG")
	r.restart()
	r.equal(r.write("INCR n", ""), "INCR\n1")

	r.cli("CLIENT PAUSE 600000 WRITE")
	wrote := inBackground(func() string { return r.write("INCR n", "") })
	read := inBackground(func() string { return r.read(waitForEver) })
	r.awaitBlockedClients(2)
	r.restart()
	r.expect(<-wrote, "outcome_unknown")
	r.expect(<-read, "upstream_")
	r.equal(r.read("GET n"), "GET\nnull")
}
