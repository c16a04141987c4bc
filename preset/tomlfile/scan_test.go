package tomlfile

import (
	"slices"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"
)

// FuzzOutline holds the scanner to the library. If they disagreed on where a string ends, a file could pass the
// limits unmeasured, or be edited in the wrong place.
func FuzzOutline(f *testing.F) {
	f.Add("# [\na.'b.c' = \"\\\"[\" # \"\n[t]\nk = [\n  1.5, # ]\n  {x.y = '\\'},\n]\n\n[[r]]\n")
	f.Add("a = \"\"\"\n[\\\"\"\"\"\"\"\nb = '''#''''\r\nc = ''\nd = 2030-01-31 09:00:00Z")
	f.Fuzz(func(t *testing.T, text string) {
		file, err := Open("f", []byte(text))
		if err != nil {
			return
		}
		// The library passes over a second byte-order mark, which the scanner takes for part of a word.
		meta, err := file.decode(new(map[string]any))
		if err != nil || strings.HasPrefix(file.text, "\uFEFF") {
			return
		}
		var m meter
		deepest := 0
		for token := range tokens(file.text) {
			m.add(file.text, token)
			deepest = max(deepest, m.current.depth)
		}
		if slices.ContainsFunc(meta.Keys(), func(key toml.Key) bool { return len(key) > deepest }) {
			t.Fatalf("a key is deeper than the %d that was measured", deepest)
		}
		all := split(file.text)
		keys := 0
		for _, s := range all {
			keys += len(s.keys)
		}
		if join(all) != file.text || keys != len(meta.Keys()) {
			t.Fatalf("%d keys in %+v, want %d", keys, all, len(meta.Keys()))
		}
	})
}
