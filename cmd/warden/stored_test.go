//go:build linux

package main

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

// restore puts a stored home in place. It returns a reader of the files beside it, which gives "" for one that is not
// there.
func (w *world) restore(stored fs.FS) (read func(name string) string) {
	w.Helper()
	read = func(name string) string {
		data, _ := fs.ReadFile(stored, name)
		return string(data)
	}
	keyFile := filepath.Join(w.dir, "key")
	must(w, os.WriteFile(keyFile, []byte(read("key")), 0o600))
	must(w, fs.WalkDir(stored, "home", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content := strings.ReplaceAll(read(path), "$KEY_FILE", keyFile)
		w.write(strings.TrimPrefix(path, "home/"), content)
		return nil
	}))
	if read("items.json") == "" {
		return read
	}
	w.withBus().StartKeyring()
	var items map[string]string
	must(w, json.Unmarshal([]byte(read("items.json")), &items))
	for name, text := range items {
		w.putKeychainItem(name, text)
	}
	return read
}

// expectRowsKept checks that each row that `audit --json` once printed still has all its keys and values.
func (w *world) expectRowsKept(printedThen string) {
	w.Helper()
	rows := strings.Split(w.ok("audit", "--json"), "\n")
	for i, line := range strings.Split(strings.TrimSpace(printedThen), "\n") {
		var then, now map[string]any
		must(w, json.Unmarshal([]byte(line), &then))
		must(w, json.Unmarshal([]byte(rows[i]), &now))
		for key := range then {
			if !reflect.DeepEqual(then[key], now[key]) {
				w.Errorf("row %d has %s = %v, and had %v", i, key, now[key], then[key])
			}
		}
	}
}

func TestStoredHomesOpenWhole(t *testing.T) {
	t.Parallel()
	valueByPreset := map[string]string{
		"plain":   "plain-value",
		"staged":  "dev-value",
		"fetched": "fetched-value",
		"long":    "(long){750}",
	}
	for _, name := range []string{"v1-file", "v1-keychain"} {
		t.Run(name, func(t *testing.T) {
			w := bareWorld(t)
			read := w.restore(os.DirFS("testdata/homes/" + name))
			w.expectRowsKept(read("audit.json"))
			expect(t, w.ok("doctor"), "4 usable", "6 stored", "chain whole")
			expect(t, w.ok("secret", "list", "--json"), `"team"`, "a note")
			expect(t, w.ok("preset", "test", "plain", "POST", "/orders"), "rule")
			w.fails("preset", "test", "plain", "GET", "/b/admin")

			w.behindTLS(w)
			s := w.serve()
			for preset, value := range valueByPreset {
				expect(t, s.call(preset+" GET /a"), "ok /a$")
				expect(t, w.last().Header.Get("Authorization"), "^Bearer "+value+"$")
			}
			agentKey := strings.TrimSpace(read("agent.key"))
			expect(t, w.daemon().tool(agentKey, "list_presets", "{}"), "plain", "!staged")
			expect(t, w.ok("audit", "verify"), "is whole")
		})
	}
}
