//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"testing"

	"github.com/warden/warden/broker/kind/httpapi"
	"github.com/warden/warden/broker/kind/httpapi/httpapitest"
	"github.com/warden/warden/broker/kind/kindtest"
	"github.com/warden/warden/broker/kind/kindtest/toy"
	"github.com/warden/warden/broker/kind/mysql"
	"github.com/warden/warden/broker/kind/mysql/mysqltest"
	"github.com/warden/warden/broker/kind/postgres"
	"github.com/warden/warden/broker/kind/postgres/postgrestest"
	"github.com/warden/warden/broker/kind/redis"
	"github.com/warden/warden/broker/kind/redis/redistest"
	"github.com/warden/warden/broker/kind/ssh"
	"github.com/warden/warden/broker/kind/ssh/sshtest"
	"github.com/warden/warden/keychain/keychaintest"
)

// subjects has an entry for each of kinds.
var subjects = map[string]kindtest.Subject{
	httpapi.Kind.Type:  httpapitest.Subject,
	ssh.Kind.Type:      sshtest.Subject,
	postgres.Kind.Type: postgrestest.Subject,
	mysql.Kind.Type:    mysqltest.Subject,
	redis.Kind.Type:    redistest.Subject,
	toy.Kind.Type:      toy.Subject,
}

func TestEachKindPassesTheSuiteThroughEachDoor(t *testing.T) {
	t.Parallel()
	for _, k := range kinds {
		if len(k.Tools) == 0 {
			continue // No tool leads to it, so its own package has the suite's tests.
		}
		subject, hasSubject := subjects[k.Type]
		if !hasSubject {
			t.Fatalf("kind %s is not in subjects", k.Type)
		}
		doors := map[string]kindtest.Door{
			"stdio": stdioDoor, "daemon": daemonDoor, "terminal": terminalDoor, "sandbox": sandboxDoor,
		}
		if k == httpapi.Kind {
			doors["proxy"] = proxyDoor
		}
		for name, door := range doors {
			t.Run(k.Type+"/"+name, func(t *testing.T) {
				t.Parallel()
				kindtest.Run(t, kinds, subject, door)
			})
		}
	}
}

func TestTheSSHKindPassesTheSuiteThroughPlainSSH(t *testing.T) {
	t.Parallel()
	subject := sshtest.Subject
	subject.Tool = ssh.Kind.Type // That is what the log has for a program's request.
	kindtest.Run(t, kinds, subject, sshDoor)
}

// worldWithHome returns a scratch user whose Warden is at dir.
func worldWithHome(t *testing.T, dir string) *world {
	w := sequentialWorld(t)
	w.home = dir
	w.env = append(w.env, "WARDEN_HOME="+dir)
	return w
}

func stdioDoor(t *testing.T, dir string) kindtest.Caller {
	return worldWithHome(t, dir).serve().tool
}

func daemonDoor(t *testing.T, dir string) kindtest.Caller {
	w := worldWithHome(t, dir)
	key := w.key("ci", "--preset", kindtest.PresetName)
	d := w.daemon()
	return func(tool, arguments string) string { return d.tool(key, tool, arguments) }
}

// withoutPreset takes out the one argument that `warden call` has a place of its own for.
func withoutPreset(arguments string) string {
	var members map[string]any
	_ = json.Unmarshal([]byte(arguments), &members)
	delete(members, "preset")
	rest, _ := json.Marshal(members)
	return string(rest)
}

func terminalDoor(t *testing.T, dir string) kindtest.Caller {
	w := worldWithHome(t, dir)
	return func(tool, arguments string) string {
		out, _ := w.command("warden", "call", kindtest.PresetName, tool, withoutPreset(arguments)).CombinedOutput()
		return string(out)
	}
}

func sandboxDoor(t *testing.T, dir string) kindtest.Caller {
	w := worldWithHome(t, dir)
	w.inProject("", "") // This skips the test, from its own goroutine, where there is no sandbox.
	return func(tool, arguments string) string {
		return w.sh("", fmt.Sprintf("warden call %s %s '%s'", kindtest.PresetName, tool, withoutPreset(arguments)))
	}
}

func proxyDoor(t *testing.T, dir string) kindtest.Caller {
	w := worldWithHome(t, dir)
	baseURL := regexp.MustCompile(`http://[^']+`).FindString(w.read("presets/" + kindtest.PresetName + ".toml"))
	client := w.program("").http
	return func(_, arguments string) string {
		var call struct{ Method, Path string }
		_ = json.Unmarshal([]byte(arguments), &call)
		request, _ := http.NewRequest(call.Method, baseURL+call.Path, nil)
		response, err := client.Do(request)
		if err != nil {
			return err.Error()
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return fmt.Sprint(response.Header, string(body))
	}
}

func sshDoor(t *testing.T, dir string) kindtest.Caller {
	keychaintest.Need(t, "ssh")
	w := worldWithHome(t, dir)
	w.inProject("", "") // This skips the test, as in sandboxDoor.
	return func(_, arguments string) string {
		var call struct{ Command string }
		_ = json.Unmarshal([]byte(arguments), &call)
		return w.sh("", "ssh 127.0.0.1 "+call.Command)
	}
}

func TestAKindGetsItsFlagsToolsAndListingsFromOneLine(t *testing.T) {
	w := newWorld(t)
	s := w.serve()
	listTools := func() string { return s.await(s.request("tools/list", "{}")) }
	expect(t, listTools(), "!toy_note")

	w.ok("preset", "add", "notes", "--type", "toy", "--toy-address", "127.0.0.1:1", "--toy-password", "key",
		"--toy-notes", "a,b", "--env-toy-address", "dev=127.0.0.1:2", "--rate-limit", "5")
	expect(t, listTools(), `"name":"toy_note"`, `"required":\["preset","note"\]`)
	expect(t, s.tool("list_presets", "{}"), `"tools":\["toy_note"\]`,
		`"dev":\{"approval":"prompt","toy_address":"127.0.0.1:2"\}`)
	expect(t, w.ok("preset", "list"), "notes +ok +prompt +key +toy://127.0.0.1:1")
	expect(t, w.ok("secret", "list"), "toy://127.0.0.1:1")
	expect(t, w.ok("preset", "test", "notes", "toy_note", `{"note":"a"}`), "admitted: get a", "env: +dev")
	expect(t, w.fails("preset", "test", "notes", "toy_note", `{"note":"c"}`), "not in toy_notes")
	expect(t, w.fails("preset", "test", "notes", "GET", "/a"), "is called with toy_note")
	expect(t, w.fails("preset", "add", "mixed", "--type", "toy", "--toy-address", "127.0.0.1:1",
		"--toy-password", "key", "--auth-bearer", "key"), "--auth-bearer: is for --type http")

	w.write("presets/notes.toml", w.read("presets/notes.toml")+"\n[env.prod]\ntoy_address = '127.0.0.1:3'\n")
	expect(t, s.tool("toy_note", `{"preset":"notes","note":"a"}`), "preset_unconfirmed")
	expect(t, listTools(), "!toy_note")
}
