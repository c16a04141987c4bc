//go:build linux

package main

import (
	"strings"
	"testing"
)

// completions returns the words that the shell would offer at the end of line, joined by spaces.
func (w *world) completions(line string) string {
	w.Helper()
	args := append([]string{"__complete"}, strings.Split(line, " ")...)
	words, _, _ := strings.Cut("\n"+w.ok(args...), "\n:") // A line for the shell itself follows the words.
	return strings.Join(strings.Fields(words), " ")
}

func TestCompletionKnowsNames(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	w.ok("preset", "add", "notes", "--type", "toy", "--toy-address", "127.0.0.1:1", "--toy-password", "other")
	w.write("presets/$(oops).toml", "")
	for _, c := range []struct{ line, want string }{
		{"call ", "api notes"},
		{"call api P", "POST PUT PATCH"},
		{"call api p", "proxy_http"},
		{"call api GET ", ""},
		{"preset test notes ", "toy_note"},
		{"secret rotate ", "key"},
		{"audit --preset ", "api notes"},
		{"install cu", "cursor"},
		{"preset add github-r", "github-read"},
		{"preset add x --auth-bearer ", "key"},
		// Completion knows nothing of the toy kind but its keys.
		{"preset add x --type t", "toy"},
		{"preset add x --toy-password ", "key"},
	} {
		if got := w.completions(c.line); got != c.want {
			t.Errorf("after %q it offers %q, want %q", c.line, got, c.want)
		}
	}
	expect(t, w.ok("completion", "bash"), "__start_warden")
}
