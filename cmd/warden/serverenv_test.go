//go:build linux

package main

import "testing"

func TestARunTellsAClientWhereItsServerIs(t *testing.T) {
	w := newWorld(t)
	add := func(name, baseURL, variables string) {
		w.ok("preset", "add", name, "--base-url", baseURL, "--allowed-paths", "/a", "--server-env", variables)
	}
	add("read", "https://example.com/git/api/v1", "AGREED,DISPUTED,OWN")
	add("write", "https://example.com/git/api/v1", "AGREED")
	add("other", "https://api.example.com:8443", "DISPUTED,WHOLE")
	w.env = append(w.env, "OWN=mine")
	const script = `echo "<$AGREED|$DISPUTED|$OWN|$WHOLE>"`
	expect(t, w.sh("", script), `<https://example.com/git\|\|mine\|https://api.example.com:8443>`)
	expect(t, w.sh("--no-sandbox", script), `<\|\|mine\|>`)
	expect(t, w.sh("--preset read", script), `<https://example.com/git\|https://example.com/git\|mine\|>`)
	expect(t, w.fails("preset", "add", "bad", "--base-url", "https://example.com", "--server-env", "A=b"),
		"not the name of an environment variable")
}
