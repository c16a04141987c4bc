package preset

import (
	"slices"
	"strings"
	"testing"
)

// A pattern is compiled at its first use, where a fault would be a panic.
func TestAPatternThatLoadsCanBeUsed(t *testing.T) {
	nested := func(open, end string, depth int) string {
		return strings.Repeat(open, depth) + "a" + strings.Repeat(end, depth)
	}
	loads := map[string]bool{
		`a)|(b`:                          false,
		`/a\Q`:                           false,
		`/a\Q+\E`:                        true,
		nested("(", ")", 999):            false,
		nested("(", ")", 99):             true,
		nested("(|", ")+", 49):           true,
		nested(`\pL`, "", 60) + "{1000}": true,
	}
	for source, want := range loads {
		pattern, err := Compile(source)
		if (err == nil) != want {
			t.Errorf("%.40q gave the error %.200v", source, err)
		}
		if err == nil && pattern.MatchesInAnyCase("/other") {
			t.Errorf("%.40q matches another text", source)
		}
	}
}

func TestGroupsAreThoseThatTookPart(t *testing.T) {
	p, err := Compile(`/(repos/(?P<repo>[^/]+/[^/]+)|ids/(?P<id>\d+))/(?P<id>\d+)`)
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string][]Group{
		"/repos/a/b/7": {{"repo", 7, 10}, {"id", 11, 12}},
		"/ids/1/7":     {{"id", 5, 6}, {"id", 7, 8}},
		"/other":       nil,
	} {
		if got := p.Groups(text); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", text, got, want)
		}
	}
}
