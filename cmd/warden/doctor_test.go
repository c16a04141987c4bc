//go:build linux

package main

import (
	"os"
	"testing"
)

func TestDoctorNamesTheFileStoreWhenThereIsNoKeychain(t *testing.T) {
	w := bareWorld(t)
	expect(t, w.fails("doctor"), "fault +store .*warden init --store file")
}

func TestDoctorPassesAHomeThatHasOnlyWarnings(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	w.ok("preset", "add", "open", "--base-url", w.api.URL)
	expect(t, w.ok("doctor"),
		"ok +store",
		"ok +permissions",
		"ok +secrets +1 stored",
		"ok +log",
		"warning +presets +open allows every path",
		"warning +approval",
	)
	expect(t, w.ok("doctor", "--json"), `(?m)^\{"level":"ok","area":"secrets","finding":"1 stored"\}$`)
	w.expectSent(0)
}

func TestDoctorSaysHowToMendEachFault(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	w.ok("preset", "add", "github-read")
	w.write("presets/api.toml", w.read("presets/api.toml")+"timeout = 1")
	w.write("presets/bad.toml", "colour = 1")
	w.write("config.toml", "no_proxy = 'x'")
	w.write("audit.jsonl", "")
	must(t, os.Chmod(w.home, 0o755))
	expect(t, w.fails("doctor"),
		"permissions .*chmod go-rwx",
		"settings .*warden confirm",
		"presets +api: .*warden confirm",
		"presets +bad.toml:1",
		"warden secret add gh_pat",
		"fault +log .*cut short",
	)
	w.expectSent(0)
}
