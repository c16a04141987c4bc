// Passthrough is the benchmark's baseline: the plain go-sdk, with a tool that forwards a GET and checks nothing.
package main

import (
	"context"
	"io"
	"log"
	"net/http"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type arguments struct {
	Preset string `json:"preset"`
	Path   string `json:"path"`
}

var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: passthrough BASE_URL")
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "passthrough"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "proxy_http"}, forwardTo(os.Args[1]))
	if err := server.Run(context.Background(), &mcp.StdioTransport{}); err != nil {
		log.Fatal(err)
	}
}

func forwardTo(baseURL string) mcp.ToolHandlerFor[arguments, any] {
	return func(_ context.Context, _ *mcp.CallToolRequest, in arguments) (*mcp.CallToolResult, any, error) {
		response, err := client.Get(baseURL + in.Path)
		if err != nil {
			return nil, nil, err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if err != nil {
			return nil, nil, err
		}
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(body)}}}, nil, nil
	}
}
