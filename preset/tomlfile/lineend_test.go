package tomlfile

import (
	"strings"
	"testing"
)

func TestAFaultHasOneLineWhateverTheLineEnds(t *testing.T) {
	for _, end := range []string{"\n", "\r\n"} {
		file, err := Open("a.toml", []byte(strings.Join([]string{"\ufeffa = 1", `b = "open`, "c = 3"}, end)))
		if err == nil {
			err = file.DecodeKnown(&map[string]any{})
		}
		if err == nil || !strings.HasPrefix(err.Error(), "a.toml:2:") {
			t.Errorf("%q: %v", end, err)
		}
	}
}
