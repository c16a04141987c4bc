package preset

import (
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
