// Package httpapi is the kind of preset for an HTTP API. All that Warden knows of URLs, headers and statuses is here.
//
// A request comes from the proxy_http tool or, through Program, from the proxy. Check makes it a Grant, and the
// Grant's Run adds the credential and sends it.
package httpapi

import (
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

// Kind is the type "http".
var Kind = &kind.Kind{
	Type:         "http",
	Keys:         keys,
	Tools:        []kind.Tool{proxyHTTP},
	DetailGroups: []*kind.DetailGroup{queryGroup, headerGroup},
	Load:         load,
	KeyOrder:     confirmedOrder,
	FitTemplate:  fitTemplate,
	Allow:        allow,
	Setup:        kind.Setup{ParseTarget: ParseOrigins},
}

// The codes that this kind adds.
const (
	InvalidPath       preset.Code = "invalid_path"
	MethodNotAllowed  preset.Code = "method_not_allowed"
	PathNotAllowed    preset.Code = "path_not_allowed"
	QueryNotAllowed   preset.Code = "query_not_allowed"
	GraphQLNotAllowed preset.Code = "graphql_not_allowed"
)

// The limits of a request.
const (
	MaxPathBytes = 8 << 10
	MaxBodyBytes = 10 << 20
)

var (
	queryGroup  = &kind.DetailGroup{Key: "query", Label: "Query", Separator: "="}
	headerGroup = &kind.DetailGroup{Key: "headers", Label: "Header", Separator: ": "}
)

func details(query, headers []Field) []kind.Details {
	return []kind.Details{{Group: queryGroup, Fields: query}, {Group: headerGroup, Fields: headers}}
}
