//go:build linux

package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/warden/warden/broker/kind/db/dbtest"
	"github.com/warden/warden/broker/kind/kindtest"
	"github.com/warden/warden/broker/kind/postgres/postgrestest"
	"github.com/warden/warden/keychain/keychaintest"
)

// A sessionWorld has a database of its own, the preset "db" that allows sessions there, and a person who says yes.
type sessionWorld struct {
	*world
	server *postgrestest.Server
	// name is the database's, and its owner's.
	name string
	// flags show the command PostgreSQL's programs.
	flags string
}

const (
	sessionKeys = "allow_sessions = true\nurl_env = 'DATABASE_URL'\n"
	// sessionQuery begins a command that prints only the values of a statement.
	sessionQuery = `psql -XAtq "$DATABASE_URL" -c `
)

func TestSessions(t *testing.T) {
	t.Parallel()
	server := postgrestest.Start(t, postgrestest.Options{TLS: true})
	for name, test := range map[string]func(*sessionWorld){
		"real programs":      (*sessionWorld).testRealPrograms,
		"encryption":         (*sessionWorld).testEncryption,
		"refusals":           (*sessionWorld).testRefusals,
		"one answer":         (*sessionWorld).testOneAnswer,
		"a denial":           (*sessionWorld).testDenial,
		"privilege":          (*sessionWorld).testPrivilege,
		"known privilege":    (*sessionWorld).testKnownPrivilege,
		"a stored URL":       (*sessionWorld).testStoredURLInAFile,
		"no password inside": (*sessionWorld).testNoPasswordInside,
		"from a URL":         (*sessionWorld).testFromURL,
		"cancel keys":        (*sessionWorld).testCancelKeys,
		"stopping":           (*sessionWorld).testStopping,
		"other runs":         (*sessionWorld).testOtherRuns,
	} {
		t.Run(name, func(t *testing.T) { test(newSessionWorld(t, server, "postgres-new")) })
	}
}

func TestSessionsOfTheOldVersion(t *testing.T) {
	keychaintest.Stress(t)
	server := postgrestest.Start(t, postgrestest.Options{Old: true})
	w := newSessionWorld(t, server, "postgres-old")
	w.testRealPrograms()
	w.testStopping()
}

func TestKeysOfSessionsThatCannotWork(t *testing.T) {
	for keys, want := range map[string]string{
		"type = 'redis'\nallow_sessions = true":                       "tools only for now",
		"type = 'redis'\nurl_env = 'REDIS_URL'":                       "tools only for now",
		"type = 'postgres'\nurl_env = 'DATABASE_URL'":                 "without allow_sessions",
		"type = 'postgres'\nallow_sessions = true\nurl_env = 'A=B'":   "not the name of",
		"type = 'postgres'\nallow_sessions = true\nnamed_only = true": "cannot go with named_only",
	} {
		_, err := kinds.Parse("db", []byte("host = 'localhost'\nuser = 'app'\nsecret = 'key'\n"+keys))
		expect(t, fmt.Sprint(err), want)
	}
}

func newSessionWorld(t *testing.T, server *postgrestest.Server, version string) *sessionWorld {
	t.Helper()
	w := &sessionWorld{world: newWorld(t), server: server}
	w.name = server.NewDatabase(t, "CREATE TABLE notes (note text)")
	programs := filepath.Dir(dbtest.Program(t, version, "psql"))
	w.flags = "--read " + filepath.Dir(programs)
	w.env[0] = "PATH=" + programs + ":" + strings.TrimPrefix(w.env[0], "PATH=")
	if server.CAFile != "" {
		w.ok("config", "set", "ca_file", server.CAFile)
	}
	w.pipe(postgrestest.Password, "secret", "rotate", kindtest.SecretName)
	w.addPreset("db", w.name, sessionKeys)
	w.approveBy("echo asked >>questions; cat >question")
	return w
}

func (w *sessionWorld) addPreset(name, user, keys string) {
	if w.server.CAFile != "" {
		keys += "tls = 'verify'\n"
	}
	kindtest.OpenHome(w.T, w.home, kinds).Add(name, w.server.Keys(user, w.name)+"approval = 'auto'\n"+keys)
}

func (w *sessionWorld) run(script string) string { return w.sh(w.flags, script) }

// awaitBackends waits until the server has count of the account's connections in which where holds.
func (w *sessionWorld) awaitBackends(count int, where string) {
	w.Helper()
	query := fmt.Sprintf("SELECT count(*) FROM pg_stat_activity WHERE usename = '%s' AND %s", w.name, where)
	eventually(w.T, query, func() bool { return w.server.Exec(w.T, "postgres", query) == fmt.Sprint(count) })
}

func (w *sessionWorld) testRealPrograms() {
	expect(w, w.run(`set -e
		printf 'first\nsecond\n' | `+sessionQuery+`'COPY notes FROM STDIN'
		pg_dump "$DATABASE_URL" | grep -A2 ^COPY
		pgbench -qi -I dtp "$DATABASE_URL" 2>/dev/null
		echo 'SELECT count(*) FROM notes' | pgbench -n -f - -M prepared -c 3 -t 5 "$DATABASE_URL" | grep processed
		PGOPTIONS='-c search_path=a,\ b' `+sessionQuery+`'RESET ALL' -c 'SHOW search_path'`),
		"FROM stdin;\nfirst\nsecond\n.*15/15\na, b\n\nexit status 0$")
	expect(w, w.ok("audit"), "db .*session as "+w.name)
	expect(w, w.read("audit.jsonl"), "!notes", "!first")
	w.awaitBackends(0, "true")
}

func (w *sessionWorld) testEncryption() {
	expect(w, w.run(`for way in sslmode=disable sslmode=prefer sslmode=require max_protocol_version=latest \
			'sslmode=require&sslnegotiation=direct' 'sslmode=verify-full&sslrootcert=system' \
			"sslmode=verify-full&sslrootcert=$SSL_CERT_FILE"; do
		psql -XAt "$DATABASE_URL&$way" -c 'SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()'
	done`), "^(t\n){7}\nexit status 0$")
	askForGSS := `exec 3<>/dev/tcp/127.0.0.1/%d; printf '\0\0\0\10\4\322\26\60' >&3; head -c1 <&3`
	expect(w, w.run(fmt.Sprintf(askForGSS, w.server.Port)), "^N\n")
}

func (w *sessionWorld) testRefusals() {
	onlyAs := fmt.Sprintf("FATAL: +warden: session_not_allowed: .* only as user %s to database %[1]s", w.name)
	for way, want := range map[string]string{
		"user=" + postgrestest.Superuser: onlyAs,
		"dbname=postgres":                onlyAs,
		"replication=database":           "FATAL: .*cannot be a replication connection",
		"options=endpoint%3Dother":       "FATAL: .*only settings",
	} {
		expect(w, w.run(`psql "$DATABASE_URL&`+way+`" -c 'SELECT 1'`), want, "status 2")
	}
	expect(w, w.read("audit.jsonl"), "session_not_allowed", `!"approved"`)
	expect(w, w.run(`PGOPTIONS='-c work_mem=private' `+sessionQuery+"''"), "22023.*invalid value")
	expect(w, w.read("audit.jsonl"), "!private")
}

func (w *sessionWorld) testOneAnswer() {
	const pool = "for i in 1 2 3 4; do " + sessionQuery + "'SELECT 1' & done; wait"
	w.approveBy("echo asked >>questions; cat >question; sleep 0.3")
	run := w.startLiveRun(w.flags)
	expect(w, run.do(pool)+run.do(pool), "^(1\n){8}$")
	expect(w, w.read("questions"), "^asked\n$")
	expect(w, w.read("question"), "role's full rights", "own password", "all of this run's connections")

	// Another run, a lock and a changed preset each need a new answer.
	w.run(pool)
	expect(w, w.read("questions"), "^(asked\n){2}$")
	w.ok("lock")
	expect(w, run.do(sessionQuery+"'SELECT 1'"), "FATAL: +warden: locked")
	must(w, kindtest.OpenHome(w.T, w.home, kinds).Unlock())
	run.comesToPrint(sessionQuery+"'SELECT 1'", "1\n")
	expect(w, w.read("questions"), "^(asked\n){3}$")
	kindtest.OpenHome(w.T, w.home, kinds).Set("db", "allow_write", true)
	expect(w, run.do(pool), "^(1\n){4}$")
	expect(w, w.read("questions"), "^(asked\n){4}$")

	run.do(`warden call db db_query '{"query":"DELETE FROM notes","write":true}'`)
	expect(w, w.read("questions"), "^(asked\n){5}$")
}

func (w *sessionWorld) testDenial() {
	w.approveBy("echo asked >>questions; exit 1")
	expect(w, w.run("for i in 1 2 3; do "+sessionQuery+"'SELECT 1'; done"),
		"^(.*FATAL: +warden: approval_denied.*\n){3}")
	expect(w, w.read("questions"), "^asked\n$")
}

func (w *sessionWorld) testPrivilege() {
	// This right keeps a read from counting as one, and gives no shell.
	w.server.Exec(w.T, "postgres", "GRANT pg_signal_backend TO "+w.name)
	kindtest.OpenHome(w.T, w.home, kinds).Set("db", "privileged", true)
	run := w.startLiveRun(w.flags)
	for _, right := range []string{"pg_read_server_files", "pg_execute_server_program", postgrestest.Superuser} {
		expect(w, run.do(sessionQuery+"'SELECT 1'"), "^1\n$")
		w.server.Exec(w.T, "postgres", "GRANT "+right+" TO "+w.name)
		expect(w, run.do(`PGOPTIONS='-c search_path=public,pg_catalog' `+sessionQuery+"'SELECT 1'"),
			"FATAL: +warden: session_not_allowed: .*shell on the server.*only owns the database")
		w.server.Exec(w.T, "postgres", "REVOKE "+right+" FROM "+w.name)
	}
	w.awaitBackends(0, "true")
}

func (w *sessionWorld) testKnownPrivilege() {
	w.server.Exec(w.T, "postgres", "GRANT pg_read_server_files, pg_signal_backend TO "+w.name)
	expect(w, w.ok("preset", "trust", "db"), "Programs get no session")
	expect(w, w.run(sessionQuery+"'SELECT 1'"), "session_not_allowed: .*shell on the server.*preset trust db")

	w.server.Exec(w.T, "postgres", "REVOKE pg_read_server_files FROM "+w.name)
	expect(w, w.ok("preset", "trust", "db"), "is privileged", "!no session")
	expect(w, w.run(sessionQuery+"'SELECT 1'"), "^1\n")
	expect(w, w.read("questions"), "^asked\n$")
}

func (w *sessionWorld) testStoredURLInAFile() {
	url := w.server.URL(w.name, w.name)
	w.pipe(url, "secret", "add", "SHOP_URL")
	w.writeUserFile("project/.env", "SHOP_URL="+url+"\n")
	expect(w, w.run(`cat .env; . ./.env; psql -XAt "$SHOP_URL" -c 'SELECT 1'`),
		`^SHOP_URL=postgres\w*://`+w.name+`:warden-placeholder-\d+@.*\n1\n`)

	// With no session for it, nothing of a stored value is shown.
	w.addPreset("tools", w.name, "")
	expect(w, w.sh("--preset tools", "cat .env"), `^SHOP_URL=warden-placeholder-\d+\n`)
}

func (w *sessionWorld) testNoPasswordInside() {
	url := w.server.URL(w.name, w.name)
	w.env = append(w.env, "DATABASE_URL="+url, "PGPASSWORD="+postgrestest.Password)
	w.writeUserFile("project/.env", "OTHER_URL="+strings.Replace(url, "127.0.0.1", "localhost", 1)+"\n")
	w.server.Exec(w.T, w.name, "INSERT INTO notes VALUES ('"+postgrestest.Password+"')")
	got := w.run(`. ./.env; psql -XAt "$OTHER_URL" -c 'SELECT length(note), note FROM notes'
		` + sessionQuery + `'COPY notes TO STDOUT' -c 'SELECT note::int FROM notes'
		` + sessionQuery + `"SELECT repeat(' ', 300000) || note FROM notes" | tr -d ' '
		cat .env /proc/*/environ /proc/*/cmdline 2>/dev/null; grep -rah '' /run/warden ~/.pg* 2>/dev/null`)
	expect(w, got, fmt.Sprintf(`^%d\|(.*\[redacted\].*\n){4}`, len(postgrestest.Password)), ":warden-placeholder@")
	shown := got + w.read("audit.jsonl") + w.read("question")
	if strings.Contains(shown, postgrestest.Password) || strings.Contains(shown, url) {
		w.Fatal("the password was shown")
	}
}

func (w *sessionWorld) testFromURL() {
	w.server.Exec(w.T, "postgres", "ALTER ROLE "+w.name+" PASSWORD 'postgres'")
	url := fmt.Sprintf("postgres://%s:postgres@%s/%[1]s", w.name, w.server.Address())
	w.pipe(url+"?sslmode=require&schema=shop", "secret", "add", "SHOP_URL")
	w.ok("preset", "add", "shop", "--from-url", "SHOP_URL", "--allow-sessions")
	expect(w, w.sh(w.flags+" --preset shop", `psql -XAt "$SHOP_URL" -c 'SHOW search_path' \
			-c "SELECT 'postgres', '`+url+`'"
		PGOPTIONS=--search_path=own psql -XAt "$SHOP_URL" -c 'SHOW search_path'`),
		`^"shop"\npostgres\|postgres://\[redacted\]\**127.*\nown\n`)
}

// testCancelKeys presents a session's process with a wrong key, which must not reach the server.
func (w *sessionWorld) testCancelKeys() {
	run := w.startLiveRun(w.flags)
	run.do(sessionQuery + "'SELECT pg_sleep(600)' & true")
	w.awaitBackends(1, "wait_event = 'PgSleep'")
	process := w.server.Exec(w.T, "postgres", `SELECT regexp_replace(lpad(to_hex(pid), 8, '0'), '..', '\\x\&', 'g')
		FROM pg_stat_activity WHERE usename = '`+w.name+"'")
	cancel := `exec 3<>/dev/tcp/127.0.0.1/%d; printf '\0\0\0\20\4\322\26\56%snope' >&3; cat <&3`
	expect(w, run.do(fmt.Sprintf(cancel, w.server.Port, process)), "^$")
	w.awaitBackends(1, "wait_event = 'PgSleep'")
	run.end()
	w.awaitBackends(0, "true")
}

func (w *sessionWorld) testStopping() {
	const (
		asleep = "wait_event = 'PgSleep'"
		sleep  = sessionQuery + "'SELECT pg_sleep(600)' "
		// stubborn catches each cancel.
		stubborn = sessionQuery +
			`'DO $$BEGIN LOOP BEGIN PERFORM pg_sleep(600); EXCEPTION WHEN query_canceled THEN END; END LOOP; END$$' `
	)
	run := w.startLiveRun(w.flags)
	run.do(sleep + ">/tmp/one 2>&1 & one=$!; " + sleep + "& two=$!")
	w.awaitBackends(2, asleep)
	expect(w, run.do("kill -INT $one; wait $one; cat /tmp/one"), "canceling statement due to user request")
	w.awaitBackends(1, asleep)
	run.do("kill -KILL $two; wait $two")
	w.awaitBackends(0, "true")

	run.do(sleep + ">/tmp/one 2>&1 & " + stubborn + ">/tmp/two 2>&1 & true")
	w.awaitBackends(2, asleep)
	w.ok("lock")
	expect(w, run.do("wait; cat /tmp/one /tmp/two"), "(?s)(FATAL: +warden: locked.*){2}")
	w.awaitBackends(0, "true")
}

func (w *sessionWorld) testOtherRuns() {
	const one = sessionQuery + "'SELECT 1'"
	expect(w, w.sh(w.flags+" --only-presets", one), "^1\n")
	expect(w, w.sh("--explain", ""), "db +"+w.server.Address())
	expect(w, w.sh("--no-sandbox", "true"), "preset db only in a sandbox")
	expect(w, outputUnder(w.T, w.inProject(w.flags, one), unix.SYS_ACCT, unix.SECCOMP_RET_USER_NOTIF), "\n1\n$")

	// A preset with the tools only leaves the server to a program that has a password of its own.
	w.addPreset("tools", w.name, "")
	direct := "psql -XAt " + w.server.URL(w.name, w.name) + " -c 'SELECT 1'"
	expect(w, w.sh(w.flags+" --preset tools --allow-host "+w.server.Address(), direct), "^1\n")
	expect(w, w.read("questions"), "^(asked\n){2}$")

	w.env = append(w.env, "DATABASE_URL=mine")
	expect(w, w.sh("--pass DATABASE_URL", "echo $DATABASE_URL"), "^mine\n")
}
