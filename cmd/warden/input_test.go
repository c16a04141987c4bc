//go:build linux

package main

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestImportStoresTheRightValueOrNone(t *testing.T) {
	w := newWorld(t)
	for i, c := range []struct {
		file, stored, says string
		exit               int
	}{
		{"K=abc # prod # rotate in March", "abc", "Imported 1", 0},
		{"K= # fill me in", "", "line 1, which is empty", 0},
		{"K=pa#ss", "pa#ss", "Imported 1", 0},
		{`K="ab\cd9"`, "", "line 1: .*backslash", 1},
		{`K="C:\Users\me"`, "", "line 1: .*backslash", 1},
		{`K="a\tb"`, "", "line 1: .*backslash", 1},
		{`K="abc\\"`, `abc\`, "Imported 1", 0},
		{"A=1\nK=${A:-x}", "", `line 2: it has a "\$"`, 1},
		{"host=db\nK=pg://${host}/x", "pg://db/x", "Imported 2", 0},
		{"B=pa$SWORD\nK=pg://u:${B}@h", "", "line 2: it uses the value on line 1", 1},
		{"my-key=1\nK=abc", "abc", "Imported 2", 0},
		{"FOO\nK=abc", "abc", "Skipped line 1: it is not NAME=VALUE", 1},
		{"export K='a b'", "a b", "Imported 1", 0},
		{"K=caf\xe9", "", "line 1: it is not UTF-8", 1},
		{"K=old\r\nK=new\r\n", "new", "line 1, which line 2 sets again", 0},
	} {
		name := fmt.Sprint("key", i)
		file := strings.ReplaceAll(c.file, "K=", name+"=")
		expect(t, w.exit(c.exit, file, "secret", "import", "/dev/stdin"), c.says, "!SWORD|FOO")
		if c.stored == "" {
			expect(t, w.ok("secret", "list"), `!\b`+name+`\b`)
			continue
		}
		// No command prints a value, so a call shows what was stored.
		w.ok("preset", "add", name, "--base-url", w.api.URL, "--auth-basic", name, "--auth-user", "u",
			"--allowed-paths", "/", "--approval", "auto", "--confirm-auto")
		w.ok("call", name, "GET", "/")
		want := "Basic " + base64.StdEncoding.EncodeToString([]byte("u:"+c.stored))
		if got := w.last().Header.Get("Authorization"); got != want {
			t.Errorf("%q was sent as %s, want %s", c.file, got, want)
		}
	}
}

// numbered joins count copies of format, each with its number.
func numbered(count int, format string) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func TestDotEnvPastALimitIsRefused(t *testing.T) {
	w := newWorld(t)
	for text, want := range map[string]string{
		"A=xx\n" + strings.Repeat("A=$A$A\n", 60): "by line 20, .* expand to more than 1 MiB",
		numbered(10_001, "K%d=v\n"):               "more than 10,000 entries",
		"A=" + strings.Repeat("x", 1<<20):         "larger than 1 MiB",
		"A\x00=\x001\x00":                         "UTF-16 with no byte-order mark",
	} {
		w.write("app.env", text)
		expect(t, w.fails("secret", "import", filepath.Join(w.home, "app.env")), want, "nothing was imported")
	}
}

func TestTOMLPastALimitIsRefused(t *testing.T) {
	w := newWorld(t)
	const deep = "nested more than 32 deep"
	dotted := strings.Repeat("a.", 20) + "a"
	for text, want := range map[string]string{
		strings.Repeat("a.", 8000) + "a=1":                               deep,
		strings.Repeat(`"".`, 8000) + "a=1":                              deep,
		"[" + strings.Repeat("a.", 8000) + "a]":                          deep,
		"[[" + dotted + "]]\n" + dotted + "=1":                           deep,
		dotted + "=[{b=1},\n{" + dotted + "=1}]":                         deep,
		"a='''\n''''\nb=" + strings.Repeat("[", 500_000):                 deep,
		"a=" + strings.Repeat("{a=", 8000):                               deep,
		"a=[" + strings.Repeat("1,", 100_000) + "]":                      "more than 100,000 keys and values",
		"[" + strings.Repeat("a", 9000) + "]" + numbered(999, "\nk%d=1"): "add up to more than 4 MiB",
		strings.Repeat("#", 1<<20+1):                                     "larger than 1 MiB",
	} {
		w.writeUserFile(".warden.toml", text)
		expect(t, w.fails("mcp"), `\.warden\.toml.*`+want)
		must(t, os.Remove(filepath.Join(w.dir, ".warden.toml")))

		w.write("presets/big.toml", text)
		w.write("config.toml", text)
		expect(t, w.ok("preset", "list"), `big\.toml.*`+want, `config\.toml.*`+want)
		must(t, os.Remove(filepath.Join(w.home, "config.toml")))

		w.writeUserFile(".codex/config.toml", text)
		expect(t, w.fails("install", "codex"), "left alone.*"+want)

		choice := w.read("store.toml")
		w.write("store.toml", text)
		expect(t, w.fails("secret", "list"), `store\.toml.*`+want)
		w.write("store.toml", choice)
	}
}

func TestAFaultInAProjectFileNamesItsCause(t *testing.T) {
	w := newWorld(t)
	for text, want := range map[string]string{
		"\nallowed_envs = ['dev.']":   ":2: allowed_envs: an environment's name",
		"default_env = 'a b'":         ":1: default_env: an environment's name",
		"# mine\rdefault_env = 'dev'": "lines end in CR alone",
		"base_url = 'x'":              ":1: base_url: unknown key .a project's file has only",
	} {
		w.writeUserFile(".warden.toml", text)
		expect(t, w.fails("mcp"), want)
	}
}

func TestPatternsPastALimitAreRefused(t *testing.T) {
	w := newWorld(t)
	const start = "base_url = 'https://api.invalid'\n"
	const large = "patterns are past the limit"
	paths := func(count int, format string) string { return "allowed_paths = [" + numbered(count, format) + "]\n" }
	for _, c := range []struct{ text, want string }{
		{paths(500, "'/%d.{1000}',"), large},
		{paths(500, `'/%d\pL',`), large},
		{paths(2000, "'/%d/.+',") + numbered(60, "[env.e%d]\n"), large},
		{"[[rule]]\npath = '/'\n[rule.query]\n" + numbered(500, "k%d='.{1000}'\n"), "rule.query: .*" + large},
		{numbered(65, "[env.e%d]\n"), "at most 64 environments"},
	} {
		w.write("presets/big.toml", start+c.text)
		expect(t, w.ok("preset", "list"), "big +faulty", c.want)
	}
}

func TestALargePresetLoadsAndIsEdited(t *testing.T) {
	w := newWorld(t)
	w.write("presets/big.toml", "base_url = 'https://api.invalid'\n"+
		"description = '"+strings.Repeat("[{a.", 100)+"' # "+strings.Repeat("[", 100)+"\n"+
		"allowed_paths = [\n"+numbered(3000, "  '/items/%d/[0-9a-f]{7,40}', # [why]\n")+"]\n"+
		numbered(3000, "[[always]]\nmethod = 'GET'\npath = '/items/%d'\n"))
	w.ok("confirm", "big", "--yes")
	w.ok("approval", "big", "prompt", "--window", "60")
	expect(t, w.read("presets/big.toml"), `\]\napproval = "prompt"\nwindow = 60\n\[\[always`)
	w.ok("preset", "test", "big", "GET", "/items/2999/abcdef0")
}

func TestClientConfigPastALimitIsLeftAlone(t *testing.T) {
	w := bareWorld(t)
	const name = ".cursor/mcp.json"
	for text, want := range map[string]string{
		`/* " */ {"a\"":` + strings.Repeat("[", 1<<20):   "nested more than 100 deep",
		`{"a":[` + strings.Repeat("0,", 500_000) + "0]}": "more than 500,000 values",
	} {
		w.writeUserFile(name, text)
		expect(t, w.fails("install", "cursor"), "left alone", want)
	}
	// Brackets in a string or a comment are no nesting.
	brackets := strings.Repeat("[", 200)
	for _, text := range []string{`{"a": "` + brackets + `"}`, "// " + brackets} {
		w.writeUserFile(name, text)
		w.ok("install", "cursor")
		expect(t, w.readUserFile(name), `\[{200}`, `"warden"`)
	}

	path := filepath.Join(w.dir, name)
	must(t, os.Truncate(path, 64<<20+1))
	expect(t, w.fails("install", "cursor"), "larger than 64 MiB")
	must(t, os.Remove(path))
	must(t, syscall.Mkfifo(path, 0o600))
	expect(t, w.fails("install", "cursor"), "not a regular file")
}

func TestAProjectFileThatIsAPipeIsRefused(t *testing.T) {
	w := bareWorld(t)
	must(t, syscall.Mkfifo(filepath.Join(w.dir, ".warden.toml"), 0o600))
	expect(t, w.fails("mcp"), "not a regular file")
}
