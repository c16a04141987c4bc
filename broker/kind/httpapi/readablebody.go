package httpapi

import (
	"github.com/warden/warden/broker/budget"
	"github.com/warden/warden/broker/kind/httpapi/internal/bodytext"
	"github.com/warden/warden/preset"
)

// contentsAPI matches where GitHub and Gitea take files, which they read as base64 with nothing in the body to say so.
var contentsAPI = preset.LazyRegexp(`/repos/[^/]+/[^/]+/contents(/|$)`)

// readableBody returns the body with its files decoded and its GraphQL laid out, or "" if it has nothing of the sort.
func (g *Grant) readableBody() string {
	if len(g.body) == 0 || g.hasHeader("content-encoding") {
		return ""
	}
	defer budget.Parsing(len(g.body))()
	isGraphQL := g.path == g.rules.GraphQLPath
	mediaType, _, _ := parseContentType(g.headers)
	if isGraphQL && mediaType == "application/graphql" {
		return bodytext.GraphQL(g.body)
	}
	api := bodytext.API{GraphQL: isGraphQL, Base64Content: contentsAPI().MatchString(g.url.Path)}
	return bodytext.JSON(g.body, api)
}
