package preset

import (
	"errors"
	"regexp/syntax"
	"strings"
	"unicode/utf8"
)

const (
	// maxPatternsSize bounds the sum of patternSize over a preset and its environments.
	maxPatternsSize = 500_000
	// unicodeClassSize is the charge for a class that reaches past ASCII, whose table is built and case-folded.
	unicodeClassSize = 1000
)

var errLargePatterns = errors.New("the preset's patterns are past the limit of 500,000 characters, " +
	"with repeats written out, and counted again for each environment")

// PatternBudget is how much more a preset's patterns may cost to compile.
type PatternBudget int

// PatternBudget returns the budget for one environment. A kind must spend it before it compiles anything.
func (p *Preset) PatternBudget() PatternBudget {
	return PatternBudget(maxPatternsSize / max(p.copies, 1))
}

// Spend charges for sources, and fails if they would take too much time or memory to compile.
func (b *PatternBudget) Spend(sources ...string) error {
	for _, source := range sources {
		*b -= PatternBudget(patternSize(source, int(*b)))
		if *b < 0 {
			return errLargePatterns
		}
	}
	return nil
}

// patternSize estimates the work of compiling source. It stops counting once the size is past limit.
func patternSize(source string, limit int) int {
	size := 1 + len(source) + unicodeClassSize*unicodeClasses(source)
	if size > limit || !strings.Contains(source, "{") {
		return size
	}
	tree, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return size // Compile says what is wrong with it.
	}
	return size + writtenOut(tree)
}

// unicodeClasses counts the named classes, and the ranges that end past ASCII. It errs on the high side.
func unicodeClasses(source string) int {
	if !strings.ContainsAny(source, `[\`) {
		return 0
	}
	count := strings.Count(source, `\p`) + strings.Count(source, `\P`) + strings.Count(source, `-\x{`)
	for i := 1; i < len(source); i++ {
		if source[i-1] == '-' && source[i] >= utf8.RuneSelf {
			count++
		}
	}
	return count
}

// writtenOut is the size of re once each x{n} is n copies of x. The parser keeps nested counts under 1,000 in all.
func writtenOut(re *syntax.Regexp) int {
	size := 1
	if re.Op == syntax.OpLiteral {
		size = len(re.Rune)
	}
	for _, sub := range re.Sub {
		size += writtenOut(sub)
	}
	if re.Op == syntax.OpRepeat {
		size *= max(re.Min, re.Max, 1)
	}
	return size
}
