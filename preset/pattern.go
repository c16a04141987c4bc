package preset

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"sync"

	"golang.org/x/text/unicode/norm"
)

// A pattern is one entry of a list: an exact string, or a fully anchored regex.
type pattern struct {
	source string
	// Both are nil for an exact string. They compile at first use, as most commands match nothing.
	regex, folded func() *regexp.Regexp
}

func compile(source string) (pattern, error) {
	p := pattern{source: source}
	if !strings.ContainsAny(source, `\+*?()|[]{}^$`) {
		return p, nil
	}
	// Parsed alone first, or "a)|(b" would break out of the anchors.
	tree, err := syntax.Parse(source, syntax.Perl)
	if strings.Contains(source, "**") && err != nil || strings.HasPrefix(source, "*") || err == nil && starsALiteral(tree) {
		return p, fmt.Errorf("%q is a glob, and entries are regexes: write %q for one segment or %q for any depth",
			source, globStar.ReplaceAllString(source, "${1}[^/]+"), globStar.ReplaceAllString(source, "${1}.*"))
	}
	if err == nil && anchorsInside(tree) {
		err = errors.New(`a "$" or "^" in the middle can never match`)
	}
	anchored := `^(?:` + source + `)$`
	if err == nil {
		_, err = syntax.Parse(anchored, syntax.Perl) // what parses also compiles
	}
	if err != nil {
		return p, fmt.Errorf("%q is not a valid regex (%w); for that exact text write '%s'", source, err, regexp.QuoteMeta(source))
	}
	p.regex, p.folded = lazyRegex(anchored), lazyRegex(`(?i)`+anchored)
	return p, nil
}

func lazyRegex(source string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(source) })
}

var (
	globStar    = regexp.MustCompile(`(^|[^.\])*\\])\*+`)
	placeholder = regexp.MustCompile(`(^|[^\\pP]|[^\\][pP])\{[A-Za-z_][\w-]*\}`)
	queryPart   = regexp.MustCompile(`[^(\\]\?\w+=`)
)

// starsALiteral finds "/*" or "repo*", which nobody means as a regex.
func starsALiteral(re *syntax.Regexp) bool {
	return re.Op == syntax.OpStar && re.Sub[0].Op == syntax.OpLiteral && len(re.Sub[0].Rune) == 1 ||
		slices.ContainsFunc(re.Sub, starsALiteral)
}

// anchorsInside finds "/$batch", which would deny nothing.
func anchorsInside(re *syntax.Regexp) bool {
	for i, sub := range re.Sub {
		inside := sub.Op == syntax.OpEndText && i < len(re.Sub)-1 || sub.Op == syntax.OpBeginText && i > 0
		if re.Op == syntax.OpConcat && inside || anchorsInside(sub) {
			return true
		}
	}
	return false
}

// compilePath also refuses the spellings that could never match what their author meant.
func compilePath(source string) (pattern, error) {
	switch {
	case source == "":
		return pattern{}, errors.New("a path is empty")
	case strings.Contains(source, "://"):
		return pattern{}, fmt.Errorf("%q is a URL; give only the path after base_url", source)
	case strings.Contains(source, "{") && placeholder.MatchString(source):
		return pattern{}, fmt.Errorf("%q has a placeholder; write %q", source, placeholder.ReplaceAllString(source, "${1}[^/]+"))
	case strings.Contains(source, "=") && queryPart.MatchString(source):
		return pattern{}, fmt.Errorf("%q has a query, which is never part of the match; give the path alone", source)
	case strings.Contains(source, "%") && leftoverEscape.MatchString(source):
		decoded, _ := url.PathUnescape(source)
		return pattern{}, fmt.Errorf("%q is percent-encoded, and paths are matched decoded; write %q", source, decoded)
	}
	p, err := compile(source)
	if err == nil && !strings.ContainsAny(source[:1], `/(^[\`) && (p.regex == nil || source[0] != '.') {
		return p, fmt.Errorf("%q must start with a slash; write %q", source, "/"+source)
	}
	return p, err
}

func compilePaths(sources []string) ([]pattern, error) {
	patterns := make([]pattern, len(sources))
	for i, source := range sources {
		var err error
		if patterns[i], err = compilePath(source); err != nil {
			return nil, err
		}
	}
	return patterns, nil
}

func (p pattern) matches(text string) bool {
	if p.regex == nil {
		return text == p.source
	}
	return p.regex().MatchString(text)
}

// resembles reports whether a lenient upstream could take path for one that p
// matches: letter case, Unicode width and a trailing slash do not count.
func (p pattern) resembles(path string) bool {
	bare := strings.TrimSuffix(path, "/")
	if p.regex == nil {
		return foldPath(bare) == foldPath(strings.TrimSuffix(p.source, "/"))
	}
	if folded := norm.NFKC.String(path); folded != path && p.resembles(folded) {
		return true
	}
	// Folding shrinks a negated class, so the pattern as written counts too.
	return p.matches(bare) || p.matches(bare+"/") || p.folded().MatchString(bare) || p.folded().MatchString(bare+"/")
}

func foldPath(path string) string { return strings.ToLower(strings.ToUpper(norm.NFKC.String(path))) }

// SplitList splits a flag's value on commas, but not within a regex's brackets.
func SplitList(value string) []string {
	var items []string
	var closer byte
	start := 0
	for i := 0; i < len(value); i++ {
		switch c := value[i]; {
		case c == '\\':
			i++
		case closer == ']' && strings.HasPrefix(value[i:], "[:") && strings.Contains(value[i:], ":]"):
			i += strings.Index(value[i:], ":]") + 1
		case closer != 0:
			if c == closer {
				closer = 0
			}
		case c == '[':
			closer = ']'
		case c == '{':
			closer = '}'
		case c == ',':
			items = append(items, strings.TrimSpace(value[start:i]))
			start = i + 1
		}
	}
	return append(items, strings.TrimSpace(value[start:]))
}
