package preset

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"sync"
)

// Pattern is one entry of an allow-list: an exact string, or a regex that is anchored at both ends.
type Pattern struct {
	source string
	// Both are nil for an exact string. They compile at first use, since most commands match nothing.
	regex, anyCase func() *regexp.Regexp
	// bySegment is nil unless the regex has a group named segment.
	bySegment func() *regexp.Regexp

	certainGroups []string
	// literals are pieces of text that every match has, in lower case.
	literals []string
}

// Exact returns the pattern that matches only text.
func Exact(text string) Pattern { return Pattern{source: text} }

// Compile reads an entry. One with no regex syntax but "." is an exact string.
func Compile(source string) (Pattern, error) {
	if !strings.ContainsAny(source, `\+*?()|[]{}^$`) {
		return Exact(source), nil
	}
	// The source is parsed alone first, or "a)|(b" would break out of the anchors.
	tree, err := syntax.Parse(source, syntax.Perl)
	if isGlob(source, tree) {
		return Pattern{}, fmt.Errorf(
			"%q is a glob, and entries are regexes: write %q for one segment or %q for any depth",
			source, globStar().ReplaceAllString(source, "${1}[^/]+"), globStar().ReplaceAllString(source, "${1}.*"))
	}
	if err == nil && hasAnchorInside(tree) {
		err = errors.New(`a "$" or "^" in the middle can never match`)
	}
	anchored := `^(?:` + source + `)$`
	if err == nil && anchorsCanBreak(source) {
		_, err = syntax.Parse(anchored, syntax.Perl) // Whatever parses will also compile.
	}
	if err != nil {
		return Pattern{}, fmt.Errorf("%q is not a valid regex (%w); for that exact text write '%s'",
			source, err, regexp.QuoteMeta(source))
	}
	pattern := Pattern{source: source, regex: LazyRegexp(anchored), anyCase: LazyRegexp(`(?i)` + anchored)}
	pattern.certainGroups = certainGroups(tree)
	pattern.literals = certainLiterals(tree)
	if slices.Contains(tree.CapNames(), segmentGroup) {
		pattern.bySegment = lazyBySegment(source)
	}
	return pattern, nil
}

// anchorsCanBreak reports whether a regex that parses may no longer do so between the anchors. An open \Q would quote
// them, and a long regex may be at the parser's limit of nesting. Asking first takes a fifth off loading a preset.
func anchorsCanBreak(source string) bool {
	const farFromLimits = 200
	return len(source) > farFromLimits || strings.Contains(source, `\Q`)
}

// LazyRegexp compiles a regex at its first use, so that it costs a start nothing. source must be valid.
func LazyRegexp(source string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(source) })
}

var globStar = LazyRegexp(`(^|[^.\])*\\])\*+`)

// isGlob finds the stars that nobody means as a regex. tree is nil if source is not one.
func isGlob(source string, tree *syntax.Regexp) bool {
	if tree == nil {
		return strings.Contains(source, "**") || strings.HasPrefix(source, "*")
	}
	return repeatsOneCharacter(tree)
}

// repeatsOneCharacter finds "/*" or "repo*".
func repeatsOneCharacter(re *syntax.Regexp) bool {
	if re.Op == syntax.OpStar && re.Sub[0].Op == syntax.OpLiteral && len(re.Sub[0].Rune) == 1 {
		return true
	}
	return slices.ContainsFunc(re.Sub, repeatsOneCharacter)
}

// hasAnchorInside finds "/$batch", which as an entry of a deny-list would deny nothing.
func hasAnchorInside(re *syntax.Regexp) bool {
	for i, sub := range re.Sub {
		endsEarly := sub.Op == syntax.OpEndText && i < len(re.Sub)-1
		beginsLate := sub.Op == syntax.OpBeginText && i > 0
		if re.Op == syntax.OpConcat && (endsEarly || beginsLate) {
			return true
		}
	}
	return slices.ContainsFunc(re.Sub, hasAnchorInside)
}

// String returns the entry as it was written.
func (p Pattern) String() string { return p.source }

// IsExact reports whether the pattern matches one string only.
func (p Pattern) IsExact() bool { return p.regex == nil }

// Matches reports whether the pattern matches the whole of text.
func (p Pattern) Matches(text string) bool {
	if p.IsExact() {
		return text == p.source
	}
	return !p.lacksLiteral(text) && p.regex().MatchString(text)
}

// MatchesInAnyCase is Matches, with letter case ignored.
func (p Pattern) MatchesInAnyCase(text string) bool {
	if p.IsExact() {
		return strings.EqualFold(text, p.source)
	}
	if p.lacksLiteral(text) {
		return false
	}
	// Ignoring case shrinks a negated class, so the pattern as it is written counts too.
	return p.regex().MatchString(text) || p.anyCase().MatchString(text)
}

// A Group is the part of a text, from Start to End, that a named group of a pattern matched.
type Group struct {
	Name       string
	Start, End int
}

// Groups returns the named groups that take part in the match of text, in the pattern's order. Several may have one
// name. If the pattern can match in several ways, they are those of the way that RE2 prefers. For a
// request's path, use FittingGroups.
func (p Pattern) Groups(text string) []Group {
	if p.IsExact() || p.regex().NumSubexp() == 0 {
		return nil
	}
	return namedGroups(p.regex(), text)
}

func namedGroups(regex *regexp.Regexp, text string) []Group {
	bounds := regex.FindStringSubmatchIndex(text)
	if bounds == nil {
		return nil
	}
	var groups []Group
	for i, name := range regex.SubexpNames() {
		if name != "" && bounds[2*i] >= 0 {
			groups = append(groups, Group{Name: name, Start: bounds[2*i], End: bounds[2*i+1]})
		}
	}
	return groups
}
