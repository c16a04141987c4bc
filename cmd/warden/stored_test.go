//go:build linux

package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/warden/warden/keychain/keychaintest"
)

// restore puts a stored home in place, and returns a reader of the files beside it.
func (w *world) restore(stored fs.FS) (read func(name string) string) {
	read = func(name string) string { data, _ := fs.ReadFile(stored, name); return string(data) }
	keyFile := filepath.Join(w.dir, "key")
	must(w, os.WriteFile(keyFile, []byte(read("key")), 0o600))
	must(w, fs.WalkDir(stored, "home", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			w.write(strings.TrimPrefix(path, "home/"), strings.ReplaceAll(read(path), "$KEY_FILE", keyFile))
		}
		return err
	}))
	if read("items.json") == "" {
		return read
	}
	keychaintest.Need(w, "secret-tool")
	w.withBus().StartKeyring()
	var items map[string]string
	must(w, json.Unmarshal([]byte(read("items.json")), &items))
	sum := sha256.Sum256([]byte(w.home))
	for name, text := range items {
		store := w.command("secret-tool", "store", "--label", name, "service", fmt.Sprintf("warden-%x", sum[:8]), "username", name)
		store.Stdin = strings.NewReader(text)
		must(w, store.Run())
	}
	return read
}

func TestStoredHomesOpenWhole(t *testing.T) {
	for _, name := range []string{"v1-file", "v1-keychain"} {
		t.Run(name, func(t *testing.T) {
			w := bareWorld(t)
			read := w.restore(os.DirFS("testdata/homes/" + name))
			rows := strings.Split(w.ok("audit", "--json"), "\n")
			for i, line := range strings.Split(strings.TrimSpace(read("audit.json")), "\n") {
				var then, now map[string]any
				must(t, json.Unmarshal([]byte(line), &then))
				must(t, json.Unmarshal([]byte(rows[i]), &now))
				for key := range then {
					if !reflect.DeepEqual(then[key], now[key]) {
						t.Errorf("row %d has %s = %v, and had %v", i, key, now[key], then[key])
					}
				}
			}
			expect(t, w.ok("doctor"), "4 usable", "6 stored", "chain whole")
			expect(t, w.ok("secret", "list", "--json"), `"team"`, "a note")
			expect(t, w.ok("preset", "test", "plain", "POST", "/orders"), "rule")
			w.fails("preset", "test", "plain", "GET", "/b/admin")

			w.behindTLS(w)
			s := w.serve()
			for preset, value := range map[string]string{"plain": "plain-value", "staged": "dev-value", "fetched": "fetched-value", "long": "(long){750}"} {
				expect(t, s.call(preset+" GET /a"), "ok /a$")
				expect(t, w.last().Header.Get("Authorization"), "^Bearer "+value+"$")
			}
			list := `POST /mcp {"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"list_presets"}}`
			expect(t, w.daemon().do(list, "X-Api-Key: "+strings.TrimSpace(read("agent.key"))), "plain", "!staged")
			expect(t, w.ok("audit", "verify"), "is whole")
		})
	}
}
