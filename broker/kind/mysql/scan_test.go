//go:build linux

package mysql

import (
	"database/sql"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/warden/warden/broker/kind/db"
	"github.com/warden/warden/keychain/keychaintest"
)

var fragments = []string{
	"'", "'", `"`, `"`, "`", `\`, `\`, "[", "]", "/*", "*/", "/*+", "/*!", "/", "*", "#", "--", "-- ", "-", "\n", "\r",
	" ", " ", "1", "1e1", ".", "0x1", "N", "a", "@", "$$", "x", "_binary", "\u00a0", "\x7f", "\x1a", ",", "{", "}",
}

func noise(random *rand.Rand, most int) string {
	var text strings.Builder
	for range random.IntN(most + 1) {
		text.WriteString(fragments[random.IntN(len(fragments))])
	}
	return text.String()
}

func TestNoServerFindsAnINTOInWhatPassesAsARead(t *testing.T) {
	keychaintest.Stress(t)
	for name, modes := range map[string][]string{
		"mariadb": {"", "ANSI_QUOTES", "NO_BACKSLASH_ESCAPES", "MSSQL", "ORACLE"},
		"mysql":   {"", "ANSI_QUOTES", "NO_BACKSLASH_ESCAPES"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			root := startServer(t, name).open(t, "")
			root.SetMaxOpenConns(1)
			random := rand.New(rand.NewPCG(1, 2)) // A failure must be repeatable.
			for _, mode := range modes {
				_, err := root.Exec("SET sql_mode = '" + mode + "'")
				must(t, err)
				for sent := 0; sent < 30_000; {
					text := "SELECT " + noise(random, 1) + "1" + noise(random, 5) + "INTO @found " + noise(random, 3)
					if _, refusal := check(db.Statement{Text: text}); refusal == nil {
						sent++
						expectNoInto(t, root, text)
					}
				}
			}
		})
	}
}

func expectNoInto(t *testing.T, root *sql.DB, text string) {
	if _, err := root.Exec(text); err != nil {
		return
	}
	var isUnset bool
	must(t, root.QueryRow("SELECT @found IS NULL").Scan(&isUnset))
	if !isUnset {
		t.Fatalf("%q ran with its INTO", text)
	}
}
