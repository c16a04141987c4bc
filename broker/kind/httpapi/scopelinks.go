package httpapi

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/warden/warden/preset"
)

// byNumber matches how GitHub's paging links name a repository or an owner.
var byNumber = preset.LazyRegexp(`^/(repositories|organizations|user)/\d+$`)

// nameScopeInLinks writes a link to another page of the same list with the name that the request used. GitHub links to
// /repositories/42/issues?page=2, which a scope must refuse, and so a program would get only the first page.
func (g *Grant) nameScopeInLinks(header http.Header) {
	if g.rules.Scope == "" || header["Link"] == nil || g.rule == nil {
		return
	}
	groups := g.scopeGroups(g.rule)
	if len(groups) != 1 {
		return
	}
	list := g.path[groups[0].End:]
	for i, value := range header["Link"] {
		header["Link"][i] = link().ReplaceAllStringFunc(value, func(whole string) string {
			address, parameters, _ := strings.Cut(whole[len("<"):], ">")
			return "<" + g.linkByName(address, list) + ">" + parameters
		})
	}
}

// linkByName returns address as it is, unless its path is a number and then list.
func (g *Grant) linkByName(address, list string) string {
	target, err := url.Parse(address)
	if err != nil || origin(target) != g.rules.Origin() {
		return address
	}
	start, isSameList := strings.CutSuffix(strings.TrimPrefix(target.Path, g.rules.base.Path), list)
	if !isSameList || !byNumber().MatchString(start) {
		return address
	}
	named := g.url
	named.RawQuery = target.RawQuery
	return named.String()
}
