//go:build linux

package main

import (
	"path/filepath"
	"strings"
	"testing"
)

// editWith makes a shell script the editor. It gets the copy as $2, after an argument of its own.
func (w *world) editWith(script string) {
	w.Helper()
	w.writeUserFile("my editor", script)
	w.env = append(w.env, "EDITOR=sh '"+filepath.Join(w.dir, "my editor")+"' --wait")
}

func TestEditConfirmsACopyWhileThePresetWorks(t *testing.T) {
	w := newWorld(t)
	w.narrowPreset("api", "auto")
	w.editWith(`sed -i 's|/open|/new|; s|$|\r|; 1s|^|\xef\xbb\xbf|' "$2" && warden call api GET /open`)
	expect(t, w.fails("preset", "edit", "api"), "needs a terminal")
	out := w.onTerminal("preset", "edit", "api").reply("into force?", "y\r").ends(0)
	expect(t, out, "ok /open", `-allowed_paths = \["/open"\]`, `\+allowed_paths = \["/new"\]`, "Confirmed api")
	expect(t, w.ok("call", "api", "GET", "/new"), "ok /new")
	expect(t, w.read("presets/api.toml"), "^\uFEFF# After editing.*\r\n")

	w.editWith("true")
	expect(t, w.ok("preset", "edit", "api", "--yes"), "Nothing was changed")
	w.editWith(`printf '# a note\r\n' >> "$2"`)
	expect(t, w.onTerminal("preset", "edit", "api").ends(0), "Only comments")
	expect(t, w.read("presets/api.toml"), "# a note")
	expect(t, w.fails("preset", "edit", "api", "--yes", "--resume"), "no copy")
}

func TestAFaultyCopyGoesBackToTheEditor(t *testing.T) {
	w := newWorld(t)
	w.narrowPreset("api", "auto")
	w.editWith(`if grep -q timeot "$2"; then sed -i s/timeot/timeout/ "$2"; else sed -i '2a timeot = 7' "$2"; fi`)
	out := w.onTerminal("preset", "edit", "api").reply("editor again?", "y\r").reply("into force?", "n\r").ends(1)
	expect(t, out, "api.toml:3: timeot: unknown key", "copy is kept .* --resume")
	expect(t, w.read("presets/api.toml"), "!timeo")

	w.editWith("exit 3")
	expect(t, w.fails("preset", "edit", "api", "--resume", "--yes"), "status 3", "copy is kept")
	w.editWith("true")
	expect(t, w.ok("preset", "edit", "api", "--resume", "--yes"), `\+timeout = 7`, "Confirmed api")
}

func TestEditUndoesNoOtherChangeUnseen(t *testing.T) {
	w := newWorld(t)
	w.narrowPreset("api", "auto")
	w.editWith(`warden approval api deny; sed -i '2a timeout = 7' "$2"`)
	expect(t, w.fails("preset", "edit", "api", "--yes"), "changed meanwhile", "copy is kept")
	w.editWith("true")
	expect(t, w.fails("preset", "edit", "api", "--yes", "--resume"), "changed meanwhile")
	expect(t, w.read("presets/api.toml"), `approval = "deny"`)
	out := w.onTerminal("preset", "edit", "api", "--resume").reply("into force?", "y\r").ends(0)
	expect(t, out, `-approval = "deny"`, `\+timeout = 7`, "newer file is kept")
}

func TestEditMendsAFileThatDoesNotLoad(t *testing.T) {
	w := newWorld(t)
	w.narrowPreset("api", "auto")
	w.write("presets/api.toml", "nonsense\n"+w.read("presets/api.toml"))
	w.editWith(`sed -i /nonsense/d "$2"`)
	w.ok("preset", "edit", "api", "--yes")
	w.ok("call", "api", "GET", "/open")
}

func TestAReviewSaysWhatWillGoUnasked(t *testing.T) {
	w := newWorld(t)
	w.narrowPreset("api", "prompt")
	before := w.read("presets/api.toml")
	for approval, want := range map[string]string{"auto": "its calls", "auto-reads": "its reads"} {
		w.write("presets/api.toml", strings.Replace(before, `"prompt"`, `"`+approval+`"`, 1))
		expect(t, w.fails("confirm"), "Warning: preset api lets "+want+" go out with nobody asked")
	}
}
