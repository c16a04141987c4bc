//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"
)

// narrowPreset adds a preset that admits only GET /open.
func (w *world) narrowPreset(name, approval string, flags ...string) {
	w.Helper()
	w.ok(append([]string{
		"preset", "add", name, "--base-url", w.api.URL, "--auth-bearer", "key",
		"--allowed-paths", "/open", "--denied-paths", "/admin", "--approval", approval, "--confirm-auto",
	}, flags...)...)
}

func TestARefusalIsMendedByACommandThatOnlyAPersonIsTold(t *testing.T) {
	w := newWorld(t)
	w.narrowPreset("api", "auto")
	s := w.serve()
	const command = "run `warden preset allow api POST /a%20b`"
	expect(t, s.call("api POST /a b?c=d"), "from Warden's inbox", "!warden preset")
	expect(t, w.fails("call", "api", "POST", "/a b"), "from Warden's inbox", "!warden preset")
	expect(t, w.fails("preset", "test", "api", "POST", "/a b"), command)
	terminal := w.onScreen("approve")
	terminal.tmux("respawn-pane", "-k", "warden call api POST /a%20b; sleep 60")
	terminal.shows(command)
	expect(t, w.ok("preset", "allow", "api", "POST", "/a%20b"), "Each call asks")
	expect(t, w.ok("preset", "test", "api", "POST", "/a b"), "allow entry 1", "prompt")
	expect(t, w.ok("preset", "allow", "api", "POST", w.api.URL+"/a%20b"), "already admits")

	free := []string{"preset", "allow", "api", "POST", "/a%20b", "--approval", "auto"}
	expect(t, w.exit(2, "", free...), "--confirm-auto")
	w.ok(append(free, "--confirm-auto")...)
	expect(t, s.call("api POST /a b?c=d"), "^HTTP 200")
	expect(t, w.ok("audit"), `preset.allow +api .*POST /a b`)

	before := w.read("presets/api.toml")
	expect(t, w.fails("preset", "allow", "api", "GET", "/admin"), "nothing was changed.*denied_paths")
	w.write("presets/api.toml", "timeout = 5\n"+before)
	expect(t, w.fails("preset", "allow", "api", "GET", "/b"), "changed outside Warden.*warden confirm")
	if w.read("presets/api.toml") != "timeout = 5\n"+before {
		t.Error("a command that failed changed the file")
	}
}

func TestAnAllowedCallLeavesWindowsAsTheyWere(t *testing.T) {
	w := newWorld(t)
	w.narrowPreset("api", "prompt", "--window", "90")
	w.approveBy("echo asked >> asked")
	s := w.serve()
	expect(t, s.call("api GET /open"), "^HTTP 200")
	w.ok("preset", "allow", "api", "GET", "/new")
	s.call("api GET /open")
	expect(t, w.read("asked"), "^asked\n$")
	s.call("api GET /new")
	expect(t, w.read("asked"), "^asked\nasked\n$")
}

func TestTheInboxAllowsARecentRefusal(t *testing.T) {
	w := newWorld(t)
	w.narrowPreset("api", "auto")
	s := w.serve()
	for _, call := range []string{"api POST /first", "api GET /admin", "api PUT /second", "api PUT /%73econd"} {
		s.call(call)
	}
	inbox := w.onScreen("approve")
	inbox.shows(`Refused api PUT /second +and 1 more`)
	inbox.tmux("send-keys", "r", "Down")
	inbox.shows(`(?s)▸ agent +api +POST /first.*2 of 2.*path = "/first".*approval = "prompt".*Each call`)
	time.Sleep(pastGuard)
	inbox.tmux("send-keys", "+")
	inbox.shows(`POST /first +added`)
	reply := s.start("api POST /first")
	inbox.shows("1 waiting")
	inbox.tmux("send-keys", "r")
	inbox.shows("│ Call +POST /first")
	time.Sleep(pastGuard)
	inbox.tmux("send-keys", "y")
	expect(t, s.text(reply), "^HTTP 200")
	inbox.shows(`Refused api PUT /second +r to allow`)
}

func TestThePresetThatWritesRefusesAProgramsWrite(t *testing.T) {
	w := newWorld(t)
	w.narrowPreset("a-read", "auto")
	w.narrowPreset("b-write", "auto", "--allowed-methods", "GET,POST")
	out := w.sh("", "curl -s -X DELETE "+w.api.URL+"/new; curl -s "+w.api.URL+"/admin")
	expect(t, out, "b-write does not allow DELETE on /new; it has rules for GET, POST",
		"to allow it, run `warden preset allow b-write DELETE /new`", "!allow [^ ]+ GET /admin")
}

func TestAListOfManyPresetsStaysShort(t *testing.T) {
	w := newWorld(t)
	paths := `"/` + strings.Repeat("long", 100) + `"`
	for i := range 30 {
		const format = "description = 'number %d'\nbase_url = '%s'\nallowed_paths = [%s]\n"
		w.write(fmt.Sprintf("presets/p%d.toml", i), fmt.Sprintf(format, i, w.api.URL, paths))
	}
	w.ok("confirm", "--yes")
	s := w.serve()
	short := s.tool("list_presets", "{}")
	var listed []struct{ Name string }
	must(t, json.Unmarshal([]byte(short), &listed))
	if len(listed) != 30 || len(short) > 10_000 {
		t.Errorf("%d presets in %d bytes", len(listed), len(short))
	}
	expect(t, short, `"description":"number 29"`, `"access":"read"`, "with a name", "!longlong")
	expect(t, s.tool("list_presets", `{"name":" p7 "}`), `^\[\{"name":"p7".*longlong`, "!p8")
	expect(t, s.tool("list_presets", `{"name":"../p7"}`), "unknown_preset")
	expect(t, s.tool("list_presets", `{"random_string":"x","name":"p7"}`), `^\[\{"name":"p7"`)
	expect(t, s.tool("list_presets", `{"name":7}`), "invalid_request")
	w.ok("approval", "p7", "deny")
	expect(t, s.tool("list_presets", `{"name":"p7"}`), "turned preset p7 off")
	narrow := w.key("narrow", "--preset", "p1")
	expect(t, w.daemon().tool(narrow, "list_presets", `{"name":"p2"}`), "unknown_preset")
}
