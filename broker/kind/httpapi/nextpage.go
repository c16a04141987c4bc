package httpapi

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/warden/warden/broker/internal/scrub"
	"github.com/warden/warden/preset"
)

var (
	link     = preset.LazyRegexp(`<([^>]*)>((?:[^<"]|"[^"]*")*)`)
	relation = preset.LazyRegexp(`(?i);\s*rel\s*=\s*(?:"([^"]*)"|([^\s;,]+))`)
	// noResults is for Sentry, which always links to a next page, and says whether there is anything on it.
	noResults = preset.LazyRegexp(`;\s*results="false"`)
)

// nextLink returns the target of the rel="next" link in a Link header, relative to from, or nil.
func nextLink(header string, from *url.URL) *url.URL {
	for _, match := range link().FindAllStringSubmatch(header, -1) {
		address := match[1]
		parameters := match[2]
		rel := relation().FindStringSubmatch(parameters)
		if rel == nil || noResults().MatchString(parameters) {
			continue
		}
		if slices.Contains(strings.Fields(strings.ToLower(rel[1]+rel[2])), "next") {
			target, _ := from.Parse(address)
			return target
		}
	}
	return nil
}

// nextPage returns the arguments for the page that a reply links to, or "" if there is none that the preset admits.
func (r *agentReceiver) nextPage(header http.Header) string {
	g := r.grant
	if header["Link"] == nil || r.download != nil || !g.read {
		return ""
	}
	links, _ := r.session.Scrubber().String(strings.Join(header.Values("Link"), ", "))
	path := g.nextPath(nextLink(links, &g.url))
	if path == "" {
		return ""
	}
	wouldSend := &Request{Method: g.method, Path: path, Headers: g.headers, Body: g.body}
	if _, refusal := g.rules.check(wouldSend); refusal != nil {
		return ""
	}
	next := &Request{Path: path}
	if g.method != http.MethodGet {
		next.Method = g.method
	}
	for _, f := range g.request.Headers {
		// A condition is about this page alone.
		if !strings.HasPrefix(strings.ToLower(f.Name), "if-") {
			next.Headers = append(next.Headers, f)
		}
	}
	arguments, err := next.Arguments(g.rules.name, r.session.Env(), g.request.fields)
	if err != nil {
		return ""
	}
	if len(g.body) > 0 {
		return string(arguments) + " with the same body"
	}
	return string(arguments)
}

// nextPath returns a link as an agent must write it, or "". It keeps the path that was allowed where only the query
// differs, since a link can name the same list in another way.
func (g *Grant) nextPath(target *url.URL) string {
	if target == nil {
		return ""
	}
	query := g.rules.agentQuery(target)
	cursorInPath := strings.HasPrefix(target.Path, strings.TrimSuffix(g.url.Path, "/")+"/")
	if query != "" && query != g.rules.agentQuery(&g.url) && !cursorInPath {
		samePath := g.url
		samePath.RawQuery = strings.TrimPrefix(query, "?")
		target = &samePath
	}
	path, isUnderBase := g.rules.Relative(target)
	if !isUnderBase || strings.Contains(path, scrub.Mask) || target.String() == g.url.String() {
		return ""
	}
	return path
}
