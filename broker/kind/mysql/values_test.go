//go:build linux

package mysql

import (
	"encoding/hex"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/warden/warden/broker/kind/kindtest"
)

func testExactValues(r *rig) {
	document := `{"n":12345678901234567890}`
	if r.isMariaDB { // Its JSON is a kind of text.
		document = `"{\"n\": 12345678901234567890}"`
	}
	cases := []struct{ column, literal, want string }{
		{"BIGINT UNSIGNED", "18446744073709551615", `"18446744073709551615"`},
		{"BIGINT", "-9223372036854775808", `"-9223372036854775808"`},
		{"TINYINT(1)", "7", "7"},
		{"DECIMAL(40,20)", "-12345678901234567890.1234567890123456789", `"-12345678901234567890.12345678901234567890"`},
		{"DECIMAL(6,2) ZEROFILL", "0.5", `"0000.50"`},
		{"FLOAT", "16777215", "16777215"},
		{"FLOAT", "0.1", "0.1"},
		{"DOUBLE", "1.7976931348623157e308", "1.7976931348623157e+308"},
		{"BIT(64)", "0xffffffffffffffff", `"18446744073709551615"`},
		{"BIT(1)", "0", "0"},
		{"DATETIME(6)", "'2024-02-29 23:59:59.000001'", `"2024-02-29 23:59:59.000001"`},
		{"TIMESTAMP NULL", "FROM_UNIXTIME(86400)", `"1970-01-02 02:00:00"`},
		{"DATETIME", "'0000-00-00'", `"0000-00-00 00:00:00"`},
		{"DATE", "'2024-00-00'", `"2024-00-00"`},
		{"TIME(3)", "'-838:59:58.5'", `"-838:59:58.500"`},
		{"YEAR", "2024", "2024"},
		{"INT", "NULL", "null"},
		{"JSON", `'{"n": 12345678901234567890}'`, document},
		{"BLOB", "0x00ff41", `"0x00ff41"`},
		{"VARBINARY(4)", "''", `"0x"`},
		{"TEXT", `'😀 "é"\n\0<'`, `"😀 \"é\"\n\u0000<"`},
		{"VARCHAR(4) CHARSET latin1", "'é'", `"é"`},
		{"VARCHAR(4) COLLATE utf8mb4_bin", "''", `""`},
		{"SET('a','b')", "'a,b'", `"a,b"`},
	}
	var columns, literals, wants []string
	for i, c := range cases {
		columns = append(columns, fmt.Sprintf("c%d %s", i, c.column))
		literals = append(literals, c.literal)
		wants = append(wants, c.want)
	}
	r.admin("SET sql_mode = ''; CREATE TABLE odd (" + strings.Join(columns, ",") + "); " +
		"INSERT INTO odd VALUES (" + strings.Join(literals, ",") + ")")
	r.expect(r.read("SELECT * FROM odd"), "["+strings.Join(wants, ",")+"]", "TIMESTAMP values are in +02:00")
	r.expect(r.read("SELECT 1 AS a, 2 AS a"), `{"columns":["a","a"],"rows":[`+"\n[1,2]]}", "!TIMESTAMP")
	r.expect(r.read("SELECT '"+strings.Repeat("é", 200)+"'"), "1 row")
	r.admin("CREATE TABLE leak (b BLOB); INSERT INTO leak VALUES ('" + kindtest.Secret + "')")
	r.expect(r.read("SELECT b FROM leak"), "1 row", "!"+hex.EncodeToString([]byte(kindtest.Secret)))
}

func testExactParams(r *rig) {
	r.expect(r.read("SELECT ?, ?, ?, ?, ?, ?, ?",
		`"params":[18446744073709551615,-9007199254740993,null,true,"' OR 1 -- 😀",{"a":[1]},1e300]`),
		`["18446744073709551615","-9007199254740993",null,1,"' OR 1 -- 😀","{\"a\":[1]}",1e+300]`)
	r.expect(r.read("SELECT ? + 1 = 123456789012345678901234567891, ? + ? = 0.3, "+
		"? + 1 = 123456789012345678901234567892",
		`"params":[123456789012345678901234567890,0.1,0.2,123456789012345678901234567890]`), "[1,1,0]")
	r.expect(r.read("SELECT id FROM item ORDER BY id LIMIT ?", `"params":[1]`), "1 row")
	r.expect(r.read("SELECT ?", `"params":[1e999]`), "does not fit")
	r.admin("CREATE TABLE money (d DECIMAL(40,20))")
	r.expect(r.write("INSERT INTO money VALUES (?)", `"params":[12345678901234567890.12345678901234567891]`), "1 row")
	r.equal(r.value("SELECT d FROM money"), "12345678901234567890.12345678901234567891")
}

func testSchema(r *rig) {
	r.admin("CREATE TABLE `a.b` (id BIGINT AUTO_INCREMENT PRIMARY KEY, item INT NOT NULL COMMENT 'one\\ntwo', " +
		"name VARCHAR(20) DEFAULT '', UNIQUE both_ (item, name(5)), FOREIGN KEY (item) REFERENCES item (id)); " +
		"CREATE VIEW few AS SELECT 1; CREATE TABLE plain (id INT) ENGINE MyISAM")
	schema := func(table string) string { return r.call(r.Context(), "db_schema", fmt.Sprintf(`"table":%q`, table)) }
	r.expect(schema(""), "a.b (~0 rows)\nfew (view)\nitem (~", "plain (~0 rows, MyISAM)")
	r.expect(schema("a.b"), " not null auto_increment\n", " not null -- one two\nname varchar(20) default ''\n"+
		"primary key (id)\nunique both_ (item, name(5))\nforeign key (item) references item (id)")
	r.equal(schema("`"+r.name+"`.item"), schema("item"))
	r.expect(schema("x' OR '1"), "no table of that name")
	r.home.Set("db", "database", "")
	r.expect(schema(""), r.name+".item", "!information_schema")
	r.home.Set("db", "max_download_bytes", 40)
	r.expect(schema(r.name+".`a.b`"), "there is more", "!primary key")
}

func allocated() uint64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.TotalAlloc
}

func testLargeResults(r *rig) {
	r.admin("CREATE TABLE h (n INT); INSERT INTO h SELECT 1 FROM item a, item b, item c, item d, item e LIMIT 100")
	r.expect(r.read("SELECT * FROM h a, h b, h c, h d"), "stopped at the limit")
	r.awaitRunning("FROM h a", 0)
	before := allocated()
	r.expect(r.read("SELECT IF(id = 1, 'small', REPEAT('x', 200000000)) FROM item ORDER BY id"),
		"1 row; stopped at the limit", `["small"]`)
	// The other server's trials run in this process too.
	if grown := allocated() - before; grown > 150<<20 {
		r.Errorf("one value took %d bytes", grown)
	}
	r.expect(r.read("SELECT 7"), "[7]")
}

// BenchmarkRead compares db_query with the bare driver on a kept connection.
func BenchmarkRead(b *testing.B) {
	for _, name := range []string{"mariadb", "mysql"} {
		r := startServer(b, name).newRig(b)
		r.home.Set("db", "rate_limit", 0)
		r.home.Set("db", "max_response_bytes", 1<<20)
		r.admin("CREATE TABLE wide (id INT AUTO_INCREMENT PRIMARY KEY, name TEXT, price DECIMAL(8,2), at DATETIME); " +
			"INSERT INTO wide SELECT NULL, UUID(), 9.5, NOW() " +
			"FROM item a, item b, item c, item d, item e, item f, item g")
		for _, count := range []int{1, 1000} {
			const query = "SELECT * FROM wide WHERE id <= ?"
			b.Run(fmt.Sprint(name, "/driver/", count), func(b *testing.B) {
				for b.Loop() {
					rows, err := r.root.Query(query, count)
					must(b, err)
					for rows.Next() {
						var id, name, price, at string
						must(b, rows.Scan(&id, &name, &price, &at))
					}
					must(b, rows.Err())
				}
			})
			b.Run(fmt.Sprint(name, "/warden/", count), func(b *testing.B) {
				for b.Loop() {
					r.expect(r.read(query, fmt.Sprintf(`"params":[%d]`, count)), fmt.Sprint(count, " row"))
				}
			})
		}
	}
}
