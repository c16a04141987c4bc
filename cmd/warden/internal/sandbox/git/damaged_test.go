//go:build linux

package git

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// Whatever a run does to the bytes of the store, an answer is right or is no.
func TestADamagedStoreGivesNoWrongAnswer(t *testing.T) {
	s := newScratch(t, `repo . --ref-format=reftable 2>/dev/null || repo .
		for i in 1 2 3; do seq $((i * 300)) >f; git add f; git commit -qm $i; done; git gc -q; put other x
		chmod -R u+w .git`)
	want := s.sh("seq 900")
	_, end := s.begin()
	defer end()
	var files []string
	for _, pattern := range []string{"objects/*/*", "reftable/*", "packed-refs"} {
		found, err := filepath.Glob(s.path(".git/" + pattern))
		s.must(err)
		files = append(files, found...)
	}
	rapid.Check(t, func(t *rapid.T) {
		path := rapid.SampledFrom(files).Draw(t, "file")
		whole, err := os.ReadFile(path)
		s.must(err)
		defer func() { s.must(os.WriteFile(path, whole, 0o600)) }()
		damaged := slices.Clone(whole)
		for _, at := range rapid.SliceOfN(rapid.IntRange(1, len(whole)), 1, 8).Draw(t, "places") {
			damaged[len(whole)-at] = rapid.Byte().Draw(t, "byte")
		}
		s.must(os.WriteFile(path, damaged, 0o600))
		history := NewHistory(s.project)
		if got, ok := history.Committed(s.path("f")); ok && string(got) != want {
			t.Fatalf("got %q", got)
		}
		if history.Trusts(s.path("f"), text("x\n")) {
			t.Fatal("another file's content is trusted")
		}
	})
}
