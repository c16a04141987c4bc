package httpapi

import (
	"net/http"
	"slices"
	"strings"
)

const maxHeadBytes = 8 << 10

// Only known names are shown. A name's letter case is lost on the way in, so a secret within one would get past the
// scrubber.
var (
	usefulNames = setOf(`content-type content-disposition content-language etag last-modified link location
		retry-after allow www-authenticate deprecation sunset request-id x-request-id x-github-request-id
		x-oauth-scopes x-accepted-oauth-scopes x-accepted-github-permissions x-poll-interval`)
	// A rate limit's or a total's name is made of these words, and has one of the first set.
	countingWords = setOf("ratelimit rate total page pages pagination paging hasmore cursor")
	joiningWords  = setOf(`x anthropic sentry wp limit remaining reset used resource policy after requests tokens
		input output complexity endpoint count next prev per current results items second minute hour day`)
)

func setOf(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

func isUseful(name string) bool {
	counts := false
	for word := range strings.SplitSeq(name, "-") {
		if !countingWords[word] && !joiningWords[word] {
			return usefulNames[name]
		}
		counts = counts || countingWords[word]
	}
	return counts
}

// usefulHeaders returns the lines that help an agent, each value passed through clean.
func usefulHeaders(header http.Header, clean func(string) string) []string {
	var lines []string
	for name, values := range header {
		name = strings.ToLower(name)
		if isUseful(name) {
			lines = append(lines, name+": "+clean(strings.Join(values, ", ")))
		}
	}
	slices.Sort(lines)
	room := maxHeadBytes
	for i, line := range lines {
		if len(line) > room {
			name, _, _ := strings.Cut(line, ":")
			lines[i] = name + ": [warden: too long to show]"
		}
		room -= len(lines[i])
		if room < 0 {
			return lines[:i+1]
		}
	}
	return lines
}
