//go:build linux

package main

import (
	"path/filepath"
	"strings"
	"testing"
)

const teamTemplate = "\ufeff# Token: ask the platform team\r\n# Needs: --base-url\r\n" +
	"base_url = 'https://placeholder.invalid'\r\nauth_bearer = 'team_key'\r\nallowed_paths = ['/a']\r\n"

func TestATeamsTemplateIsShownAndFollowed(t *testing.T) {
	w := newWorld(t)
	path := filepath.Join(w.dir, "team.toml")
	add := []string{"preset", "add", "team", "--template", path, "--base-url", w.api.URL}
	expect(t, w.fails(add...), "cannot be read")
	w.writePath(path, teamTemplate+"windw = 1\r\n")
	expect(t, w.fails(add...), `team.toml:6: windw: unknown key`)
	w.writePath(path, teamTemplate+"[[always]]\r\nmethod = 'GET'\r\npath = '/a'\r\n")
	expect(t, w.exit(exitUsage, "", add...), "--confirm-auto")

	w.writePath(path, teamTemplate)
	expect(t, w.exit(exitUsage, "", add[:5]...), "needs --base-url")
	w.onTerminal(add...).reply("Add this", "n\n").ends(1)
	expect(t, w.ok(add...), `allowed_paths = \["/a"\]`, "team_key go to "+w.api.URL, "Token: ask the platform team")
	expect(t, w.ok("preset", "upgrade"), "Nothing to upgrade")

	w.ok("approval", "team", "auto", "--reads", "--confirm-auto")
	w.ok("preset", "allow", "team", "PUT", "/mine")
	w.writePath(path, strings.Replace(teamTemplate, "'/a'", "'/a', '/b'", 1))
	report, _ := w.command("warden", "doctor").CombinedOutput() // Other areas may have faults.
	expect(t, string(report), "warden preset upgrade team")
	expect(t, w.ok("preset", "upgrade", "--dry-run"), `\+allowed_paths = \["/a", "/b"\]`, "keeps your")
	expect(t, w.fails("preset", "upgrade", "--yes"), "--confirm-auto")
	expect(t, w.fails("preset", "upgrade", "--confirm-auto"), "--yes")
	expect(t, w.ok("preset", "show", "team"), `!"/b"`)
	w.onTerminal("preset", "upgrade", "team", "--confirm-auto").reply("Upgrade team", "y\n").ends(0)
	expect(t, w.ok("preset", "show", "team"), `"/b"`, "auto-reads", "/mine", w.api.URL)
	expect(t, w.read("drafts/team/before-upgrade.toml"), "!'/b'", "/mine")
	expect(t, w.ok("audit"), "preset.upgrade")

	moved := filepath.Join(w.dir, "moved.toml")
	w.writePath(moved, w.readPath(path))
	w.ok("preset", "upgrade", "team", "--template", moved, "--yes")
	w.writePath(path, "not TOML")
	expect(t, w.ok("preset", "upgrade"), "Nothing to upgrade")
}
