package httpapi

import (
	"strings"

	"github.com/warden/warden/broker/budget"
	"github.com/warden/warden/broker/kind/httpapi/internal/bodytext"
	"github.com/warden/warden/preset"
)

// contentsAPI matches where GitHub and Gitea take files, which they read as base64 with nothing in the body to say so.
var contentsAPI = preset.LazyRegexp(`/repos/[^/]+/[^/]+/contents(/|$)`)

// seenFiles serves all presets, since a file is often read through one and written through another.
var seenFiles bodytext.SeenFiles

func (g *Grant) isForContentsAPI() bool {
	return strings.Contains(g.url.Path, "/contents") && contentsAPI().MatchString(g.url.Path)
}

// rememberFile takes only what an agent was given, so that no secret or hidden field is kept.
func (g *Grant) rememberFile(given []byte) {
	if g.method == "GET" && g.isForContentsAPI() {
		seenFiles.Remember(given)
	}
}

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
	// A server reads a body by its type, and JSON can hold the fields of a form within a string.
	if mediaType != "application/json" && !strings.HasSuffix(mediaType, "+json") {
		return ""
	}
	api := bodytext.API{GraphQL: isGraphQL}
	if g.isForContentsAPI() {
		api.Base64Content = true
		api.Seen = &seenFiles
	}
	return bodytext.JSON(g.body, api)
}
