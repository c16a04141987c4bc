//go:build linux

package main

import (
	"strings"
	"testing"

	"github.com/warden/warden/keychain/keychaintest"
)

func TestSecretFromPass(t *testing.T) {
	w := newWorld(t)
	keychaintest.Need(t, "pass", "gpg", "gpgconf")
	t.Cleanup(func() { _ = w.command("gpgconf", "--kill", "all").Run() })
	runProgram := func(stdin, name string, args ...string) {
		t.Helper()
		cmd := w.command(name, args...)
		cmd.Stdin = strings.NewReader(stdin)
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v: %s", cmd, err, out)
		}
	}
	runProgram("", "gpg", "--batch", "--passphrase", "", "--quick-generate-key", "dev@example.test", "future-default")
	runProgram("", "pass", "init", "dev@example.test")
	runProgram("from-pass\nlogin: dev\n", "pass", "insert", "--multiline", "api/token")
	// The secret's command now has to start gpg's agent, which outlives it.
	runProgram("", "gpgconf", "--kill", "all")

	rotated := w.ok("secret", "rotate", "key", "--from-command", "--first-line", "--", "pass", "show", "api/token")
	expect(t, rotated, `read from \["/\S+/pass"`)
	w.preset("api", "auto")
	s := w.serve()
	s.call("api GET /a")
	w.expectBearer("from-pass")

	// A running server has kept the value, and a new process must ask for it.
	runProgram("", "pass", "rm", "--force", "api/token")
	expect(t, s.call("api GET /cached"), "^HTTP 200")
	const failure = `secret_unavailable: the command of secret key failed \(exit status 1\)`
	expect(t, w.fails("call", "api", "GET", "/a"), failure, "!password store")
}

func TestACommandsOutputIsInNoError(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	// $0 is "half", so "halfhalf" is in a script's output and never in its text.
	const (
		fails       = `echo $0$0; echo $0$0 >&2; exit 3`
		neverEnds   = `yes $0$0`
		isNotUTF8   = `printf "$0$0\377"`
		hasNoOutput = `true`
	)
	for _, script := range []string{fails, neverEnds, isNotUTF8, hasNoOutput} {
		w.ok("secret", "rotate", "key", "--from-command", "--", "sh", "-c", script, "half")
		refusal := w.fails("call", "api", "GET", "/a")
		expect(t, refusal, "secret_unavailable: the command of secret key", "!halfhalf")
		expect(t, w.read("audit.jsonl"), "!halfhalf")
	}
	w.expectSent(0)
}
