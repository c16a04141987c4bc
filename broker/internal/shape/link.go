package shape

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

var (
	link     = regexp.MustCompile(`<([^>]*)>((?:[^<"]|"[^"]*")*)`)
	relation = regexp.MustCompile(`(?i);\s*rel\s*=\s*(?:"([^"]*)"|([^\s;,]+))`)
	// Sentry always links to a next page, and says whether there is anything on it.
	noResults = regexp.MustCompile(`;\s*results="false"`)
)

// NextLink returns the target of the reply's rel="next" link, relative to from, or nil.
func (r *Reply) NextLink(from *url.URL) *url.URL {
	for _, match := range link.FindAllStringSubmatch(r.link, -1) {
		rel := relation.FindStringSubmatch(match[2])
		if rel != nil && slices.Contains(strings.Fields(strings.ToLower(rel[1]+rel[2])), "next") && !noResults.MatchString(match[2]) {
			target, _ := from.Parse(match[1])
			return target
		}
	}
	return nil
}
