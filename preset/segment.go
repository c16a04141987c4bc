package preset

import (
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// segmentGroup names the groups of a pattern that must each have been sent as one segment.
const segmentGroup = "segment"

// A SentPath is a decoded path that remembers which of its slashes were sent unencoded.
type SentPath struct {
	decoded string
	// lines is decoded with a line end for each unencoded slash, so an offset means the same in both.
	lines string
}

// NewSentPath joins the parts that stood between a path's unencoded slashes, each decoded. None may hold a line end.
func NewSentPath(segments []string) SentPath {
	return SentPath{decoded: strings.Join(segments, "/"), lines: strings.Join(segments, "\n")}
}

// Fits reports whether the pattern can match the whole of path in a way in which each group named segment is one whole
// segment as it was sent. Use it to admit a path. To deny one, use Matches, which sets no such condition.
func (p Pattern) Fits(path SentPath) bool {
	if !p.Matches(path.decoded) {
		return false
	}
	return p.bySegment == nil || p.bySegment().MatchString(path.lines)
}

// FittingGroups is Groups for the match by which path fits. The offsets are those of the decoded path.
func (p Pattern) FittingGroups(path SentPath) []Group {
	if p.bySegment == nil {
		return p.Groups(path.decoded)
	}
	return namedGroups(p.bySegment(), path.lines)
}

// matchesNothing is a regex that no text matches.
const matchesNothing = `[^\x00-\x{10FFFF}]`

// lazyBySegment translates a valid regex into one for SentPath.lines, where a segment is a line.
//
// The condition has to be part of the regex. A check after the match would see only the way of matching that RE2
// prefers, and only the last round of a repeated group.
func lazyBySegment(source string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp {
		tree, err := syntax.Parse(source, syntax.Perl)
		if err != nil {
			return regexp.MustCompile(matchesNothing)
		}
		regex, err := regexp.Compile(`^` + forLines(tree, false) + `$`)
		if err != nil {
			// The translation nests deeper than its source, and so can pass the parser's limit.
			return regexp.MustCompile(matchesNothing)
		}
		return regex
	})
}

// forLines writes re so that, outside a segment, whatever matches a slash also matches a line end.
func forLines(re *syntax.Regexp, inSegment bool) string {
	isSegment := re.Op == syntax.OpCapture && re.Name == segmentGroup
	var parts []string
	for _, sub := range re.Sub {
		parts = append(parts, forLines(sub, inSegment || isSegment))
	}
	switch re.Op {
	case syntax.OpLiteral:
		return literalForLines(re, inSegment)
	case syntax.OpCharClass:
		return classForLines(re.Rune, inSegment)
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return classForLines([]rune{0, unicode.MaxRune}, inSegment)
	case syntax.OpBeginLine:
		return `\A`
	case syntax.OpEndLine:
		return `\z`
	case syntax.OpConcat:
		return strings.Join(parts, "")
	case syntax.OpAlternate:
		return `(?:` + strings.Join(parts, "|") + `)`
	case syntax.OpStar, syntax.OpPlus, syntax.OpQuest, syntax.OpRepeat:
		return `(?:` + parts[0] + `)` + repetition(re)
	case syntax.OpCapture:
		return captureForLines(re.Name, parts[0])
	default:
		return re.String() // What is left matches no character.
	}
}

func captureForLines(name, inside string) string {
	switch name {
	case "":
		return `(` + inside + `)`
	case segmentGroup:
		return `(?m:^)(?P<` + name + `>` + inside + `)(?m:$)`
	default:
		return `(?P<` + name + `>` + inside + `)`
	}
}

func literalForLines(re *syntax.Regexp, inSegment bool) string {
	text := strings.ReplaceAll(regexp.QuoteMeta(string(re.Rune)), "\n", matchesNothing)
	if !inSegment {
		text = strings.ReplaceAll(text, "/", `[/\n]`)
	}
	if re.Flags&syntax.FoldCase != 0 {
		return `(?i:` + text + `)`
	}
	return text
}

// classForLines takes a class as pairs of a first and a last character.
func classForLines(ranges []rune, inSegment bool) string {
	var class strings.Builder
	add := func(first, last rune) {
		if first <= last {
			fmt.Fprintf(&class, `\x{%x}-\x{%x}`, first, last)
		}
	}
	for pair := range slices.Chunk(ranges, 2) {
		first := pair[0]
		last := pair[1]
		// The range's own line end is left out, since here that character stands for a slash.
		add(first, min(last, '\n'-1))
		add(max(first, '\n'+1), last)
		if !inSegment && first <= '/' && '/' <= last {
			add('\n', '\n')
		}
	}
	if class.Len() == 0 {
		return matchesNothing
	}
	return `[` + class.String() + `]`
}

// repetition returns the operator of re, such as "+" or "{2,}?".
func repetition(re *syntax.Regexp) string {
	ofOneDigit := *re
	ofOneDigit.Sub = []*syntax.Regexp{{Op: syntax.OpLiteral, Rune: []rune{'0'}}}
	return strings.TrimPrefix(ofOneDigit.String(), "0")
}
