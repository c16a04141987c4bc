//go:build linux

package mysql

import (
	"bytes"
	"context"
	"io"
	"net"
	"os"
	"strings"

	"github.com/warden/warden/broker/kind/kindtest"
)

func testMaxAffected(r *rig) {
	for _, query := range []string{
		"UPDATE item SET v = 0", "DELETE FROM item", "INSERT INTO item SELECT id + 3, v FROM item",
		"REPLACE INTO item SELECT id, 0 FROM item",
		"INSERT INTO item VALUES (1, 0), (2, 0), (3, 0) ON DUPLICATE KEY UPDATE v = 0",
	} {
		r.expect(r.write(query, `"max_affected":2`), "so it was rolled back")
	}
	if r.isMariaDB {
		r.expect(r.write("DELETE FROM item RETURNING id", `"max_affected":2`),
			"changed 3 rows", "so it was rolled back")
	} else {
		r.expect(r.write("WITH x AS (SELECT 1) DELETE FROM item", `"max_affected":2`), "so it was rolled back")
	}
	r.expect(r.write("INSERT INTO item VALUES (4, 4), (1, 1)"), "1062: ", "!MyISAM")
	r.expectItemsUnchanged()
	r.expect(r.write("UPDATE item SET v = ?", `"params":[9],"max_affected":3`), "UPDATE: 3 rows changed")
	r.equal(r.value("SELECT SUM(v) FROM item"), "27")
	r.expect(r.write("DELETE FROM item WHERE id = 9", `"max_affected":0`), "0 rows changed")

	r.admin("CREATE TABLE numbered (id INT AUTO_INCREMENT PRIMARY KEY) AUTO_INCREMENT 41")
	r.expect(r.write("INSERT INTO numbered VALUES ()"), `["last_insert_id"]`, "[41]")
	r.expect(r.write("INSERT INTO item VALUES (4, 4)"), "1 row changed", "!last_insert_id")
}

func testMyISAM(r *rig) {
	r.admin("CREATE TABLE plain (id INT PRIMARY KEY) ENGINE MyISAM; " +
		"CREATE TRIGGER copy AFTER DELETE ON item FOR EACH ROW INSERT INTO plain VALUES (OLD.id + 10)")
	const limit = `"max_affected":1`
	r.expect(r.write("INSERT INTO plain VALUES (1), (2)", limit), "could not be rolled back", "!was rolled back")
	r.expect(r.write("INSERT INTO plain VALUES (3), (1)"), "1062: ", "could not be rolled back")
	r.expect(r.write("DELETE FROM item", limit), "could not be rolled back", "!was rolled back")
	r.equal(r.value("SELECT COUNT(*) FROM plain"), "6")
	r.expectItemsUnchanged()

	got := inBackground(func() string { return r.write("INSERT INTO plain VALUES (4), (SLEEP(60))") })
	r.awaitRunning("SLEEP", 1)
	r.killSessions()
	r.expect(<-got, "upstream_failed", "MyISAM, stays")
}

func testProceduresAndDDL(r *rig) {
	r.expect(r.write("CREATE PROCEDURE two() BEGIN SELECT 7; UPDATE item SET v = 0; SELECT 8, 9; END"), "!failed")
	r.expect(r.write("CALL two()", `"max_affected":1`), "[7]", "only the first", "!changed")
	r.equal(r.value("SELECT SUM(v) FROM item"), "0")
	r.admin("CREATE PROCEDURE half() BEGIN DELETE FROM item WHERE id = 1; COMMIT; SELECT 1; " +
		"SIGNAL SQLSTATE '45000'; END; CREATE PROCEDURE quiet() UPDATE item SET v = 5")
	r.expect(r.write("CALL half()"), "1644: ", "had committed stays")
	r.expect(r.write("CALL quiet"), "!failed")
	r.equal(r.value("SELECT SUM(v) FROM item"), "10")
	r.expect(r.write("ALTER TABLE item ADD w INT"), "!failed")
	r.expect(r.write("OPTIMIZE TABLE item"), `"OK"`)
	r.expect(r.write("TRUNCATE item", `"max_affected":0`), "!rolled back")
	r.equal(r.value("SELECT COUNT(w) + COUNT(*) FROM item"), "0")
}

// testUncountedWrites has statements whose changes the server does not count, or no rollback undoes.
func testUncountedWrites(r *rig) {
	r.admin("CREATE FUNCTION bump() RETURNS INT BEGIN UPDATE item SET v = v + 1; RETURN 1; END")
	r.expect(r.write("DO bump()", `"max_affected":1`), "DO", "!changed", "!failed")
	r.equal(r.value("SELECT SUM(v) FROM item"), "9")

	r.admin("GRANT FILE ON *.* TO {}")
	r.broker = kindtest.NewBroker(r, r.home.Dir, kinds)
	for name, query := range map[string]string{
		"select": "SELECT * FROM item", "with": "WITH x AS (SELECT * FROM item) SELECT * FROM x",
	} {
		file := r.path(r.name + name)
		r.expect(r.write(query+" INTO OUTFILE '"+file+"'", `"max_affected":1`), "!rolled back", "!failed")
		_, err := os.Stat(file)
		must(r, err)
	}
	r.expect(r.write("DROP TABLE item, missing"), "1051: ", "was carried out, that stays")
}

func testWriteWithManyRows(r *rig) {
	r.home.Set("db", "max_download_bytes", 1000)
	r.admin("CREATE PROCEDURE wordy() BEGIN SELECT REPEAT('x', 600) FROM item; DELETE FROM item; END")
	r.expect(r.write("CALL wordy()"), "1 row", "there is more")
	r.equal(r.value("SELECT COUNT(*) FROM item"), "0")
}

// busy does not notice by itself that its client has gone.
const busy = "BENCHMARK(100000000000, SHA2(RAND(), 512))"

func testStopping(r *rig) {
	r.home.Set("db", "timeout", 600) // The server's own limit must not be what stops it.
	ctx, cancel := context.WithCancel(r.Context())
	got := inBackground(func() string { return r.call(ctx, "db_query", `"query":"SELECT `+busy+`"`) })
	r.awaitRunning("BENCHMARK", 1)
	cancel()
	r.expect(<-got, "!rows")
	r.awaitRunning("BENCHMARK", 0)

	got = inBackground(func() string { return r.write("UPDATE item SET v = IF(id < 3, 0, " + busy + ")") })
	r.awaitRunning("BENCHMARK", 1)
	must(r, r.home.Lock(""))
	r.expect(<-got, "locked: ")
	r.awaitRunning("BENCHMARK", 0)
	r.expectItemsUnchanged()
}

func testServerTimeLimit(r *rig) {
	r.admin("ALTER USER {} WITH MAX_USER_CONNECTIONS 1")
	r.expect(r.read("SELECT 7"), "[7]")
	name := "max_execution_time / 1000"
	if r.isMariaDB {
		name = "max_statement_time"
	}
	r.expect(r.read("SELECT @@"+name+" = 32"), "[1]")
}

func (r *rig) killSessions() {
	ids := "SELECT GROUP_CONCAT('KILL ', id SEPARATOR ';') FROM information_schema.processlist WHERE db = '{}' " +
		"AND (user = '{}' OR info LIKE 'DO SLEEP%')"
	for kill := range strings.SplitSeq(r.value(ids), ";") {
		// Once one of a connection's two sessions is gone, Warden may close the other first.
		if _, err := r.root.Exec(kill); err != nil && !strings.Contains(err.Error(), "Unknown thread id") {
			r.Fatal(err)
		}
	}
}

func testDeadKeptConnection(r *rig) {
	r.expect(r.read("SELECT 7"), "[7]")
	r.killSessions()
	r.expect(r.write("UPDATE item SET v = v + 1"), "3 rows changed")
	r.equal(r.value("SELECT SUM(v) FROM item"), "9")
}

func testRestart(r *rig) {
	got := inBackground(func() string { return r.write("UPDATE item SET v = IF(id < 3, 0, SLEEP(60))") })
	r.awaitRunning("SLEEP", 1)
	r.expect(r.read("SELECT 7"), "[7]") // This leaves a kept connection.
	r.restart()
	r.expect(<-got, "upstream_failed", "the connection broke")
	r.expect(r.read("SELECT SUM(v) FROM item"), `["6"]`)
}

// cutAfter is a relay to the server that hangs up on its client once it has passed on a packet with word in it.
func (r *rig) cutAfter(word string) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(r, err)
	r.Cleanup(func() { _ = listener.Close() })
	relay := func(client net.Conn) {
		defer client.Close()
		upstream, err := net.Dial("tcp", r.address())
		if err != nil {
			return
		}
		defer upstream.Close()
		go func() { _, _ = io.Copy(client, upstream) }()
		packet := make([]byte, 4096)
		for {
			n, err := client.Read(packet)
			if err != nil {
				return
			}
			if bytes.Contains(packet[:n], []byte(word)) {
				_ = client.Close()
			}
			_, _ = upstream.Write(packet[:n])
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()
	address, _ := listener.Addr().(*net.TCPAddr)
	r.newHome(address.Port)
}

func testBreakAtCommit(r *rig) {
	r.admin("CREATE PROCEDURE slow() BEGIN DELETE FROM item WHERE id = 3; COMMIT; DO SLEEP(60); END")
	got := inBackground(func() string { return r.write("CALL slow()") })
	r.awaitRunning("SLEEP", 1)
	r.killSessions()
	r.expect(<-got, "outcome_unknown")

	r.cutAfter("COMMIT")
	r.expect(r.write("UPDATE item SET v = v + 10"), "outcome_unknown")
	r.equal(r.value("SELECT MAX(v) < 20 FROM item"), "1")
}

func testTLS(r *rig) {
	r.home.Set("db", "tls", "verify")
	r.expect(r.read("SELECT 7"), "certificate", "![7]")
	_, err := r.home.SetConfig("ca_file", r.path("cert.pem"))
	must(r, err)
	r.admin("ALTER USER {} REQUIRE SSL")
	// MySQL has not cached this account's password, so the first login is a full one and the standby's a fast one.
	r.expect(r.read("SHOW SESSION STATUS LIKE 'Ssl_version'"), "TLSv1.")
	r.equal(r.read("SELECT CONNECTION_ID()"), r.read("SELECT CONNECTION_ID()"))
	testStopping(r)
}

func testBadLogin(r *rig) {
	r.home.Set("db", "database", "elsewhere")
	r.expect(r.read("SELECT 7"), "1044: ")
	r.admin("ALTER USER {} IDENTIFIED BY 'another'")
	r.expect(r.read("SELECT 7"), "1045: ", "!"+kindtest.Secret)
}
