package preset

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestAPatternMatchesJustWhatItsRegexDoes(t *testing.T) {
	pieces := []string{"/", "k", "K", "s", "\u017f", "\u212a", "(k)", "(ks)?", "(k|s)", "(?i:ks)", "[^k]", ".+", "|"}
	letters := []string{"/", "k", "K", "s", "S", "\u017f", "\u212a"}
	rapid.Check(t, func(t *rapid.T) {
		source := "(" + strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 4).Draw(t, "pieces"), "") + ")"
		pattern, err := Compile(source)
		if err != nil {
			t.Fatal(err)
		}
		asWritten := regexp.MustCompile("^" + source + "$")
		inAnyCase := regexp.MustCompile("(?i)^" + source + "$")
		for range 50 {
			text := strings.Join(rapid.SliceOfN(rapid.SampledFrom(letters), 0, 4).Draw(t, "letters"), "")
			matches := asWritten.MatchString(text)
			resembles := matches || inAnyCase.MatchString(text)
			if pattern.Matches(text) != matches || pattern.MatchesInAnyCase(text) != resembles {
				t.Fatalf("%s differs from its regex on %q", source, text)
			}
		}
	})
}
