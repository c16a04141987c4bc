package httpapi

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/warden/warden/preset"
)

var (
	placeholder = preset.LazyRegexp(`(^|[^\\pP]|[^\\][pP])\{[A-Za-z_][\w-]*\}`)
	queryPart   = preset.LazyRegexp(`[^(\\]\?\w+=`)
)

// compilePath also refuses the spellings that could never match what their author meant.
func compilePath(source string) (preset.Pattern, error) {
	switch {
	case source == "":
		return preset.Pattern{}, errors.New("a path is empty")
	case strings.Contains(source, "://"):
		return preset.Pattern{}, fmt.Errorf("%q is a URL; give only the path after base_url", source)
	case strings.Contains(source, "{") && placeholder().MatchString(source):
		meant := placeholder().ReplaceAllString(source, "${1}[^/]+")
		return preset.Pattern{}, fmt.Errorf("%q has a placeholder; write %q", source, meant)
	case strings.Contains(source, "=") && queryPart().MatchString(source):
		return preset.Pattern{}, fmt.Errorf(
			"%q has a query, which is never part of the match; give the path alone", source)
	case strings.Contains(source, "%") && leftoverEscape().MatchString(source):
		decoded, _ := url.PathUnescape(source)
		return preset.Pattern{}, fmt.Errorf(
			"%q is percent-encoded, and paths are matched decoded; write %q", source, decoded)
	}
	p, err := preset.Compile(source)
	if err != nil {
		return preset.Pattern{}, err
	}
	canMatchSlash := strings.ContainsAny(source[:1], `/(^[\`) || source[0] == '.' && !p.IsExact()
	if !canMatchSlash {
		return preset.Pattern{}, fmt.Errorf("%q must start with a slash; write %q", source, "/"+source)
	}
	return p, nil
}

func compilePaths(sources []string) ([]preset.Pattern, error) {
	patterns := make([]preset.Pattern, len(sources))
	for i, source := range sources {
		pattern, err := compilePath(source)
		if err != nil {
			return nil, err
		}
		patterns[i] = pattern
	}
	return patterns, nil
}

// resembles reports whether a lenient upstream could take path for one that pattern matches. Letter case, Unicode
// width and a trailing slash do not count.
func resembles(pattern preset.Pattern, path string) bool {
	bare := strings.TrimSuffix(path, "/")
	if pattern.IsExact() {
		return foldPath(bare) == foldPath(strings.TrimSuffix(pattern.String(), "/"))
	}
	if folded := norm.NFKC.String(path); folded != path && resembles(pattern, folded) {
		return true
	}
	return pattern.MatchesInAnyCase(bare) || pattern.MatchesInAnyCase(bare+"/")
}

// foldPath goes through upper case, since some letters have two lower-case forms.
func foldPath(path string) string { return strings.ToLower(strings.ToUpper(norm.NFKC.String(path))) }
