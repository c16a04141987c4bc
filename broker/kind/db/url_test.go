package db

import (
	"strings"
	"testing"
)

var urlEngine = &Engine{Type: "sql", Schemes: []string{"postgres", "postgresql", "rediss"}, DefaultPort: 5432}

func TestURLsAreReadAsPeopleWriteThem(t *testing.T) {
	usual := databaseURL{host: "db", port: 5432, user: "app", password: "pw", database: "shop"}
	withPassword := func(password string) databaseURL {
		u := usual
		u.password = password
		return u
	}
	for text, want := range map[string]databaseURL{
		"postgres://app:pw@db/shop":                                        usual,
		"\ufeff \"PostgreSQL+asyncpg://app:pw@DB.:5432/shop/\"\r\n":        usual,
		"jdbc:postgresql://db/shop?user=app&password=pw":                   usual,
		"postgres:///shop?host=db&port=5432&user=app&password=pw":          usual,
		"postgres://app:pw@db/shop?schema=public&connection_limit=5":       usual,
		"postgres://app:pw@db?dbname=shop&sslmode=prefer&connect_timeout=": usual,
		"' postgres://app:pw@db/shop '":                                    usual,
		"postgres://app:pw@db/shop?options=endpoint%3Ddb":                  usual,
		"postgres://app:pw@db/shop?workaround=supabase-pooler.vercel":      usual,
		"postgres://app:pw@db/shop?default_query_exec_mode=exec":           usual,
		"postgres://app@db/shop":                                           withPassword(""),
		"postgres://app:p%40s%2Fs%25@db/shop":                              withPassword("p@s/s%"),
		"postgres://app:p@s:s+[x]@db/shop":                                 withPassword("p@s:s+[x]"),
		"postgres://app:pa/s?s#@db/shop":                                   withPassword("pa/s?s#"),
		"postgres://app:/x@db/shop":                                        withPassword("/x"),
		"postgres://app:100%z@db/shop":                                     withPassword("100%z"),
		"postgres://app@db/shop?password=a@b#c":                            withPassword("a@b#c"),
		"postgres://[::1]":                                                 {host: "::1", port: 5432},
		"postgres://[0::1]:7?schema=Tenant":                                {host: "::1", port: 7, schema: "Tenant"},
		"postgres://db?sslmode=disable":                                    {host: "db", port: 5432, shunsTLS: true},
		"postgres://db?ssl-mode=VERIFY_CA":                                 {host: "db", port: 5432, wantsTLS: true},
		"rediss://:pw@db:1": {
			host: "db", port: 1, password: "pw", wantsTLS: true,
		},
	} {
		if got, err := urlEngine.parseURL(text); err != nil || *got != want {
			t.Errorf("%q is read as %+v, %v", text, got, err)
		}
	}
}

func TestTheURLsOfHostedDatabases(t *testing.T) {
	for _, text := range []string{
		"postgresql://app:pw@ep-a-1-pooler.eu.neon.example/neondb?sslmode=require&channel_binding=require",
		"postgresql://app:pw@ep-a-1-pooler.eu.neon.example/neondb?sslmode=require&options=project%3Dep-a-1",
		"postgres://postgres.ref:pw@pooler.supabase.example:6543/postgres?sslmode=require&supa=base-pooler.x",
		"postgresql://app:pw@a.b.rds.example:5432/shop?sslmode=verify-full&sslrootcert=global-bundle.pem",
		"postgresql://app:pw@db.example/shop?schema=public&pgbouncer=true&pool_timeout=0&sslmode=require",
		"postgres://u1:pw@ec2-1-2-3-4.compute.example:5432/d1?ssl=true",
		"postgres://app@server:pw@server.azure.example/shop?sslmode=no-verify",
	} {
		u, err := urlEngine.parseURL(text)
		if err != nil || u.password != "pw" || !u.wantsTLS || !strings.HasSuffix(u.host, ".example") {
			t.Errorf("%q is read as %+v, %v", text, u, err)
		}
	}
}

func TestAnUnfitURLIsRefusedWithoutBeingQuoted(t *testing.T) {
	for text, want := range map[string]string{
		"hush":                                             "does not start with",
		"https://app:hush@db":                              "does not start with",
		"postgres://app:hush@/shop":                        "socket",
		"postgres://app:hush@%2Ftmp/shop":                  "socket",
		"postgres://app:hush@db/shop?host=/tmp":            "socket",
		"postgres://app:hush@one:1,two:2/shop":             "several hosts",
		"postgres://app:hush@db/shop?host=other":           "contradicts",
		"postgres://app:hush@db/shop?hostaddr=10.0.0.1":    "parameter hostaddr",
		"postgres://app:hush@db/shop?options=-crole=x":     "parameter options",
		"postgres://app:hush@db/shop?options=endpoint%3Dx": "parameter options",
		"postgres://app:hush@db/shop?sslkey=k":             "client certificate",
		"postgres://app@db/shop?password=a&hush=b":         "one of its parameters",
		"postgres://app:hush/shop":                         "port",
		"postgres://app:hush@db:65536":                     "port",
		"postgres://app:p@hush/x@db/shop":                  "two ways",
		"postgres://app:12/hush@db/shop":                   "two ways",
		"postgres://app:p@hush#x@db/shop":                  "two ways",
		"postgres://app:hush@db/shop?application_name=a@b": "two ways",
	} {
		_, err := urlEngine.parseURL(text)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
