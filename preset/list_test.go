package preset_test

import (
	"slices"
	"testing"

	"github.com/warden/warden/preset"
)

func TestSplitList(t *testing.T) {
	for value, want := range map[string][]string{
		"GET, POST":               {"GET", "POST"},
		`/a{1,3},/[a,b],/c\,d,/e`: {"/a{1,3}", "/[a,b]", `/c\,d`, "/e"},
		"/[[:alpha:],],/b":        {"/[[:alpha:],]", "/b"},
	} {
		if got := preset.SplitList(value); !slices.Equal(got, want) {
			t.Errorf("%s: got %q", value, got)
		}
	}
}
